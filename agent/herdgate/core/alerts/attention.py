"""The gateway's `attention` message: who needs a look, and what the gateway cannot see.

`animals` ranks the animals with an alert that nobody has answered. `notices` has the rest: the open alerts of
groups and of the gateway, and its *blind spots*, which are no alert but leave something unknown.
"""

from collections.abc import Iterable

from msgspec import Struct

from herdgate.core.alerts.episode import Episode
from herdgate.messages import ATTENTION_LENGTH, Attention, NeedsALook, Notice, iso_time


class BlindSpot(Struct):
    """Something that the gateway cannot see, and for which no alert is open."""

    reason: str
    since: float
    severity: str = "info"


def attention(
    wanting: Iterable[tuple[str, Episode]],
    of_gateway: Iterable[Episode],
    blind_spots: dict[str, BlindSpot],
    *,
    sees_anyone: bool,
) -> Attention:
    """`wanting` has each animal who needs a look with her most urgent episode. `blind_spots` is by fault."""
    ranked = sorted(wanting, key=lambda pair: (pair[1].urgency, pair[0]))
    animals = [NeedsALook(animal=name, **episode.standing) for name, episode in ranked[:ATTENTION_LENGTH]]
    notices = [
        Notice(subject=episode.subject or None, **episode.summary)
        for episode in sorted(of_gateway, key=lambda episode: episode.urgency)
    ]
    notices += [_notice(fault, spot) for fault, spot in sorted(blind_spots.items())]
    return Attention(
        count=len(ranked),
        animals=animals,
        notices=notices[:ATTENTION_LENGTH],
        all_clear=sees_anyone and not ranked and not notices,
    )


def _notice(fault: str, spot: BlindSpot) -> Notice:
    return Notice(
        kind="device",
        fault=fault,
        subject=None,
        episode=None,
        severity=spot.severity,
        reason=spot.reason,
        raised=iso_time(spot.since),
    )
