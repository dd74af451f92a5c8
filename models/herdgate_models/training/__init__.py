"""Recordings and labels to a model bundle. docs/training.md describes the steps."""

from herdgate_models.training.automatic import automatic_recipe
from herdgate_models.training.evaluation import evaluate
from herdgate_models.training.feature_table import feature_table
from herdgate_models.training.library import Library
from herdgate_models.training.recipe import Data, load_recipe
from herdgate_models.training.report import write_report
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
