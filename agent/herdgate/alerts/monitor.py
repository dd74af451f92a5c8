"""The pipeline's one door to the alert rules. Rows are sorted by animal and time, with `who` as slots."""

import numpy as np

from herdgate.config import Config
from herdgate.herd import Herd
from herdgate.messages import Message, Topics, iso_time
from herdgate_bridge.readings import Array, Readings, Rows


class Monitor:
    def __init__(self, config: Config, herd: Herd, topics: Topics) -> None:
        self._settings, self._herd, self._topics = config.alerts, herd, topics
        self._silent_since = herd.column("silent_since", np.nan, durable=True)

    def identify(self, readings: Readings) -> Readings:
        """Name each collar by the animal that wore it."""
        return readings

    def tick(self, now: float) -> list[Message]:
        """Arrival time has come to `now`. Called before the readings that arrived then."""
        herd, limit_s = self._herd, 60 * self._settings.silent_min
        slots = np.flatnonzero(herd.established[: len(herd)] & (now - herd.last_heard[: len(herd)] > limit_s))
        slots = slots[np.isnan(self._silent_since[slots])]
        self._silent_since[slots] = herd.last_heard[slots] + limit_s
        return self._silence(slots, self._silent_since[slots], "raised")

    def heard(self, readings: Readings, now: float) -> list[Message]:
        slots = np.flatnonzero(np.isfinite(self._silent_since[: len(self._herd)]))
        slots = slots[self._herd.last_heard[slots] == now]
        messages = self._silence(slots, np.full(len(slots), now), "cleared")
        self._silent_since[slots] = np.nan
        return messages

    def motion(self, spans: Rows) -> list[Message]:
        """Five-second spans with `activity`, `gravity_g`, `rate_hz` and `seconds`."""
        return []

    def fixes(self, fixes: Rows) -> list[Message]:
        return []

    def status(self, status: Rows) -> list[Message]:
        return []

    def totals(self, totals: Rows, sensor: str, model: str | None) -> list[Message]:
        return []

    def finish(self) -> list[Message]:
        return []

    def snapshot(self) -> dict[str, bytes]:
        """State that is not in the herd's columns, by name."""
        return {}

    def restore(self, snapshot: dict[str, bytes]) -> None:
        pass

    def _silence(self, slots: Array, times: Array, status: str) -> list[Message]:
        messages = []
        for slot, time in zip(slots.tolist(), times.tolist(), strict=True):
            fields = {"kind": "silent", "status": status, "severity": "warning"}
            fields["episode"] = f"silent/{iso_time(float(self._silent_since[slot]))}"
            fields["reason"] = f"nothing heard from her collar for {self._settings.silent_min:g} min"
            messages.append(self._topics.animal(self._herd.names[slot], "alert", time, fields))
        return messages
