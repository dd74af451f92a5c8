"""What a set of GPS metrics is given: the positions around each step."""

from dataclasses import dataclass

from herdgate_bridge.readings import Array


@dataclass
class Paths:
    """For each step, the positions from its look-back to its look-ahead. NaN where there is none."""

    points: Array  # (steps, positions, 3), in meters from the Earth's center
    gap_s: Array  # (steps, positions): between the two fixes that each was put between
    now: int  # the step's own position
    step_s: int
    time: Array  # (steps,)
    last_leg: Array  # (steps, 2, 3): the two fixes that the last position lies between
