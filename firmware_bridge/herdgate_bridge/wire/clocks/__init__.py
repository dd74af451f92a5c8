"""UTC for readings that come without it.

A device says one of three things about time, and each has a clock that keeps it for one collar.

    uptime   A counter, such as `millis()`. It is tied to arrival once for each boot, and steered from then
             on so that it does not drift. Frames, text lines and WitMotion packets all use this one clock.
    wall     A local date and time. It is believed, in the zone that the user or the header gives.
    pace     Nothing. Samples are spaced evenly at their measured rate, and kept close to arrival.

Frames have a checksum, and go straight to an `UptimeClock`. Lines and WitMotion packets may be garbled, so a
surprising one must wait for the next: `link` keeps their clocks and the readings that wait.

All steering rests on one fact: a reading can arrive late, but never early. So of the readings of a while,
the one that arrives soonest for its time says the most about the clock.

Invariants:
- As a collar's counter goes on, or starts again, its times never go back.
- A backlog keeps the times at which it was measured, and a repeated frame gets the time of the first copy.
- While arrival stands still, as in the replay of a bare stream, nothing is steered, and how the bytes were
  split changes nothing.
- The clocks count on the gateway's clock as it first was. Its later steps are added by their callers.
"""

import math

HELD = math.inf  # in place of a time: the sample must be offered again, with those that follow it
DROPPED = math.nan  # in place of a time: it will never have one
