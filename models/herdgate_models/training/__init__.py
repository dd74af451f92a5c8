"""Recordings and labels to a model bundle. docs/training.md describes the steps."""

from herdgate.playback import Playback
from herdgate_models.data.bundles import load_bundle
from herdgate_models.data.datasets import Library
from herdgate_models.data.feature_table import feature_table
from herdgate_models.data.options import Data
from herdgate_models.evaluation.evaluate import evaluate
from herdgate_models.evaluation.predict import predict
from herdgate_models.evaluation.report import write_report
from herdgate_models.training.automatic import automatic_recipe
from herdgate_models.training.plan import load_recipe
from herdgate_models.training.run import Training, train

__all__ = [
    "Data",
    "Library",
    "Playback",
    "Training",
    "automatic_recipe",
    "evaluate",
    "feature_table",
    "load_bundle",
    "load_recipe",
    "predict",
    "train",
    "write_report",
]
