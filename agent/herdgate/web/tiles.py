"""The map's background. It is off until a manager chooses one, as its server learns where the farm is."""

import re
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from herdgate_bridge.atomic_write import write_atomically

# The origin goes into a header, so it may hold nothing but a host and a port.
ADDRESS = re.compile(r"https?://[a-zA-Z0-9.-]+(:\d{1,5})?/([^\s{}]|\{(z|x|y|-y)\})*")
MAX_LENGTH = 500


class Tiles(Struct, frozen=True):
    """A tile server, as kept in `web/tiles.json` of the state directory."""

    url: str
    credit: str = ""
    format: int = 1

    def __post_init__(self) -> None:
        has_place = "{z}" in self.url and "{x}" in self.url and "y}" in self.url
        if not (has_place and len(self.url + self.credit) <= MAX_LENGTH and ADDRESS.fullmatch(self.url)):
            raise ValueError("The address must look like https://tiles.example.org/{z}/{x}/{y}.png")

    @property
    def origin(self) -> str:
        return "/".join(self.url.split("/")[:3])


OPEN_STREET_MAP = Tiles("https://tile.openstreetmap.org/{z}/{x}/{y}.png", "© OpenStreetMap contributors")


def read_tiles(state_dir: Path) -> Tiles | None:
    with suppress(OSError, ValueError):
        return msgspec.json.decode(_path(state_dir).read_bytes(), type=Tiles | None)
    return None


def write_tiles(state_dir: Path, tiles: Tiles | None) -> None:
    _path(state_dir).parent.mkdir(exist_ok=True)
    write_atomically(_path(state_dir), msgspec.json.encode(tiles))


def _path(state_dir: Path) -> Path:
    return state_dir / "web" / "tiles.json"
