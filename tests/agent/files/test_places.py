"""Paddocks in the herd book, beside those of the fences file."""

import csv
import json
import time

import shapely
from msgspec.structs import replace

from herdgate.core.herd.drawings import Drawing
from herdgate.files.contents import DrawnArea, FileContents
from herdgate.files.edits import with_edit_times
from herdgate.files.places import places_of
from herdgate.simulation import Event, Simulator
from herdgate.store.records import RecordStore
from support.broker import Subscriber, wait_for
from support.command import herdgate, payloads
from support.gateway import Gateway


def square(size):
    return shapely.box(8, 47, 8 + size, 47 + size)


def fences_file(**sizes):
    return FileContents(areas=[DrawnArea(name, "", False, square(size).wkb) for name, size in sizes.items()])


def drawn(name, size, at, number=0):
    return replace(
        Drawing("paddock", name, wkt=square(size).wkt if size else "").as_record(at), number=number
    )


def sizes(file, *records):
    return {place.name: place.shape.bounds[2] - 8 for place in places_of(file, records)}


def test_the_later_of_a_drawing_and_an_edit_to_that_place_in_the_file_wins():
    first, records = fences_file(Hill=1, River=1, Top=1), [drawn("Hill", 2, 10), drawn("river", 0, 10)]
    assert sizes(first, *records) == {"Hill": 2, "Top": 1}
    edited = with_edit_times(fences_file(Hill=3, River=1, Top=3), first, 20)
    assert sizes(edited, *records) == {"Hill": 3, "Top": 3}
    assert sizes(edited, *records, drawn("Hill", 4, 30)) == {"Hill": 4, "Top": 3}


def test_the_last_drawing_holds_though_the_clock_went_back():
    assert sizes(FileContents(), drawn("Hill", 1, 99, number=1), drawn("Hill", 2, 5, number=2)) == {"Hill": 2}


def test_a_map_is_imported_once_listed_and_withdrawn_without_a_service(tmp_path):
    (config := tmp_path / "farm.toml").write_text('state_dir = "state"\n')
    (drawing := tmp_path / "farm.geojson").write_text(json.dumps(Simulator.paddock()))
    name = Simulator.paddock()["features"][0]["properties"]["name"]

    def run(*words, status=0):
        done = herdgate(*words, "--config", config, status=status)
        return done.stdout + done.stderr

    assert "Places drawn: 1" in run("record", "--from", drawing)
    assert "Places drawn: 0" in run("record", "--from", drawing)
    assert [row["paddock"] for row in csv.DictReader(run("list", "paddocks").splitlines()[:2])] == [name]
    assert "no paddock is called" in run("record", "--group", "milkers", "paddock", "Nowhere", status=2)
    run("record", "--withdraw", 1)
    assert f"{name}  drawn  paddock" in (shown := run("record", "--drawings")) and "WITHDRAWN" in shown


def test_a_service_with_no_fences_file_watches_what_is_drawn_and_exports_it(tmp_path, broker):
    (tmp_path / "herd.csv").write_text("collar,animal,group\n1,Daisy,milkers\n2,Bo,milkers\n")
    shape = shapely.geometry.shape(Simulator.paddock()["features"][0]["geometry"])
    with Subscriber(broker) as seen, Gateway(tmp_path, broker, 'register = "../herd.csv"') as gateway:

        def listed():
            lists = payloads(seen.messages, "list/paddocks")
            return lists and [each["paddock"] for each in lists[-1]["paddocks"]]

        def send(name, paddock):
            before = len(payloads(seen.messages, "answer"))
            command = {"action": "record", "event": "paddock", "value": paddock}
            seen.client.publish(f"herdgate/hill/animal/{name}/command", json.dumps(command), qos=1)
            return wait_for(lambda: payloads(seen.messages, "answer")[before:])[0]

        store = RecordStore(gateway.state_dir)
        store.add([Drawing("paddock", "Home", ("milkers",), shape.wkt).as_record(time.time())])
        wait_for(lambda: listed() == ["Home"])
        escape = Simulator(2, rate_hz=0, fix_period_s=10, events=[Event.parse("escape:1@0")])
        gateway.write(escape.frames(3600))
        wait_for(
            lambda: [each for each in payloads(seen.messages, "Daisy/alert") if each["fault"] == "outside"]
        )

        assert "nearest: Home" in send("milkers", "Hoem")["reason"]
        assert send("Milkers", "home")["record"] == send("Bo", "Home")["record"] == 2
        assert (store.read().records[1].group, store.read().records[1].value) == ("milkers", "Home")

        herdgate("export", "--config", gateway.config, "--out", tmp_path / "out")
        again = herdgate(
            "record", "--from", tmp_path / "out" / "paddocks.geojson", "--config", gateway.config
        )
        assert "Places drawn: 0. Drawn so already: 1" in again.stdout
        store.add([Drawing("paddock", "Home").as_record(time.time())])
        wait_for(lambda: listed() == [])
