"""The gateway's health, in words."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from herdgate.messages import Health
from herdgate.web.farm import Farm
from herdgate.web.formats import ago, counted, when

LOW_DISK_MB = 200
CLOCKS = {
    "network": "set by the network",
    "gnss": "set by the collars' satellites",
    "system": "the gateway's own",
}


class Check(NamedTuple):
    """One part of the gateway, and how it is."""

    what: str
    state: str
    is_well: bool = True


def gateway_checks(farm: Farm) -> list[Check]:
    """Of a gateway that has stopped, nothing else is known."""
    live = farm.live
    if not (farm.is_watching and live.health):
        state = (
            f"last seen running {when(farm.calendar, live.time)}" if live.time else "it has not been started"
        )
        return [Check("Not running", state, is_well=False)]
    health = live.health
    load = f"{health.cpu_percent:.0f}% of a processor, {health.memory_mb:,.0f} MB of memory"
    checks = [
        Check("Running", f"started {ago(farm.calendar, farm.now - health.uptime_s)}; {load}"),
        *_links(farm, health),
    ]
    for broker in live.brokers:
        waiting = (
            f"; {counted(health.backlog, 'message')} waiting"
            if broker is live.brokers[0] and health.backlog
            else ""
        )
        error = (broker.error or "not connected").removeprefix(f"{broker.url}: ")
        state = "connected" if broker.connected else f"{error}{waiting}"
        checks.append(Check("Broker", f"{state} ({broker.url})", broker.connected))
    room = f"{health.disk_free_mb / 1000:,.1f} GB free" if health.store == "ok" else health.store
    checks.append(Check("Storage", room, health.store == "ok" and health.disk_free_mb > LOW_DISK_MB))
    checks.append(Check("Clock", CLOCKS[health.clock]))
    if health.file_error:
        checks.append(Check("The farm's files", health.file_error, is_well=False))
    if health.name_clash:
        checks.append(Check("Name", "another gateway is using it too", is_well=False))
    return checks


def _links(farm: Farm, health: Health) -> Iterator[Check]:
    collars = Counter(each.link for each in farm.live.animals.values() if each.link)
    for port in health.ports:
        count = collars.pop(port.port, 0)
        state = port.error or ("open" if port.open else "not open") + (
            f"; {counted(count, 'collar')}" if count else ""
        )
        yield Check("Receiver", f"{state} ({port.port})", port.open and not port.error)
    for link, count in collars.items():
        yield Check("Link", f"{counted(count, 'collar')} ({link})")
