"""`herdgate list`, beside the service and without it."""

import csv

import pytest
from msgspec import json

from herdgate.simulation.farm.farm import Farm
from herdgate.simulation.farm.land import paddocks_geojson
from support.broker import Subscriber, retained_by, wait_for
from support.clock import clock_at
from support.collar import T0
from support.command import herdgate, payloads
from support.gateway import Gateway
from support.schemas import validate

NOON = T0 + 12 * 3600  # on 1 June 2026


@pytest.fixture(autouse=True)
def noon(tmp_path, monkeypatch):
    """Lists count days, so no midnight may come between two commands."""
    monkeypatch.setenv("TZ", "UTC")
    monkeypatch.setenv("PYTHONPATH", clock_at(NOON, tmp_path)["PYTHONPATH"])


def listed(name, config):
    return list(csv.DictReader(herdgate("list", name, "--config", config).stdout.splitlines()))


def test_a_new_record_shows_at_once_and_names_stay_text(tmp_path):
    (tmp_path / "herd.csv").write_text('animal,group\n=1+1,"a, b"\nRösli,\n')
    (config := tmp_path / "farm.toml").write_text('state_dir = "state"\nregister = "herd.csv"')
    done = herdgate("list", "Breed", "--config", config)
    assert done.stdout == "animal,group,days,breed_from,breed_until,reason\n"
    assert "has not run" in done.stderr
    herdgate("record", "Rösli", "inseminated", "--date", "2026-05-12", "--config", config)
    assert [(row["animal"], row["days"]) for row in listed("returns", config)] == [("Rösli", "20")]
    assert [(row["animal"], row["group"]) for row in listed("missing", config)] == [
        ("'=1+1", "a, b"),
        ("Rösli", ""),
    ]
    assert listed("rates", config)[0]["conception_rate"] == ""
    assert "pregnancy-check" in herdgate("list", "pregnant", "--config", config, status=2).stderr
    (tmp_path / "state" / "observed.json").write_text("{")
    assert "restart the service" in herdgate("list", "breed", "--config", config, status=2).stderr


def test_it_agrees_with_the_topics_which_a_broker_gets_again_when_it_has_lost_them(tmp_path, broker):
    (tmp_path / "herd.csv").write_text("animal,collar\ndaisy,1\nrose,2\nfern,99\n")
    (tmp_path / "land.geojson").write_bytes(json.encode(paddocks_geojson()))
    settings = 'register = "../herd.csv"\n[alerts]\nfences = "../land.geojson"'
    farm = Farm(2, 1, start=NOON - 86400)
    with Subscriber(broker) as seen, Gateway(tmp_path, broker, settings) as gateway:
        gateway.write(b"".join(frames for _, frames in farm.reports()))
        wait_for(lambda: [row["animal"] for row in listed("missing", gateway.config)] == ["fern"])
        herdgate("record", "rose", "heat", "--config", gateway.config)
        (row,) = listed("breed", gateway.config)
        (published,) = wait_for(lambda: payloads(seen.messages, "list/breed")[-1]["animals"])
        assert (row["animal"], row["reason"]) == ("rose", published["reason"])
        assert {"list", "paddocks"} <= validate(seen.messages)

        broker.kill()
        broker.start()
        wait_for(lambda: sum("/list/" in topic for topic in retained_by(broker)) == 8)
        assert retained_by(broker)["herdgate/hill/gateway/barn/list/breed"]["animals"] == [published]
    assert listed("breed", gateway.config) == [row]
    assert len(listed("paddocks", gateway.config)) == 14
