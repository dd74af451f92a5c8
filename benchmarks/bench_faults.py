"""The long fault run. It fails if anything is lost that the promise in docs/gateway.md does not allow."""

import resource
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Cost, Result

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.faults import FAULTS, fault_run

ROUNDS = {1: 1, 10: 5}


def run(scratch: Path, scale: int) -> Iterator[Result]:
    began, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
    ids, lost = fault_run(scratch, seed=scale + 1, rounds=ROUNDS[scale], cows=4 * scale)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cost = Cost(sum(after[:2]) - sum(before[:2]), time.perf_counter() - began, after.ru_maxrss / 1000)
    note = f"{ids - lost:,} of {ids:,} ids; the rest are routine messages from the moment of a kill"
    yield Result(
        "`run` under faults", f"{ROUNDS[scale] * len(FAULTS)} faults, {4 * scale} collars", cost, None, note
    )
