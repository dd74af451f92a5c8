"""Messages and their topics: `herdgate/<farm>/animal/<animal>/<leaf>` and `…/gateway/<gateway>/<leaf>`."""

from datetime import UTC, datetime
from functools import lru_cache
from typing import Any
from urllib.parse import quote

from msgspec import Struct

RETAINED = {
    "state",
    "position",
    "activity",
    "alerts",
    "daily",
    "device",
    "status",
    "health",
    "model",
    "attention",
}


class Message(Struct):
    topic: str
    payload: dict[str, Any] | None  # JSON, in which NaN becomes null; None clears a retained topic
    retain: bool = False
    animal: str | None = None  # None for the gateway's own
    leaf: str = ""


@lru_cache(maxsize=4096)
def iso_time(time: float) -> str:
    """UTC in ISO 8601, with milliseconds only where there are any."""
    moment = datetime.fromtimestamp(round(time, 3), UTC)
    return moment.isoformat(timespec="milliseconds" if moment.microsecond else "seconds").replace(
        "+00:00", "Z"
    )


@lru_cache(maxsize=65536)
def topic_level(name: str) -> str:
    """A name as one topic level: `/`, `+`, `#`, spaces and accents are percent-encoded."""
    return quote(name, safe="")


class Topics:
    def __init__(self, farm: str, gateway: str) -> None:
        self._farm, self._gateway = topic_level(farm), gateway
        self.root = f"herdgate/{self._farm}"
        self.gateway_root = f"{self.root}/gateway/{topic_level(gateway)}"

    def animal(self, animal: str, leaf: str, time: float, fields: dict[str, Any]) -> Message:
        name, moment = topic_level(animal), iso_time(time)
        payload = {
            "animal": animal,
            "time": moment,
            "id": _id(f"{self._farm}/{name}/{leaf}/{moment}", leaf, fields),
        }
        return Message(f"{self.root}/animal/{name}/{leaf}", payload | fields, leaf in RETAINED, animal, leaf)

    def gateway(self, leaf: str, time: float, fields: dict[str, Any]) -> Message:
        moment = iso_time(time)
        stem = f"{self._farm}/gateway/{topic_level(self._gateway)}/{leaf}/{moment}"
        payload = {"gateway": self._gateway, "time": moment, "id": _id(stem, leaf, fields)}
        return Message(f"{self.gateway_root}/{leaf}", payload | fields, leaf in RETAINED, None, leaf)


def _id(stem: str, leaf: str, fields: dict[str, Any]) -> str:
    return f"{stem}/{fields['kind']}/{fields['status']}" if leaf == "alert" else stem
