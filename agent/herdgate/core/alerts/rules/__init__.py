"""The alert rules, each with its limits and its words."""
