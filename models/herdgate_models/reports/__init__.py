"""Self-contained HTML reports: prose, tables and plots in one style."""

from herdgate_models.reports.page import Page
from herdgate_models.reports.plots import COLORS, GRAY

__all__ = ["COLORS", "GRAY", "Page"]
