"""What can be made to happen to a simulated herd."""

import math
import re
from dataclasses import dataclass
from typing import Self

# How many hours each lasts, unless told.
HOURS = {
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
    kind: str
    collar: int | None  # None for the whole herd
    at_h: float  # since the start
    for_h: float | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        """`KIND[:COLLAR]@HOUR[+HOURS]`, as in `heat:3@130` or `move@50+1.5`."""
        found = re.fullmatch(r"(\w+)(?::(\d+))?@([\d.]+)(?:\+([\d.]+))?", text)
        if not found or found[1] not in HOURS:
            raise ValueError(
                f"{text!r} is not KIND[:COLLAR]@HOUR[+HOURS] with a kind among {', '.join(HOURS)}"
            )
        return cls(
            found[1], int(found[2]) if found[2] else None, float(found[3]), float(found[4] or 0) or None
        )

    def is_on(self, hour: float) -> bool:
        return self.at_h <= hour < self.at_h + (self.for_h or HOURS[self.kind])
