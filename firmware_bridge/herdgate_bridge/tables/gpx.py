"""The points of a GPX file as lines of text cells."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import ParseError, iterparse

from herdgate_bridge.errors import InputError
from herdgate_bridge.tables.grid import opened
from herdgate_bridge.tables.header import NumberedLine

COLUMNS = ("time (UTC)", "lat", "lon", "ele", "hdop", "sat", "fix")


@dataclass
class Points:
    """The track's timed points, numbered from 1. Waypoints count only where there is no track."""

    path: Path

    def __iter__(self) -> Iterator[NumberedLine]:
        number = 0
        for tag in ("trkpt", "wpt"):
            for number, cells in enumerate(self._points(tag), 1):
                yield number, cells
            if number:
                return
        raise InputError(f"{self.path} has no points with a time; export the recorded track, not a route")

    def _points(self, tag: str) -> Iterator[list[str]]:
        parents = []
        try:
            with opened(self.path) as file:
                for event, element in iterparse(file, ("start", "end")):
                    if event == "start":
                        parents.append(element)
                        continue
                    parents.pop()
                    name = element.tag.rpartition("}")[2]
                    if name == tag:
                        cells = {child.tag.rpartition("}")[2]: child.text or "" for child in element}
                        cells |= element.attrib
                        if cells.get("time"):
                            yield [cells.get(column.split()[0], "") for column in COLUMNS]
                    if name in ("trkpt", "wpt") and parents:
                        parents[-1].remove(element)
        except (ParseError, LookupError, ValueError) as error:
            raise InputError(f"{self.path} is not whole GPX ({error}); export it again") from None
