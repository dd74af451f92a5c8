"""Lengths of time."""

HOUR_S = 3600
DAY_H = 24
DAY_S = DAY_H * HOUR_S
YEAR_S = 365 * DAY_S
