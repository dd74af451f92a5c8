"""The alert rules, run over recorded totals and scored against known events."""
