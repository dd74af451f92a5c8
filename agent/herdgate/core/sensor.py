"""The stages that each sensor has to itself, since its totals are on a scale of their own."""

from collections.abc import Iterator

import numpy as np

from herdgate.config import Config
from herdgate.core.alerts.rules.table import SIGNALS
from herdgate.core.alerts.scores import Scores
from herdgate.core.alerts.scoring import Scorer
from herdgate.core.herd.columns import HerdFacts
from herdgate.core.state import HerdState, StatePart
from herdgate.core.totals.days import Days
from herdgate.core.totals.hours import Hours
from herdgate.core.totals.ledger import Ledger
from herdgate_bridge.readings import Provenance, Rows


class SensorStages:
    """Totals go from the `ledger` to `days`, and to hours and on to the `scorer`."""

    def __init__(self, config: Config, herd: HerdState, facts: HerdFacts, sensor: str) -> None:
        self._sums, self._learned = StatePart(herd, f"totals.{sensor}"), StatePart(herd, f"scores.{sensor}")
        self.ledger = Ledger(self._sums)
        self.days = Days(self._sums, config.zone, sensor)
        self._hours = Hours(self._sums, SIGNALS)
        self.scorer = Scorer(config, self._learned, facts, sensor, self._hours)

    def score(self, totals: Rows, replaced: Rows, provenance: Provenance) -> Iterator[list[Scores]]:
        """Add up what the ledger has let through. What falls due is scored as it is asked for."""
        self.scorer.add(self._hours.add(totals, replaced, provenance))
        return self.scorer.score_due()

    def score_the_rest(self) -> Iterator[list[Scores]]:
        """The recording is over, so no hour need wait any longer."""
        return self.scorer.score_due(everything=True)

    def forget(self) -> None:
        """Start afresh for every animal."""
        everyone = np.arange(len(self._sums.herd))
        self._sums.reset(everyone)
        self._learned.reset(everyone)
        self.scorer.norms.clear()
