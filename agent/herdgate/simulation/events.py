"""What can be made to happen to a simulated herd."""

import math
import re
from dataclasses import dataclass
from typing import Self

# How many hours each kind of event lasts, where that is not given.
USUAL_HOURS = {
    "heat": 14,
    "sick": 48,
    "escape": 3,
    "drop": math.inf,
    "silent": math.inf,
    "battery": math.inf,
    "move": 2,
}


@dataclass(frozen=True)
class Event:
    """Something that happens to one simulated cow, or to all, for some hours."""

    kind: str
    collar: int | None  # None for the whole herd
    at_h: float  # since the start
    for_h: float | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        """`KIND[:COLLAR]@HOUR[+HOURS]`, as in `heat:3@130` or `move@50+1.5`."""
        found = re.fullmatch(r"(\w+)(?::(\d+))?@([\d.]+)(?:\+([\d.]+))?", text)
        if not found or found[1] not in USUAL_HOURS:
            raise ValueError(
                f"{text!r} is not KIND[:COLLAR]@HOUR[+HOURS] with a kind among {', '.join(USUAL_HOURS)}"
            )
        kind, collar, at_h, for_h = found.groups()
        return cls(kind, int(collar) if collar else None, float(at_h), float(for_h) if for_h else None)

    def is_on(self, hour: float) -> bool:
        return self.at_h <= hour < self.at_h + (self.for_h or USUAL_HOURS[self.kind])
