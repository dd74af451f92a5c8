"""Recordings and labels to a model bundle. docs/training.md describes the steps."""

from herdgate_models.data.datasets import Library
from herdgate_models.data.feature_table import feature_table
from herdgate_models.data.options import Data
from herdgate_models.evaluation.evaluate import evaluate
from herdgate_models.evaluation.report import write_report
from herdgate_models.training.automatic import automatic_recipe
from herdgate_models.training.plan import load_recipe
from herdgate_models.training.run import Training, train

__all__ = [
    "Data",
    "Library",
    "Training",
    "automatic_recipe",
    "evaluate",
    "feature_table",
    "load_recipe",
    "train",
    "write_report",
]
