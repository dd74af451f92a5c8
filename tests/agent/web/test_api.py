import pytest

from herdgate.core.herd.records import Record


def test_an_animal_and_the_lists(herd):
    viewer = herd.client("viewer")
    bella = viewer.get("/api/animals/Bella").json()
    expected = {
        "group": "milkers",
        "collar": "1",
        "status": "fresh",
        "paddock": "River",
        "alerts": ["health"],
    }
    assert bella.items() >= (expected | {"watching": True, "due": None}).items()
    assert [each["event"] for each in bella["records"]] == ["calved", "treated"]
    assert len(bella["days"]) == 30
    assert 300 < bella["days"][0]["ruminating_min"] < 600
    assert bella["days"][0]["lying_min"] is None

    def names(list_name):
        return [each["animal"] for each in viewer.get(f"/api/lists/{list_name}").json()["animals"]]

    assert names("breed") == ["Daisy"]
    assert names("attention") == ["Bella", "Daisy", "Clover"]
    assert viewer.get("/api/lists/paddocks").json()["paddocks"][0]["paddock"] == "River"
    assert "pregnancy-check" in viewer.get("/api/lists/other").json()["error"]


def test_a_record_counts_at_once_and_only_once(herd):
    worker, record = herd.client("worker"), {"animal": "daisy", "event": "AI", "value": "Goliath"}
    answer = worker.post("/api/records", json=record)
    assert answer.status_code == 201
    assert answer.json()["records"][0].items() >= {"animal": "Daisy", "event": "inseminated"}.items()
    assert worker.get("/api/lists/breed").json()["count"] == 0

    dated = [
        {"animal": 104, "event": "calved", "date": "2026-01-02"},
        {"group": "dry", "event": "paddock", "value": "hill"},
    ]
    first, second = worker.post("/api/records", json=dated).json()["records"]
    assert (first["time"], second["value"]) == ("2026-01-01T23:00:00Z", "Hill")
    again = worker.post("/api/records", json=dated[0])
    assert (again.status_code, again.json()) == (200, {"records": []})
    assert worker.post("/api/records?new=true", json={"animal": "Erna", "event": "calved"}).status_code == 201


@pytest.mark.parametrize("time", ["6:30", "06:30:00", "2026-01-02T05:30Z"])
def test_a_time_of_day_is_read_with_its_date_as_in_a_table(site, time):
    record = {"animal": "Bella", "event": "heat", "date": "2026-01-02", "time": time}
    (added,) = site.client("worker").post("/api/records", json=record).json()["records"]
    assert added["time"] == "2026-01-02T05:30:00Z"


def test_a_mistyped_filter_is_refused_and_does_not_give_the_whole_herd(site):
    answer = site.client("viewer").get("/api/animals?show=pregnent")
    assert (answer.status_code, "pregnant" in answer.json()["error"]) == (400, True)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (b'[{"animal": "Daisy", "event": "heat"}, {"animal": "Bela", "event": "heat"}]', "nearest: Bella"),
        (b'{"animal": "Bella", "event": "clved"}', "did you mean `calved`"),
        (b'{"animal": "Bella", "event": "paused"}', "no event"),
        (b'{"animal": "Bella", "event": "calved", "time": "2099-01-01"}', "future"),
        (b'{"animal": "Bella", "event": "calved", "when": "now"}', "unknown field"),
        (b"[" * 100_000, "Expected"),
        (b"\xff", "send JSON"),
    ],
    ids=range(7),
)
def test_a_bad_record_is_refused_with_its_cure_and_nothing_is_added(herd, body, words):
    before, answer = herd.standing(), herd.client("worker").post("/api/records", content=body)
    assert answer.status_code == 400
    assert words in answer.json()["error"]
    assert herd.standing() == before


def test_a_damaged_book_is_said_and_what_was_read_stays(herd):
    worker = herd.client("worker")
    herd.records.path.write_bytes(b"not a database" * 100)
    assert "The herd book cannot be read" in worker.get("/").text
    assert worker.get("/api/animals/Bella").json()["status"] == "fresh"
    assert worker.post("/api/records", json={"animal": "Bella", "event": "heat"}).status_code == 503


def test_another_copy_of_the_book_takes_the_place_of_what_was_read(herd):
    worker, copy = herd.client("worker"), herd.records.path.read_bytes()
    worker.post("/api/records", json={"animal": "Bella", "event": "dried off"})
    assert worker.get("/api/animals/Bella").json()["status"] == "dry"
    herd.records.path.write_bytes(copy)
    herd.add([Record(time=herd.farm.now, event="note", animal="Daisy", note=note) for note in "ab"])
    assert worker.get("/api/animals/Bella").json()["status"] == "fresh"
