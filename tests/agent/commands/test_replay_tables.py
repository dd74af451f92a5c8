import polars as pl
import pytest

from support.command import herdgate, payloads, replay


@pytest.fixture(scope="module")
def herd(tmp_path_factory):
    path = tmp_path_factory.mktemp("herd") / "herd.frames"
    herdgate("simulate", "--cows", 2, "--hours", 0.5, "--out", path)
    return path


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_the_tables_hold_what_the_messages_do(herd, tmp_path, ending):
    paths = {"state": tmp_path / f"states.{ending}", "activity": tmp_path / f"totals.{ending}"}
    assert not herdgate("replay", herd, "--states", paths["state"], "--totals", paths["activity"]).stdout
    messages = replay(herd, "--all")
    for leaf, path in paths.items():
        table = pl.read_parquet(path) if ending == "parquet" else pl.read_csv(path, try_parse_dates=True)
        table = table.with_columns(pl.col("time").dt.strftime("%FT%TZ"), pl.col("animal").cast(str))
        expected = [{name: each[name] for name in each.keys() - {"id"}} for each in payloads(messages, leaf)]
        assert table.to_dicts() == expected


def test_the_totals_can_be_replayed_and_no_states_still_make_a_table(herd, tmp_path):
    totals, again = tmp_path / "totals.csv", tmp_path / "again.csv"
    herdgate("replay", herd, "--totals", totals)
    herdgate("replay", totals, "--totals", again, "--states", tmp_path / "states.csv")
    assert sorted(again.read_text().splitlines()) == sorted(totals.read_text().splitlines())
    assert (tmp_path / "states.csv").read_text().startswith("time,animal,behavior,")


def test_a_recording_is_never_written_over_and_a_failure_leaves_no_table(tmp_path):
    (tmp_path / "cow.csv").write_text("time,ax\nyesterday,1\n")
    for target, cause in ("cow.csv", "written over"), ("out.xlsx", "CSV or Parquet"), ("out.csv", "cow.csv"):
        assert cause in herdgate("replay", "cow.csv", "--states", target, cwd=tmp_path, status=2).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["cow.csv"]
