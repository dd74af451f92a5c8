"""Clusters of time budgets (LIT, sections 2.2 and 2.3)."""

from herdgate_models.analysis.budgets.reading import read_budgets
from herdgate_models.analysis.budgets.report import write_results
from herdgate_models.analysis.budgets.study import BudgetStudy, Encoding
from herdgate_models.analysis.budgets.tensor import TimeBudgets

__all__ = ["BudgetStudy", "Encoding", "TimeBudgets", "read_budgets", "write_results"]
