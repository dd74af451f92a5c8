"""Alerts: hourly scores, the rules, and the episodes that they raise and clear."""
