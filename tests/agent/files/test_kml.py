import zipfile
from pathlib import Path

import numpy as np
import pytest

from herdgate.files.fences_file import fences_of, read_areas
from herdgate_bridge.errors import InputError
from support.command import payloads, replay

CASE = Path(__file__).parents[2] / "golden" / "kml-paddocks"
RING = "<LinearRing><coordinates>\n{}\n</coordinates></LinearRing>"
FARM = f"""<?xml version="1.0" encoding="UTF-8"?>
<kml xmlns="http://earth.google.com/kml/2.1"><Document><name>Farm</name><Folder>
<Placemark><name>Růžena's meadow</name><description><![CDATA[Mown in May<br>Group: Milkers]]></description>
  <MultiGeometry><Point><coordinates>1,1</coordinates></Point><Polygon>
    <outerBoundaryIs>{RING.format("0,0,0 0.04,0,0 0.04,0.04,0 0,0.04,0 0,0,0")}</outerBoundaryIs>
    <innerBoundaryIs>{RING.format("0.01, 0.01  0.02, 0.01  0.02, 0.02  0.01, 0.02")}</innerBoundaryIs>
  </Polygon></MultiGeometry></Placemark>
<Placemark><name>Bog</name><ExtendedData><Data name="keep_out"><value>yes</value></Data></ExtendedData>
  <Polygon><outerBoundaryIs>{RING.format("0.03,0.03 0.035,0.03 0.035,0.035")}</outerBoundaryIs></Polygon>
</Placemark>
<Placemark><name>Trough 2</name><Point><coordinates>0.005,0.005,0</coordinates></Point></Placemark>
<Placemark><name>Spring field gate</name><Point><coordinates>0,0.01,0</coordinates></Point></Placemark>
<Placemark><name>Track</name><LineString><coordinates>0,0 1,1</coordinates></LineString></Placemark>
</Folder></Document></kml>"""


def kmz(path, text, name="doc.kml", method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method) as archive:
        archive.writestr("files/icon.png", b"")
        archive.writestr(name, text)
    return path


def test_a_cow_who_leaves_a_paddock_from_google_earth_has_one_alert():
    messages = replay("--all", CASE / "cow.csv", "--config", CASE / "farm.toml")
    (alert,) = (each for each in payloads(messages, "alert") if each["status"] == "raised")
    assert "outside Top field" in alert["reason"]
    assert {each["paddock"] for each in payloads(messages, "position")} == {"Top field", None}


@pytest.mark.parametrize("packed", [False, True])
def test_paddocks_holes_keep_out_areas_and_troughs_are_read(tmp_path, packed):
    (path := tmp_path / "farm.KML").write_text(FARM, encoding="utf-8-sig")
    contents = read_areas(kmz(tmp_path / "farm.kmz", FARM) if packed else path)
    assert contents.remarks == ["left out, as neither a polygon nor a water point: Spring field gate, Track"]
    areas = contents.areas
    assert [(each.name, each.group, each.keep_out, each.water) for each in areas] == [
        ("Růžena's meadow", "milkers", False, False),
        ("Bog", "", True, False),
        ("Trough 2", "", False, True),
    ]
    degrees = np.array([0.005, 0.015])
    assert fences_of(areas).paddock_at(degrees, degrees).tolist() == ["Růžena's meadow", None]


@pytest.mark.parametrize(
    ("text", "cure"),
    [
        ('<!DOCTYPE kml [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;&a;">]><kml>&b;</kml>', "DOCTYPE"),
        ("<kml>" + "<Folder>" * 100_000, "nested too deeply"),
        ("<kml>" + "<a/>" * 600_000, "over 500,000 elements"),
        ("<kml>" + " " * (20 << 20), "unpacks to over 16 MB"),
        ("<kml><Placemark>", "not KML"),
        ("<kml/>", "no polygon"),
        (FARM.replace("0.04,0,0", "east"), "coordinates of .*meadow"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_refused_with_the_cure(tmp_path, text, cure):
    with pytest.raises(InputError, match=f"farm.kmz.*{cure}"):
        read_areas(kmz(tmp_path / "farm.kmz", text))


@pytest.mark.parametrize("method", [zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_a_packing_that_could_expand_without_bound_is_refused(tmp_path, method):
    with pytest.raises(InputError, match="packed by another method"):
        read_areas(kmz(tmp_path / "farm.kmz", FARM, method=method))


def test_a_zip_file_that_is_no_kmz_or_is_cut_short_is_refused(tmp_path):
    with pytest.raises(InputError, match="no KML in it"):
        read_areas(path := kmz(tmp_path / "farm.zip", "", "farm.shp"))
    path.write_bytes(path.read_bytes()[:50])
    with pytest.raises(InputError, match="cannot be unpacked"):
        read_areas(path)
