import copy
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from support.page import Site, launch, open_tab
from support.page_farm import PageFarm
from support.planted_farm import NOW, plant, watched

expect.set_options(timeout=60_000)


@pytest.fixture
def site(tmp_path):
    """The page of an empty farm."""
    (tmp_path / "farm.toml").write_text('farm = "hill"\ntimezone = "Europe/Zurich"\nstate_dir = "state"\n')
    with Site(tmp_path / "farm.toml") as running:
        yield running


@pytest.fixture
def planted(tmp_path):
    """The page of a small farm whose figures are known."""
    with watched(plant(tmp_path)) as running:
        yield running


@pytest.fixture(scope="session")
def written_farm(tmp_path_factory):
    return PageFarm(tmp_path_factory.mktemp("farm"), cows=30, days=35, now=NOW).write(fine=["Bella"])


@pytest.fixture
def herd(written_farm, tmp_path, monkeypatch):
    """The page of a farm of 30 cows. `herd.farm.share(...)` writes another live view."""
    monkeypatch.setattr("herdgate.core.live.STALE_S", 3000)  # no service renews the view
    farm = copy.copy(written_farm)
    farm.config_path = shutil.copytree(farm.folder, tmp_path / "herd") / "farm.toml"
    with Site(farm.config_path) as running:
        running.farm = farm.share()
        yield running


@pytest.fixture(scope="module")
def browser():
    """Playwright holds this thread's event loop, so it must be gone before other tests want one."""
    with sync_playwright() as playwright:
        yield launch(playwright)


@pytest.fixture
def browse(browser):
    """Opens tabs. The test fails on an error in one's console, or a request to another host."""
    tabs = []

    def browse(site, **options):
        tabs.append(open_tab(browser, site, **options))
        return tabs[-1]

    yield browse
    problems = [problem for tab in tabs for problem in tab.problems]
    for tab in tabs:
        tab.context.close()
    assert problems == []
