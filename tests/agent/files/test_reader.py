"""Files that would hurt the process that reads them."""

import json
import os
import resource
import subprocess
import sys

import numpy as np
import openpyxl
import pytest

from herdgate.config import AlertSettings, Config
from herdgate.files import reader
from herdgate.files.load import read_farm_files
from herdgate.files.reader import Request, read_now
from herdgate_bridge.errors import InputError

SQUARE = {"type": "Polygon", "coordinates": [[[7, 46], [7.01, 46], [7.01, 46.01], [7, 46.01], [7, 46]]]}


def nested(depth):
    return '{"type": "GeometryCollection", "geometries": [' * depth + json.dumps(SQUARE) + "]}" * depth


def polygon(corners):
    return json.dumps({"type": "Polygon", "coordinates": [corners.round(6).tolist()]})


def read_fences(tmp_path, text):
    (path := tmp_path / "farm.geojson").write_text(text)
    return read_now(Request("fences", str(path)))


@pytest.mark.parametrize(
    "text", [nested(20), nested(100_000), "[" * 1_000_000], ids=["20", "100000", "lists"]
)
def test_deeply_nested_fences_are_refused(tmp_path, text):
    with pytest.raises(InputError, match=r"farm\.geojson: it is nested too deeply"):
        read_fences(tmp_path, text)


def test_a_polygon_in_a_collection_in_a_collection_counts(tmp_path):
    assert len(read_fences(tmp_path, nested(3)).areas) == 1


def test_enormous_fences_are_refused(tmp_path):
    with pytest.raises(InputError, match="over 16 MB"):
        read_fences(tmp_path, json.dumps(SQUARE) + " " * (16 << 20))
    angle = np.linspace(0, 6, 200_001)
    with pytest.raises(InputError, match="over 200,000 corners"):
        read_fences(tmp_path, polygon(np.column_stack([np.cos(angle), np.sin(angle)])))


def test_tangled_fences_are_refused_at_the_time_limit(tmp_path, monkeypatch):
    monkeypatch.setitem(reader.MAX_TIME_S, "fences", 1)
    with pytest.raises(InputError, match="within 1 s; simplify the polygons"):
        read_fences(tmp_path, polygon(np.random.default_rng(0).random((5000, 2))))


def test_a_reader_is_capped_and_can_be_cancelled(tmp_path):
    os.mkfifo(path := tmp_path / "farm.geojson")
    reading = reader.Reader(Request("fences", str(path)))
    with path.open("w"):  # this returns once the reader has opened it too
        limits = resource.prlimit(reading._process.pid, resource.RLIMIT_DATA)
        assert (limits, reading.answer()) == ((512 << 20, 512 << 20), None)
        reading.cancel()
        assert reading.answer(wait_s=None).contents is None


def test_a_workbook_is_read_and_one_with_a_far_stray_cell_is_refused(tmp_path):
    book, request = openpyxl.Workbook(), Request("register", str(tmp_path / "herd.xlsx"))
    book.active.append(["collar", "animal"])
    book.active.append([1, "Daisy"])
    book.save(request.path)
    assert [(row.collar, row.animal) for row in read_now(request).rows] == [("1", "Daisy")]
    book.active["XFD1048576"] = "x"
    book.save(request.path)
    with pytest.raises(InputError, match="stray cell"):
        read_now(request)


def test_a_register_is_read_where_written_memory_may_not_be_run_as_under_the_unit(tmp_path):
    (path := tmp_path / "herd.csv").write_text("collar,animal\n1,Daisy\n")
    program = (
        "import ctypes, sys; from herdgate.files.reader import Request, read_now;"
        "ctypes.CDLL(None).prctl(65, 1, 0, 0, 0);"  # PR_SET_MDWE, which children inherit
        "print(read_now(Request('register', sys.argv[1])).rows[0].animal)"
    )
    assert subprocess.check_output([sys.executable, "-c", program, path], text=True) == "Daisy\n"


def test_a_fence_for_a_group_that_nobody_is_in_is_told(tmp_path):
    (register := tmp_path / "herd.csv").write_text("animal,group\nDaisy,Milkers\n")
    features = [
        {"type": "Feature", "properties": {"name": name, "group": group}, "geometry": SQUARE}
        for name, group in [("Top", "MILKERS "), ("Low", "milker"), ("Yard", None)]
    ]
    (fences := tmp_path / "farm.geojson").write_text(
        json.dumps({"type": "FeatureCollection", "features": features})
    )
    *_, problems = read_farm_files(Config(register=register, alerts=AlertSettings(fences=fences)))
    assert problems == [
        f"{fences}: Low fences nobody, as no animal is in its group 'milker'; "
        "give it one of the register's groups (Milkers), or none"
    ]
