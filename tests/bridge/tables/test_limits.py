"""Small files that would take all memory are refused in one line, and honest ones are read."""

import gzip
import resource
import zipfile

import numpy as np
import openpyxl
import polars as pl
import pytest

from herdgate_bridge.errors import InputError
from herdgate_bridge.tables import sheet
from herdgate_bridge.tables.parquet_footer import unpacked_size
from support.command import herdgate
from support.tables import whole

HEADER, ROW = ["time", "animal", "activity"], [1_780_272_000, "daisy", 5]
CAP_BYTES = 4 << 30


def refusal(*arguments):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (CAP_BYTES, CAP_BYTES))

    said = herdgate(*arguments, status=2, preexec_fn=cap, timeout=60).stderr
    assert said.count("\n") == 1
    return said


def workbook(path, **cells):
    book = openpyxl.Workbook()
    book.active.append(HEADER)
    book.active.append(ROW)
    for place, value in cells.items():
        book.active[place] = value
    book.save(path)


def padded_workbook(path):
    workbook(path)
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet2.xml", b" " * 20_000_000)


def repeated_cells(path):
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table")
    )
    cell = (
        '<table:table-cell office:value-type="float" office:value="1" table:number-columns-repeated="100"/>'
    )
    rows = f'<table:table-row table:number-rows-repeated="90000">{cell}</table:table-row>'
    table = f'<table:table table:name="a">{rows}</table:table>'
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml", f"<office:document-content {spaces}>{table}</office:document-content>"
        )


def packed(line):
    def write(path):
        path.write_bytes(gzip.compress(b"time,animal,activity\n") + gzip.compress(line * 1_000_000) * 1000)

    return write


def parquet(rows, animal):
    def write(path):
        row = pl.DataFrame([[ROW[0], animal, ROW[2]]], HEADER, orient="row")
        row.select(pl.all().gather(np.zeros(rows, np.uint32))).write_parquet(path)

    return write


@pytest.mark.parametrize(
    ("name", "write", "complaint"),
    [
        ("far.xlsx", lambda path: workbook(path, XFD1048576="x"), "stray cell"),
        ("too far for memory.xlsx", lambda path: workbook(path, CU1000000="x"), "stray cell"),
        ("less far.xlsx", lambda path: workbook(path, Z1048576="x"), "row 1,048,576 and column 26"),
        ("wide.xlsx", lambda path: workbook(path, XFD3="x"), "over 4096 columns"),
        ("padded.xlsx", padded_workbook, "100 times its size"),
        ("repeated.ods", repeated_cells, "far more cells"),
        ("rows.csv.gz", packed(b"1780272000,daisy,5\n"), "100 times its size"),
        ("empty.csv.gz", packed(b"\n"), "100 times its size"),
        ("rows.parquet", parquet(10_000_000, "daisy"), "100 times its size"),
        ("text.parquet", parquet(5000, "x" * 100_000), "100 times its size"),
    ],
)
def test_a_small_file_that_expands_enormously_is_refused(tmp_path, name, write, complaint):
    write(tmp_path / name)
    said = refusal("replay", tmp_path / name)
    assert name in said
    assert complaint in said


DEEP = {
    "lists": "a = " + "[" * 100_000,
    "closed lists": "a = " + "[" * 50 + "]" * 50,
    "inline tables": "a = " + "{a = " * 100_000,
    "dotted key": "a." * 200_000 + "a = 1",
    "heading": "[" + '"a" . ' * 100_000 + "a]",
}


@pytest.mark.parametrize("nested", DEEP)
def test_deep_toml_is_refused(tmp_path, nested):
    (path := tmp_path / "deep.toml").write_text(DEEP[nested])
    with pytest.raises(InputError, match="nested over 32 deep"):
        whole(tmp_path / "herd.csv", mapping=str(path))


@pytest.mark.parametrize("command", [("replay", "--config"), ("replay", "--mapping"), ("train", "--recipe")])
def test_every_kind_of_toml_file_has_the_limit(tmp_path, command):
    (tmp_path / "deep.toml").write_text(DEEP["dotted key"])
    (tmp_path / "herd.csv").write_text("time,activity\n1780272000,5\n")
    out = ["--out", tmp_path / "out"] if command[0] == "train" else []
    assert "nested over 32 deep" in refusal(*command, tmp_path / "deep.toml", tmp_path / "herd.csv", *out)


def test_large_tables_that_pack_as_well_as_any_are_read(tmp_path):
    count = 600_000
    columns = {"time": ROW[0] + np.arange(count) / 10, "animal": "daisy", "ax": 0.0, "ay": 0.0, "az": 1.0}
    frame = pl.DataFrame(columns)
    frame.write_parquet(tmp_path / "still.parquet")
    (tmp_path / "still.csv.gz").write_bytes(gzip.compress(frame.write_csv().encode(), 6))
    assert [len(whole(path)) for path in tmp_path.iterdir()] == [count, count]
    with (tmp_path / "still.parquet").open("rb") as file:
        assert unpacked_size(file).values == 5 * count


def test_a_sheet_is_limited_by_what_it_unpacks_to(tmp_path, monkeypatch):
    monkeypatch.setattr(sheet, "MAX_BYTES", 1000)
    (path := tmp_path / "herd.csv.gz").write_bytes(gzip.compress(b"animal\n" + b"daisy\n" * 1000))
    with pytest.raises(InputError, match="too much for this kind of table"):
        sheet.read_sheet(path)


def test_a_table_in_the_middle_of_its_sheet_keeps_its_line_numbers(tmp_path):
    book = openpyxl.Workbook()
    for place, value in {"C5": "animal", "D5": "weight", "C6": "daisy", "D6": 600, "C9": "bella"}.items():
        book.active[place] = value
    book.save(tmp_path / "herd.xlsx")
    read = sheet.read_sheet(tmp_path / "herd.xlsx")
    assert (read.header[2:], read.text("animal"), read.lines.tolist()) == (
        ["animal", "weight"],
        ["daisy", "bella"],
        [6, 9],
    )
