"""A simulated herd, for demos, tests and benchmarks. No model is trained or scored on it."""

from herdgate.simulation.events import Event
from herdgate.simulation.traffic import Simulator

__all__ = ["Event", "Simulator"]
