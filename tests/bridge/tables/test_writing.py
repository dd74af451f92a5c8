import csv
import io
import os
import unicodedata

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from herdgate_bridge.tables.sheet import read_sheet
from herdgate_bridge.tables.writing import TableWriter, write_table
from support.tables import whole

NAMES = st.text("=+-@'\"#/,; 0aéß", min_size=1, max_size=6).map(str.strip).filter(bool)


@pytest.mark.parametrize("ending", ["csv", "parquet"])
@given(names=st.lists(NAMES, min_size=1, max_size=5, unique=True))
@example(names=["=1+1", "007", "'=a", "-", "NA", '="a"'])
def test_names_come_back_as_they_were(tmp_path_factory, ending, names):
    path = tmp_path_factory.mktemp("written") / f"herd.{ending}"
    who = np.arange(len(names))
    write_table(path, {"time": 1.7e9 + who / 4, "animal": (who, names), "lat": -1.5 - who, "lon": 7 + who})
    rows = whole(path)
    assert rows["animal"] == [unicodedata.normalize("NFC", name) for name in names]
    assert (rows.time.tolist(), rows["lat"].tolist()) == ((1.7e9 + who / 4).tolist(), (-1.5 - who).tolist())


def test_text_is_never_a_formula_and_numbers_stay_numbers(tmp_path):
    with TableWriter(tmp_path / "out.csv", decimals=2) as writer:
        writer.write({"time": [1.7e9], "=name": ["=SUM(A1)"], "change": np.array([-0.256])})
        writer.write({"time": [np.nan], "=name": [None], "change": np.array([np.nan])})
    rows = list(csv.reader((tmp_path / "out.csv").read_text().splitlines()))
    assert rows == [
        ["time", "'=name", "change"],
        ["2023-11-14T22:13:20Z", "'=SUM(A1)", "-0.26"],
        ["", "", ""],
    ]
    assert read_sheet(tmp_path / "out.csv").text("name") == ["=SUM(A1)"]


def test_a_failure_leaves_the_old_file(tmp_path):
    (path := tmp_path / "out.csv").write_text("old")
    with pytest.raises(KeyError), TableWriter(path) as writer:
        writer.write({"animal": ["a"]})
        raise KeyError
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


def test_a_reader_that_leaves_early_is_a_broken_pipe(monkeypatch):
    reading, writing = os.pipe()
    os.close(reading)
    with io.TextIOWrapper(io.FileIO(writing, "w")) as pipe:
        monkeypatch.setattr("sys.stdout", pipe)
        with pytest.raises(BrokenPipeError):
            write_table(None, {"animal": ["a"]})
