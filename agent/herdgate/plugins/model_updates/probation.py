"""Whether a new model has left the gateway blind: the old one told behaviors, and this one tells none."""

import math

from herdgate.messages import State

PROBATION_S = 600
MIN_STATES = 5


class Probation:
    """Watches the states that follow a change of model."""

    def __init__(self) -> None:
        self._told = -math.inf  # when a state last had a behavior
        self._model: str | None = None  # on probation
        self._since, self._unknown = 0.0, 0

    def begin(self, model: str, now: float) -> None:
        """With collars that the old model could not read either, there is nothing to compare with."""
        if self._model or now - self._told < PROBATION_S:
            self._model, self._since, self._unknown = model, now, 0

    def end(self) -> None:
        self._model = None

    def failure(self, states: list[State], now: float) -> str | None:
        """Take a turn's states. Gives the reason when the model on probation has failed."""
        for state in states:
            on_probation = state.model == self._model
            if state.behavior is not None:
                self._told = now
                if on_probation:
                    self.end()
            elif on_probation:
                self._unknown += 1
                if self._unknown >= MIN_STATES and now - self._since >= PROBATION_S:
                    return f"it told no animal's behavior for {PROBATION_S // 60} min: {state.reason}"
        return None
