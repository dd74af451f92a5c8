"""Folds, sweeps and simulations on all cores, or on a Dask cluster, with the same results anywhere.

A task's random numbers depend on the seed and on its place in the list, never on who runs it.
"""

import functools
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import click
import numpy as np

from herdgate_bridge.errors import InputError
from herdgate_models.progress import progress

Task = TypeVar("Task")
Result = TypeVar("Result")
Call = tuple[Any, ...]

WORTH_PROCESSES_S = 6.0  # less work than this is done before new processes have imported their libraries
IMPORTS_S = 2.0  # what a first task may spend on loading libraries, which says nothing of the others
CONNECT_TIMEOUT_S = 10


@dataclass(frozen=True)
class Workers:
    """Where independent tasks run: in this process, on this machine's cores, or on a cluster."""

    jobs: int | None = None  # None: all cores, if the job is large enough to gain from them
    cluster: str | None = None  # a Dask scheduler's address

    def map(
        self,
        function: Callable[[Task], Result],
        tasks: Iterable[Task],
        label: str,
        *,
        threads: bool = False,
    ) -> list[Result]:
        """`function(task)` for each task, in order.

        `threads` is for a function that spends its time outside the interpreter's lock: threads start at once
        and share memory.
        """
        calls = [(task,) for task in tasks]
        return list(progress(self._results(function, calls, threads), label, len(calls)))

    def seeded_map(
        self,
        function: Callable[[Task, np.random.Generator], Result],
        tasks: Iterable[Task],
        label: str,
        seed: int | Sequence[int],
        *,
        threads: bool = False,
    ) -> list[Result]:
        """`function(task, random)` for each task, each with a generator of its own."""
        tasks = list(tasks)
        calls = list(zip(tasks, np.random.default_rng(seed).spawn(len(tasks)), strict=True))
        return list(progress(self._results(function, calls, threads), label, len(calls)))

    def _results(self, function: Callable[..., Result], calls: list[Call], threads: bool) -> Iterator[Result]:
        """Run tasks here while timing them, and share out the rest once they look worth the start-up."""
        if self.cluster:
            yield from _on_cluster(function, calls, self.cluster)
            return
        alone = self.jobs == 1 or os.cpu_count() == 1
        worth_s, prefer = (0.1, "threads") if threads else (WORTH_PROCESSES_S, "processes")
        spent_s, each_s = 0.0, 0.0
        for done, call in enumerate(calls):
            left = len(calls) - done
            if not alone and left > 1 and (self.jobs or each_s * left > worth_s):
                yield from _through_joblib(function, calls[done:], n_jobs=self.jobs or -1, prefer=prefer)
                return
            began = time.process_time()  # on a busy machine, more workers would not help
            result = function(*call)
            took_s = time.process_time() - began
            if done:
                spent_s += took_s
                each_s = spent_s / done
            else:
                each_s = took_s - IMPORTS_S
            yield result


def _through_joblib(function: Callable[..., Result], calls: list[Call], **settings: Any) -> Iterable[Result]:
    from joblib import Parallel, delayed

    return Parallel(return_as="generator", **settings)(delayed(function)(*call) for call in calls)


def _on_cluster(function: Callable[..., Result], calls: list[Call], address: str) -> Iterator[Result]:
    from joblib import parallel_config

    try:
        from distributed import Client
    except ModuleNotFoundError:
        raise InputError(
            '--cluster needs Dask; in the herdgate folder, run: pip install ".[cluster]"'
        ) from None
    try:
        client = Client(address, timeout=CONNECT_TIMEOUT_S)
    except (OSError, ValueError) as error:
        raise InputError(
            f"--cluster {address}: no Dask scheduler answers there; check the address"
        ) from error
    with client, parallel_config(backend="dask"):
        yield from _through_joblib(function, calls, n_jobs=-1)


def parallel_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Give a command `--jobs` and `--cluster`, which reach it as `workers`."""

    @click.option("--jobs", type=click.IntRange(1), metavar="N", help="How many cores to use. Default: all.")
    @click.option("--cluster", metavar="ADDRESS", help="Work on the Dask cluster with this scheduler.")
    @functools.wraps(command)
    def with_workers(jobs: int | None, cluster: str | None, **options: Any) -> Any:
        return command(workers=Workers(jobs, cluster), **options)

    return with_workers
