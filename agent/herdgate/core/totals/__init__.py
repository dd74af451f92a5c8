"""Totals over intervals, hours and days, and the activity index."""
