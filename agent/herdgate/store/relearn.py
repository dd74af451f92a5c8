"""Learning baselines, fits and days again from the totals in the history."""

import logging
import math
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from herdgate.core import grouped
from herdgate.core.durations import DAY_S, HOUR_S
from herdgate.core.pipeline import Pipeline
from herdgate.store.database import StoreError
from herdgate.store.history import History
from herdgate.store.series import StoredRows
from herdgate_bridge.readings import TOTALS, Provenance, Readings

RELEARNED_DAYS = 28  # more than the ledger keeps, and than a baseline remembers
LEARNED_PARTS = ("scores.", "totals.", "activity_index")
LEARNED_VALUES = (*TOTALS, "interval_s", "coverage", "temperature")

log = logging.getLogger(__name__)


def relearn_if_needed(history: History, pipeline: Pipeline, now: float, *, had_state: bool) -> None:
    """Go through the last weeks if the pipeline began without a snapshot, or could not take it all up."""
    misfits = [name for name in pipeline.herd.misfits if name.startswith(LEARNED_PARTS)]
    if had_state and not misfits:
        return
    with suppress(StoreError):
        # Totals from the future are left out, unless it is the gateway's clock that is behind them all.
        for until in now + DAY_S, math.inf:
            if days := history.last_days_with_totals(RELEARNED_DAYS, until):
                why = f"{', '.join(misfits)} no longer fit" if misfits else "there is no saved state"
                log.warning("Relearning from the last %d days of the history, since %s", len(days), why)
                try:
                    relearn(history, pipeline, days[-1], days[0] + DAY_S)
                except Exception:  # or the gateway would never start again
                    log.exception("Relearning was cut short, so the rest is learned as totals come")
                return


def relearn(history: History, pipeline: Pipeline, since: float = 0, until: float = math.inf) -> int:
    """Returns the number of totals. The days that they add up to go to the history, if it lacks them."""
    count = 0

    def readings() -> Iterator[Readings]:
        nonlocal count
        for rows in history.totals(since, until):
            count += len(rows)
            yield from _as_readings(rows)
            with suppress(StoreError):  # a full disk must not keep the baselines from being learned
                history.add_past([pipeline.take_history()])

    pipeline.relearn(readings())
    return count


def _as_readings(rows: StoredRows) -> Iterator[Readings]:
    """Each sensor's totals hour by hour, cut wherever the model changes."""
    rows = rows.take(np.lexsort((rows["model"], rows.time // HOUR_S, rows["sensor"])))
    starts = grouped.starts(rows["sensor"], rows["model"]).tolist()
    for start, end in zip(starts, [*starts[1:], len(rows)], strict=True):
        run = rows.take(slice(start, end))
        sensor, model = (rows.names[run[label][0]] for label in ("sensor", "model"))
        yield Readings(
            run.who,
            run.time,
            {name: run.get(name) for name in LEARNED_VALUES},
            kind="totals",
            collars=rows.names,
            provenance=Provenance(sensor, model or None, "animals"),
        )
