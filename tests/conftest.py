import os
from pathlib import Path

import pytest
from hypothesis import settings

from support.broker import Broker

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data():
    """The folder of real recordings."""
    folder = Path(os.environ.get("HERDGATE_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"no real recordings at {folder}; set HERDGATE_DATA")
    return folder


@pytest.fixture
def broker(tmp_path):
    """A running mosquitto of the test's own."""
    with Broker(tmp_path / "broker") as running:
        yield running
