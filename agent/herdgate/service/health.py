"""What the gateway says of itself: `health`, and its alerts about its disk and its name."""

import logging
import resource
import shutil
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

from herdgate.alert_kinds import NAME_CLASH, STORAGE
from herdgate.config import Config
from herdgate.core.pipeline import Pipeline
from herdgate.messages import Message, PortHealth
from herdgate.mqtt.presence import CLASH_S, NAME_CLASH_CURE, NAME_CLASH_REASON
from herdgate.mqtt.publisher import Publisher
from herdgate.service.intake import Intake
from herdgate.service.plugins import Plugins
from herdgate.store.store import Store

HEALTH_S, SOONEST_S = 60, 2
CALM_S = 600  # a storage alert clears after this long without trouble, so a nearly full disk raises only one

log = logging.getLogger(__name__)


class HealthReport:
    """Gathers the fields of `health`."""

    def __init__(self) -> None:
        self.asked = False
        self._began = self._reported_at = time.monotonic()
        self._totals: dict[object, float] = {"cpu": time.process_time()}

    @property
    def due(self) -> bool:
        return time.monotonic() - self._reported_at >= (SOONEST_S if self.asked else HEALTH_S)

    def fields(
        self,
        pipeline: Pipeline,
        plugins: Plugins,
        config: Config,
        intake: Intake,
        store: Store,
        publisher: Publisher,
    ) -> dict[str, Any]:
        """Rates are since the last call, and counts since the start."""
        moment, before, self._totals = time.monotonic(), self._totals, {}
        span_s, self._reported_at = max(moment - self._reported_at, 1), moment

        self.asked = False

        def rate(name: object, total: float) -> float:
            self._totals[name] = total
            return max(total - before.get(name, 0), 0) / span_s

        herd, ports = pipeline.herd, intake.ports()
        for port in ports:
            port["bytes_per_s"] = round(rate(("port", port["port"]), port["counts"]["bytes"]), 1)
        counts: Counter[str] = herd.counts + store.outbox.counts + intake.recorder.counts
        fields = {
            "uptime_s": round(moment - self._began),
            "memory_mb": round(_resident_bytes() / 1e6, 1),
            "cpu_percent": round(100 * rate("cpu", time.process_time()), 1),
            "animals": len(herd.slots),
            "readings_per_s": round(rate("readings", intake.readings), 1),
            "messages_per_s": round(rate("published", counts["published"]), 1),
            "backlog": len(store.outbox),
            "backlog_mb": round(store.outbox.stored_mb, 1),
            "disk_free_mb": round(_free_bytes(config.state_dir) / 1e6),
            "mqtt_version": publisher.session.version if publisher.session else None,
            "model": pipeline.bundle.id,
            "store": store.failure or "ok",
            "last_refusal": publisher.last_refusal,
            "name_clash": publisher.presence.name_clash,
            "ports": [PortHealth(**port) for port in ports],
            "counts": dict(counts),
        }
        return fields | plugins.health()


class StorageAlert:
    """Raises one alert for a spell of trouble with the disk."""

    def __init__(self) -> None:
        self._troubled_at = time.monotonic()
        self._logged: set[str] = set()

    def check(self, store: Store, pipeline: Pipeline, now: float) -> list[Message]:
        troubles = [database.troubles.pop(0) for database in store.databases if database.troubles]
        if store.failure:
            troubles.append(f"{store.failure}; publishing goes on, but nothing would outlast a restart")
        if troubles:
            self._troubled_at = time.monotonic()
            for trouble in set(troubles) - self._logged:
                log.error("%s", trouble)
            self._logged = set(troubles)
            return pipeline.gateway_fault(STORAGE, "", "; ".join(troubles), now)
        if time.monotonic() - self._troubled_at > CALM_S:
            self._logged = set()
            return pipeline.gateway_fault(STORAGE, "", None, now)
        return []


class NameClashAlert:
    """Raises one alert for as long as another gateway uses this one's name."""

    def __init__(self) -> None:
        self._began_at = time.monotonic()
        self._logged = False

    def check(self, publisher: Publisher, pipeline: Pipeline, now: float) -> list[Message]:
        if publisher.presence.name_clash:
            if not self._logged:
                log.error("%s; %s", NAME_CLASH_REASON, NAME_CLASH_CURE)
            self._logged = True
            return pipeline.gateway_fault(NAME_CLASH, "", f"{NAME_CLASH_REASON}; {NAME_CLASH_CURE}", now)
        self._logged = False
        if time.monotonic() - self._began_at < CLASH_S:  # too soon after a start to know
            return []
        return pipeline.gateway_fault(NAME_CLASH, "", None, now)


def _resident_bytes() -> int:
    with suppress(OSError):
        return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss  # macOS has no /proc, and counts this in bytes


def _free_bytes(folder: Path) -> int:
    with suppress(OSError):
        return shutil.disk_usage(folder).free
    return 0
