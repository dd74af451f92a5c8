"""A folder with the demo's farm in it, and the real service running there."""

import json
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from herdgate.config import Config
from herdgate.core.durations import HOUR_S
from herdgate.core.herd.records import Record
from herdgate.files.config_file import load_config
from herdgate.plugins.configured import configured_plugins
from herdgate.service.clock import GivenClock
from herdgate.service.loop import Service
from herdgate.simulation.broker import embedded_broker
from herdgate.simulation.demo import names
from herdgate.simulation.demo.past import Past, Report
from herdgate.simulation.demo.story import Story
from herdgate.simulation.farm.farm import COWS, ZONE
from herdgate.simulation.farm.folder import CONFIG
from herdgate.simulation.farm.land import paddocks_geojson
from herdgate.simulation.terminal import fake_port
from herdgate.simulation.traffic import Simulator
from herdgate.store.live_files import LiveReader
from herdgate.store.records import RecordStore

DAYS = 21
FIRST_HEIFER_COLLAR, HEIFERS_COLLARED_S = 60_001, HOUR_S // 2
TICK_S = 1


class DemoFarm:
    """Making one fills the folder. It can then be run once, from the time at which its history ends.

    The herd's collars send totals and a fix every half hour. A few heifers in the barn have just been given
    collars that send samples, which the model classifies, and one more such collar is on no cow yet.
    """

    def __init__(
        self,
        folder: Path,
        cows: int = COWS,
        days: int = DAYS,
        *,
        now: float | None = None,
        zone: str = ZONE,
        settings: str = "",
    ) -> None:
        """The story needs 10 cows and 9 days. `settings` are more tables for the configuration."""
        now = time.time() if now is None else now
        self._offset_s, self._port = now - time.time(), folder / "receiver"
        self.story = story = Story(cows, days, now, zone)
        self.config_path = folder / "farm.toml"
        folder.mkdir(parents=True, exist_ok=True)
        source = f"\n[[source]]\nport = {json.dumps(str(self._port))}\n"
        self.config_path.write_text(CONFIG.format(farm="demo", zone=zone) + source + settings)
        (folder / "paddocks.geojson").write_text(json.dumps(paddocks_geojson()))
        rows = "".join(f"{name},{collar}\n" for collar, name in enumerate(story.names.values(), start=1))
        (folder / "register.csv").write_text(f"animal,collar\n{rows}")

        collared = int(now) - HEIFERS_COLLARED_S
        self._heifers = Simulator(
            len(names.HEIFERS) + 1,
            start=collared,
            rate_hz=10,
            axes=3,
            fix_period_s=0,
            first_collar=FIRST_HEIFER_COLLAR,
        )
        self._reports = story.reports()
        self._next_report = next(self._reports, None)
        self._records = deque(story.records())
        records = self._records_until(now) + _heifer_records(collared)
        Past(load_config(self.config_path), story, records, now).live_through(self._frames_until(now))

    def now(self) -> float:
        return time.time() + self._offset_s

    @contextmanager
    def running(self) -> Iterator[Config]:
        """Run the service, with a pty and a broker of its own. It is entered once the live view is there."""
        with ExitStack() as stack:
            port, line = stack.enter_context(fake_port())
            self._port.symlink_to(port)
            stack.callback(self._port.unlink)
            with self.config_path.open("a") as file:
                file.write(f'\n[mqtt]\nurl = "{stack.enter_context(embedded_broker())}"\nversion = "3.1.1"\n')
            config, done = load_config(self.config_path), threading.Event()
            service = Service(config, configured_plugins, clock=GivenClock(self.now))
            gateway = threading.Thread(target=service.run, daemon=True)
            gateway.start()
            stack.callback(gateway.join)
            stack.callback(service.stop)
            live = LiveReader(config.state_dir)
            while not live.view().running:
                gateway.join(0.05)
                if not gateway.is_alive():
                    raise RuntimeError("the demo's service has not started")
            collars = threading.Thread(target=self._send, args=(config, line, done), daemon=True)
            collars.start()
            stack.callback(collars.join, 5)
            stack.callback(done.set)
            yield config

    def _send(self, config: Config, line: BinaryIO, done: threading.Event) -> None:
        while not done.wait(TICK_S):
            if records := self._records_until(self.now()):
                RecordStore(config.state_dir).add(records)
            line.writelines(frames for _, frames in self._frames_until(self.now()))
            line.flush()

    def _records_until(self, time: float) -> list[Record]:
        records = []
        while self._records and self._records[0].made_at <= time:
            records.append(self._records.popleft())
        return records

    def _frames_until(self, time: float) -> Iterator[Report]:
        while self._next_report and self._next_report[0] <= time:
            yield self._next_report
            self._next_report = next(self._reports, None)
        yield time, self._heifers.frames(max(int(time) - self._heifers.time, 0))


def _heifer_records(time: float) -> list[Record]:
    return [
        Record(time=time, event=event, animal=name, value=value, made_by="demo", made_at=time)
        for collar, name in enumerate(names.HEIFERS, start=FIRST_HEIFER_COLLAR)
        for event, value in (("collar", str(collar)), ("moved", "heifers"))
    ]
