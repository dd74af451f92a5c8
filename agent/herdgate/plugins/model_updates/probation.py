"""Whether a new model has left the gateway blind: the old one told behaviors, and this one tells none."""

import math

from herdgate.messages import Message

PROBATION_S = 600
MIN_STATES = 5


class Probation:
    def __init__(self) -> None:
        self._told = -math.inf  # when a state last had a behavior
        self._model: str | None = None  # on trial
        self._since, self._unknown = 0.0, 0

    def begin(self, model: str, now: float) -> None:
        """With collars that the old model could not read either, there is nothing to compare with."""
        if self._model or now - self._told < PROBATION_S:
            self._model, self._since, self._unknown = model, now, 0

    def end(self) -> None:
        self._model = None

    def failure(self, states: list[Message], now: float) -> str | None:
        """Take a turn's states. Gives the reason when the model on trial has failed."""
        for state in filter(None, (message.payload for message in states)):
            on_trial = state["model"] == self._model
            if state["behavior"] is not None:
                self._told = now
                if on_trial:
                    self.end()
            elif on_trial:
                self._unknown += 1
                if self._unknown >= MIN_STATES and now - self._since >= PROBATION_S:
                    return f"it told no animal's behavior for {PROBATION_S // 60} min: {state['reason']}"
        return None
