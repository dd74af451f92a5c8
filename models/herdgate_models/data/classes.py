"""What users' classes count toward, and what a bundle of them can feed."""

from collections.abc import Iterable

from herdgate.core.behavior.manifest import Manifest, Target, Total
from herdgate_bridge.readings import BEHAVIORS

USUAL_WORDS: dict[Target, dict[Total, tuple[str, ...]]] = {
    "behavior": {
        "grazing": ("graze", "eating", "eat", "feeding", "feed", "foraging", "grazing-eating"),
        "ruminating": ("ruminate", "rumination"),
        "resting": ("rest", "idle", "idling", "still", "neutral", "inactive", "standing", "lying"),
        "walking": ("walk", "traveling", "travelling", "running", "trotting", "trot"),
    },
    "posture": {"standing": ("stand", "up", "upright"), "lying": ("lie", "laying", "down", "recumbent")},
}


def counts_toward(classes: Iterable[str], target: Target, stated: dict[str, Total]) -> dict[str, Total]:
    """The standard total of each class that has one: as stated, or else by its usual meaning."""
    known = {word: total for total, words in USUAL_WORDS[target].items() for word in (total, *words)}
    known |= {name.lower(): total for name, total in stated.items() if total in USUAL_WORDS[target]}
    return {name: known[name] for name in classes if name in known}


def missing_totals_notes(manifest: Manifest) -> list[str]:
    """Sentences on the classes that count toward nothing, and the totals and alert rules left unfed."""
    from herdgate.core.alerts import availability

    # A posture that is guessed from position is published, but lying time is not counted from it.
    counted = [head for head in manifest.heads if (head.target, head.source) != ("posture", "gnss")]
    totals = {f"{total}_min" for head in counted for total in head.counts_toward.values()}
    if "lying_min" in totals:
        totals.add("lying_bouts")
    sentences = []
    uncounted = {name for head in manifest.heads for name in head.classes if name not in head.counts_toward}
    if uncounted:
        sentences.append(
            f"Published, but counted toward no total: {', '.join(sorted(uncounted))}; see --counts"
        )
    possible = [*(f"{name}_min" for name in BEHAVIORS), "lying_min", "lying_bouts"]
    if missing := [name for name in possible if name not in totals]:
        sentences.append(f"Totals that stay null: {', '.join(missing)}")
    if any(head.source == "imu" for head in manifest.heads):
        totals.add("activity")
    return sentences + [f"Alert rule {sentence}" for sentence in availability.unfed(totals | {"distance_m"})]
