"""A bundle as a C library for the collar.

`library/` holds the C that is the same for every bundle. The modules here write the rest: the recipe's
constants, the model, and golden windows that hold the C to the gateway's results.
"""
