"""The herd page with a year of history: each screen and call, and twenty phones beside a busy service.

The time is the server's CPU time for one request, over TLS. Before each, the live view is written afresh, as
the service would have. The cow who is looked at, and the sample of her group, have quarter hours all year.
So that the year is quick to write, the others have them for two days, and totals of 4 h before that.
"""

import shutil
import ssl
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import httpx

from benchmarks.bench_run import STEADY_S, Traffic, ours, peak_mb
from benchmarks.harness import HERDGATE, Cost, Result
from herdgate.config import WebSettings
from herdgate.files.config_file import load_config
from herdgate.store.access import AccessStore
from herdgate.web.certificate import own_certificate
from herdgate.web.farm import FarmSource
from herdgate.web.routes import all_routes
from herdgate.web.screens.report_tables import TABLES
from herdgate.web.trends import mates_of

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.broker import free_port, wait_for
from support.gateway import Gateway
from support.page_farm import PageFarm

COW, REPEATS = "Bella", 5
PHONES, REFRESH_S = 20, 2  # a page that is left open renews itself only every 15 s
PHONE_PATHS = ("/", "/animals", "/animals/104", "/animals/104?days=30", "/map/herd.json")


@dataclass
class Refreshes:
    """How the page fared under the phones."""

    waits_s: list[float] = field(default_factory=list)
    peak_mb: float = 0


class Page:
    """A running `herdgate web`."""

    def __init__(self, process: subprocess.Popen[bytes], client: Callable[[], httpx.Client]) -> None:
        self.pid, self.client = process.pid, client

    def cpu_s(self) -> float:
        """The scheduler counts in nanoseconds, where psutil has only hundredths."""
        threads = Path(f"/proc/{self.pid}/task").glob("*/schedstat")
        return sum(int(each.read_text().split()[0]) for each in threads) / 1e9


@contextmanager
def serving(config_path: Path) -> Iterator[Page]:
    state_dir, listen = load_config(config_path).state_dir, f"127.0.0.1:{free_port()}"
    certificate, path = own_certificate(state_dir, WebSettings(listen)), config_path.with_name("page.toml")
    path.write_text(f'{config_path.read_text()}\n[web]\nlisten = "{listen}"\ncert_file = "{certificate}"\n')
    client = partial(
        httpx.Client,
        base_url=f"https://{listen}",
        headers={
            "Authorization": f"Bearer {AccessStore(state_dir).issue_token('Bench', 'manager', time.time())}"
        },
        verify=ssl.create_default_context(cafile=certificate),
        trust_env=False,
        timeout=120,
    )

    def is_up() -> bool:
        with suppress(httpx.ConnectError), client() as first:
            return first.get("/static/icon.svg").is_success
        return False

    with subprocess.Popen([*HERDGATE, "web", "--config", path]) as process:
        try:
            wait_for(is_up, 120)
            yield Page(process, client)
        finally:
            process.terminate()


def write_farm(folder: Path, cows: int) -> PageFarm:
    sketch = PageFarm(folder / "sketch", cows, days=0).write().share()
    mates = mates_of(FarmSource(load_config(sketch.config_path), None).farm(), COW)
    return PageFarm(folder / "farm", cows, days=372).write(fine=[COW, *mates], position_days=8)


def paths() -> list[str]:
    """Every GET without a parameter in its path, and the dearest forms of those that take some."""
    month_ago, month = (
        int(time.time()) - 29 * 86400,
        time.strftime("%Y-%m", time.gmtime(time.time() - 31 * 86400)),
    )
    plain = [each.path for each in all_routes() if each.method == "GET" and "{" not in each.path]
    return [
        *(path for path in plain if path != "/map/track.json"),
        *(f"/animals/{COW}?days={days}" for days in (2, 30, 365)),
        "/animals?q=1&sort=due",
        "/records/new?all=1",
        f"/map/track.json?animal={COW}&since={month_ago}",
        f"/map/grazing.json?since={month_ago}",
        f"/reports?month={month}",
        *(f"/reports/{name}.csv?month={month}" for name in TABLES),
        f"/api/animals/{COW}",
        *(f"/api/lists/{name}" for name in ("breed", "pregnancy-check", "paddocks", "attention")),
    ]


def screens(farm: PageFarm) -> Iterator[Result]:
    size = f"{len(farm.names):,} cows, a year"
    with serving(farm.config_path) as page, page.client() as client:

        def measure(
            title: str, request: Callable[[], httpx.Response], before: Callable[[], object]
        ) -> Result:
            cpu_s, wall_s = [], []
            for _ in range(REPEATS):
                farm.share()
                before()
                used_s, began = page.cpu_s(), time.perf_counter()
                answer = request().raise_for_status()
                wall_s.append(time.perf_counter() - began)
                cpu_s.append(page.cpu_s() - used_s)
            cost = Cost(statistics.median(cpu_s), statistics.median(wall_s), peak_mb(page.pid))
            note = f"{cost.cpu_s * 1000:.0f} ms, at worst {max(cpu_s) * 1000:.0f}"
            return Result(title, size, cost, None, f"{note}; {answer.num_bytes_downloaded / 1000:.0f} kB")

        def record() -> httpx.Response:
            return client.post(
                "/api/records", json={"animal": COW, "event": "note", "note": str(time.time())}
            )

        for path in paths():
            yield measure(f"`{path}`", partial(client.get, path), lambda: None)
        yield measure("`POST /api/records`", record, lambda: None)
        yield measure("`/` just after a record", partial(client.get, "/"), record)


@contextmanager
def phones(seen: Refreshes, gateway: Gateway) -> Iterator[None]:
    done = threading.Event()

    def refresh(page: Page, phone: int) -> None:
        with page.client() as client:
            done.wait(phone * REFRESH_S / PHONES)
            while not done.wait(REFRESH_S):
                answer = client.get(PHONE_PATHS[phone % len(PHONE_PATHS)]).raise_for_status()
                seen.waits_s.append(answer.elapsed.total_seconds())

    with serving(gateway.config) as page, ThreadPoolExecutor(PHONES) as pool:
        refreshing = pool.map(partial(refresh, page), range(PHONES))
        try:
            yield
        finally:
            done.set()
        list(refreshing)
        seen.peak_mb = peak_mb(page.pid)


def beside_the_service(scratch: Path, farm: PageFarm) -> Iterator[Result]:
    """Both processes use the one state directory, with its year of history."""

    def traffic() -> Traffic:
        """It is of the present, as the history is. Otherwise the gateway's clock would step to follow it."""
        return Traffic(scratch, len(farm.names), start=int(time.time()) // 10 * 10)

    seen, size = Refreshes(), f"{len(farm.names):,} collars, {STEADY_S} s in real time"
    for name in "alone", "with phones":
        shutil.copytree(farm.config_path.with_name("state"), scratch / name / "barn" / "state")
    cost, note = ours(scratch / "alone", traffic())
    yield Result("`run`, without the page", size, cost, None, note)
    cost, note = ours(scratch / "with phones", traffic(), partial(phones, seen))
    note += f"; {len(seen.waits_s)} pages, half within {statistics.median(seen.waits_s) * 1000:.0f} ms"
    note += f", in {seen.peak_mb:.0f} MB"
    yield Result(f"`run`, and {PHONES} phones that refresh every {REFRESH_S} s", size, cost, None, note)


def run(scratch: Path, scale: int) -> Iterator[Result]:
    farm = write_farm(scratch, 100 * scale)
    yield from screens(farm)
    if scale > 1:
        yield from beside_the_service(scratch, farm)
