"""How each database came to its present format, as a list of steps. Step N makes version N.

A step that has been released is never edited, and it uses no list of today's code, such as `TOTALS`: it must
do the same to a user's file in ten years. To change a format, add a step. `Database` runs those that a file
lacks, in one transaction with the new version.
"""
