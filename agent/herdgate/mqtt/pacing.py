"""How fast to publish to a broker that has a quota.

At first there is no limit. When the broker turns a message away, sending pauses, for twice as long each time
that it happens in a row, and goes on with a gap between messages. The gap doubles whenever the quota is
reached anew, and each accepted message shortens it a little. So the rate settles near the quota.
"""

FIRST_PAUSE_S, MAX_PAUSE_S = 0.1, 2
MIN_GAP_S, FIRST_GAP_S, MAX_GAP_S = 0.002, 0.01, 1
GAP_KEPT = 0.98  # after each accepted message


class Pacing:
    """When the next message may go. Times are on the monotonic clock."""

    def __init__(self) -> None:
        self.next_at = 0.0
        self._gap_s = 0.0
        self._pause_s = 0.0  # the last one, if nothing has been accepted since
        self._paused_until = 0.0

    def sent(self, now: float) -> None:
        self.next_at = now + self._gap_s

    def accepted(self) -> None:
        self._pause_s = 0
        self._gap_s = self._gap_s * GAP_KEPT if self._gap_s > MIN_GAP_S else 0

    def turned_away(self, now: float) -> None:
        if now < self._paused_until:  # it was of the same burst as the one that began this pause
            return
        if not self._pause_s:
            self._gap_s = min(max(2 * self._gap_s, FIRST_GAP_S), MAX_GAP_S)
        self._pause_s = min(max(2 * self._pause_s, FIRST_PAUSE_S, self._gap_s), MAX_PAUSE_S)
        self.next_at = self._paused_until = now + self._pause_s
