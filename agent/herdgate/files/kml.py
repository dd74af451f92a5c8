"""KML and KMZ, as Google Earth saves them, to GeoJSON features."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser

from herdgate_bridge.unpacking import open_zip

MAX_DEPTH = 64  # of elements; a polygon in a few folders is a dozen deep
MAX_ELEMENTS = 500_000


class KmlError(ValueError):
    """What is wrong with a file, and the cure."""


class _LimitedTree(TreeBuilder):
    """Drops namespaces, which differ between versions, and stops at what no drawing of a farm has."""

    def __init__(self) -> None:
        super().__init__()
        self._depth = self._count = 0

    def start(self, tag: str, attrs: dict[str, str], /) -> Element:
        self._depth, self._count = self._depth + 1, self._count + 1
        if self._depth > MAX_DEPTH:
            raise KmlError("it is nested too deeply; save only the folder that has the paddocks")
        if self._count > MAX_ELEMENTS:
            raise KmlError(
                f"it has over {MAX_ELEMENTS:,} elements; save only the folder that has the paddocks"
            )
        return super().start(tag.rpartition("}")[2], attrs)

    def end(self, tag: str, /) -> Element:
        self._depth -= 1
        return super().end(tag.rpartition("}")[2])

    def doctype(self, name: str, pubid: str, system: str) -> None:
        """Only a document type can declare entities, which may expand without bound."""
        raise KmlError("it has a DOCTYPE, which KML does not use; save it again from Google Earth")


def unpack_kmz(data: bytes, max_bytes: int) -> bytes:
    """A KMZ file's main document, which is its first KML file."""
    try:
        with open_zip(io.BytesIO(data)) as archive:
            names = [name for name in archive.namelist() if name.lower().endswith(".kml")]
            if not names:
                raise KmlError(
                    "it is a zip file with no KML in it; export the paddocks as KMZ, KML or GeoJSON"
                )
            with archive.open(min(names, key=lambda name: name.count("/"))) as file:
                document = file.read(max_bytes + 1)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise KmlError(f"it cannot be unpacked ({error}); save it again, or as KML") from None
    if len(document) > max_bytes:
        raise KmlError(f"it unpacks to over {max_bytes >> 20} MB; keep only the paddocks in it")
    return document


def features_of(document: bytes) -> list[dict[str, Any]]:
    """Each placemark, with its name and its extended data as properties. Raises KmlError."""
    parser = XMLParser(target=_LimitedTree())
    try:
        parser.feed(document.lstrip())
        root = parser.close()
    except (ParseError, LookupError) as error:
        raise KmlError(f"not KML ({error}); save it again from Google Earth") from None
    return [_feature(placemark) for placemark in root.iter("Placemark")]


def _feature(placemark: Element) -> dict[str, Any]:
    properties = {each.get("name"): each.findtext("value") for each in placemark.iter("Data")}
    properties |= {each.get("name"): each.text for each in placemark.iter("SimpleData")}
    # Google Earth has no form for extended data, so lines such as "group: milkers" in the description serve.
    description = re.sub(r"<[^<>]*>", "\n", placemark.findtext("description") or "")
    lines = (line.partition(":") for line in description.splitlines())
    properties = {key: value for key, _, value in lines if value} | properties
    if name := placemark.findtext("name"):
        properties["name"] = name
    try:
        geometry = {"type": "GeometryCollection", "geometries": list(_geometries(placemark))}
    except (ValueError, IndexError):
        raise KmlError(
            f"the coordinates of {(name or 'a shape')[:50]!r} cannot be read; draw it again"
        ) from None
    return {"type": "Feature", "properties": properties, "geometry": geometry}


def _geometries(placemark: Element) -> Iterator[dict[str, Any]]:
    for polygon in placemark.iter("Polygon"):
        rings = [_corners(polygon.findtext("outerBoundaryIs//coordinates") or "")]
        rings += [_corners(hole.text or "") for hole in polygon.iterfind("innerBoundaryIs//coordinates")]
        if len(rings[0]) < 3:
            raise ValueError
        yield {"type": "Polygon", "coordinates": rings}
    for point in placemark.iter("Point"):
        yield {"type": "Point", "coordinates": _corners(point.findtext("coordinates") or "")[0]}


def _corners(text: str) -> list[tuple[float, float]]:
    """From "lon,lat[,height]" with white space between corners, and perhaps after the commas too."""
    corners = (corner.split(",") for corner in ",".join(map(str.strip, text.split(","))).split())
    return [(float(corner[0]), float(corner[1])) for corner in corners]
