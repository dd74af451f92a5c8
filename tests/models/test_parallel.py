import os
import socket

import click
import pytest
from click.testing import CliRunner

from herdgate_bridge.errors import InputError
from herdgate_models import parallel, progress
from herdgate_models.parallel import Workers, parallel_options


def draws(workers, seed=7, **options):
    """Each task's random number, and the processes that did the work."""
    results = workers.seeded_map(
        lambda n, random: (n + random.random(), os.getpid()), range(6), "t", seed, **options
    )
    return [value for value, _ in results], {pid for _, pid in results}


def test_processes_and_threads_give_what_one_core_gives():
    alone, _ = draws(Workers(1))
    values, pids = draws(Workers(2))
    assert values == alone == sorted(alone) == draws(Workers(2), threads=True)[0]
    assert os.getpid() not in pids
    assert len({value % 1 for value in alone}) == 6
    assert draws(Workers(1), seed=8)[0] != alone


def test_a_cluster_gives_what_one_core_gives():
    from distributed import LocalCluster

    settings = {"host": "127.0.0.1", "dashboard_address": None, "n_workers": 1, "threads_per_worker": 2}
    with LocalCluster(**settings) as cluster:
        values, pids = draws(Workers(cluster=cluster.scheduler_address))
    assert values == draws(Workers(1))[0]
    assert os.getpid() not in pids


def test_a_small_job_starts_no_workers_and_a_large_one_does(monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    monkeypatch.setattr(parallel, "WORTH_PROCESSES_S", 1e9)
    values, pids = draws(Workers())
    assert pids == {os.getpid()}
    monkeypatch.setattr(parallel, "WORTH_PROCESSES_S", 0)
    shared_values, pids = draws(Workers())
    assert shared_values == values
    assert len(pids) > 1


def test_an_absent_scheduler_is_named(monkeypatch):
    monkeypatch.setattr(parallel, "CONNECT_TIMEOUT_S", 0.2)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="no Dask scheduler"):
            Workers(cluster=f"127.0.0.1:{ours.getsockname()[1]}").map(abs, [1], "t")


def test_progress_goes_to_stderr_in_a_few_lines(monkeypatch, capsys):
    monkeypatch.setattr(progress, "LOG_EVERY_S", 0)
    assert Workers(1).map(abs, range(-500, 0), "Folds") == list(range(500, 0, -1))
    out, err = capsys.readouterr()
    assert (out, len(err.splitlines()), err.splitlines()[-1]) == ("", 11, "Folds: 500 of 500")


def test_the_options_reach_a_command_as_workers():
    @click.command()
    @parallel_options
    @click.option("--seed", default=1)
    def command(workers, seed):
        click.echo((workers, seed))

    assert CliRunner().invoke(command, ["--jobs", "3"]).output == "(Workers(jobs=3, cluster=None), 1)\n"
