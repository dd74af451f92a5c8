"""The farm's places as they stand, by the fences file and the herd book together, and changes to them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import shapely

from herdgate.config import Config
from herdgate.core.herd.drawings import Drawing, PlaceKind, drawings_in_force, key_of, kind_of, place_key
from herdgate.core.herd.paddocks import Area, redrawn
from herdgate.core.herd.records import Record
from herdgate.files.contents import FileContents
from herdgate.files.fences_file import MAX_CORNERS, areas_of
from herdgate.files.last_good import LastGood
from herdgate.files.watched_file import WatchedFile

DECIMALS = 7  # of a degree, which is a centimeter


class Place(NamedTuple):
    """A paddock, a keep-out area or water, with all its parts."""

    kind: PlaceKind
    name: str
    groups: tuple[str, ...]  # in lower case; empty for all
    parts: tuple[Any, ...]  # polygons, or points of water, in longitude and latitude

    @property
    def key(self) -> str:
        return place_key(self.kind, self.name)

    @property
    def shape(self) -> Any:
        return self.parts[0] if len(self.parts) == 1 else shapely.GeometryCollection(self.parts)

    def as_drawing(self) -> Drawing:
        return Drawing(self.kind, self.name, self.groups, shapely.to_wkt(self.shape, DECIMALS))

    def as_features(self) -> list[dict[str, Any]]:
        """In GeoJSON, as a fences file has it."""
        geometry = shapely.geometry.mapping(self.shape)
        return [
            {
                "type": "Feature",
                "properties": {"name": self.name, "kind": self.kind, "group": group},
                "geometry": geometry,
            }
            for group in self.groups or ("",)
        ]


def fences_file_of(config: Config) -> FileContents:
    """What the service would make of the file. It is read only if the service has not read it as it is."""
    if not config.alerts.fences:
        return FileContents()
    file = WatchedFile("fences", config.alerts.fences, config, LastGood(config.state_dir))
    file.collect(wait_s=None)
    return file.contents or FileContents()


def places_of(fences_file: FileContents, records: Iterable[Record] = ()) -> list[Place]:
    drawings = drawings_in_force(records, fences_file.redrawn_at)
    by_key: defaultdict[str, list[Area]] = defaultdict(list)
    for area in redrawn(areas_of(fences_file.areas), drawings):
        by_key[key_of(area)].append(area)
    return [_place(areas) for _, areas in sorted(by_key.items())]


def paddock_names(places: Iterable[Place]) -> list[str]:
    return [place.name for place in places if place.kind == "paddock"]


def as_geojson(places: Iterable[Place]) -> dict[str, Any]:
    features = [feature for place in places for feature in place.as_features()]
    return {"type": "FeatureCollection", "features": features}


def new_drawings(
    places: Sequence[Place], fences_file: FileContents, records: Sequence[Record]
) -> list[Drawing]:
    """Those that the book does not have just so. Raises ValueError if the farm would be too intricate.

    What only the fences file has is new too, so that a farm can import that file and then do without it.
    """
    after = {place.key: place for place in (*places_of(fences_file, records), *places)}
    if sum(shapely.get_num_coordinates(place.shape) for place in after.values()) > MAX_CORNERS:
        raise ValueError(f"the farm would have over {MAX_CORNERS:,} corners; simplify the polygons")
    in_book = drawings_in_force(records, fences_file.redrawn_at)
    return [drawing for place in places if (drawing := place.as_drawing()) != in_book.get(place.key)]


def _place(areas: list[Area]) -> Place:
    groups = {area.group for area in areas}
    parts = {area.shape.wkb: area.shape for area in areas}  # a part comes once for each of its groups
    return Place(
        kind_of(areas[0]), areas[0].name, () if "" in groups else tuple(sorted(groups)), tuple(parts.values())
    )
