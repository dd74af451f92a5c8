import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

from support.broker import Broker

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=50,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")
# It draws on constants in whichever of our modules are loaded, which ties its examples to the order of tests.
providers.is_local_module_file = lambda _path: False
# For the workers. With huge pages, the pipelines that wait to be collected would take them gigabytes.
os.environ.setdefault("NUMPY_MADVISE_HUGEPAGE", "0")

NO_DATA = "no real recordings"


def skipped_for_data(config):
    """The number of tests that were skipped for lack of recordings, in all of xdist's workers."""
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    skipped = reporter.stats.get("skipped", []) if reporter else []
    return sum(NO_DATA in str(report.longrepr) for report in skipped)


def needs_data():
    return os.environ.get("CI") == "true"


def pytest_sessionfinish(session):
    if needs_data() and skipped_for_data(session.config) and session.exitstatus == pytest.ExitCode.OK:
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def pytest_terminal_summary(terminalreporter, config):
    count = skipped_for_data(config)
    line = f"Tests skipped for lack of real recordings: {count}."
    if count:
        line += " Set HERDGATE_DATA to their folder."
    if count and needs_data():
        line += " With CI=true, that fails the run."
    terminalreporter.write_line(line, yellow=bool(count))


@pytest.fixture(scope="session")
def data():
    """The folder of real recordings."""
    folder = Path(os.environ.get("HERDGATE_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"{NO_DATA} at {folder}; set HERDGATE_DATA")
    return folder


@pytest.fixture
def broker(tmp_path):
    """A running mosquitto of the test's own."""
    with Broker(tmp_path / "broker") as running:
        yield running
