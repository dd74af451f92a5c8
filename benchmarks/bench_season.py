"""The simulated farm's whole season through the real service, a pty and mosquitto, against its truth."""

import resource
import statistics
import sys
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Cost, Result
from herdgate.core.herd.lists.entries import ANIMAL_LISTS
from herdgate.simulation.farm.farm import Farm

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.broker import Broker
from support.season import compare_lists, false_alerts, false_alerts_by_day, found, heats_listed, run_season

SEED = 1  # not the default, on which the rules were first tried
LEARNED_DAYS, WATCHED_DAYS = 5, 36  # the second is for `not-cycling`, which needs 30 days more
EVENTS = ("heat", "illness", "calving", "escape", "silent", "fallen_off", "low_battery", "hot_weather")


def run(scratch: Path, scale: int) -> Iterator[Result]:
    if scale == 1:
        return
    farm, began, cpu_s = Farm(seed=SEED), time.perf_counter(), time.process_time()
    with Broker(scratch / "broker") as broker:
        messages = run_season(farm, scratch, broker)
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    cost = Cost(time.process_time() - cpu_s, time.perf_counter() - began, peak_mb)

    by_day = false_alerts_by_day(farm, messages)
    causes = Counter(each["fault"] or each["kind"] for each in false_alerts(farm, messages))
    notes = [
        f"false alerts a day: mean {statistics.mean(by_day):.1f}, most {max(by_day)}",
        f"days with over 5: {sum(count > 5 for count in by_day)}",
        *(f"false {cause}: {count}" for cause, count in causes.most_common()),
        *(
            "{} found: {} of {}".format(event, *found(farm, messages, event, LEARNED_DAYS))
            for event in EVENTS
        ),
        "heats on breed: {} of {}".format(*heats_listed(farm, messages, LEARNED_DAYS)),
    ]
    for name in ANIMAL_LISTS:
        counts = compare_lists(farm, messages, name, WATCHED_DAYS if name == "not-cycling" else LEARNED_DAYS)
        notes.append(f"{name}: {counts.right} right, {counts.extra} extra, {counts.lacking} lacking")
    size = f"{len(farm.lives)} cows, {farm.season.days} simulated days"
    yield Result("`run`, a farm's season", size, cost, None, "; ".join(notes))
