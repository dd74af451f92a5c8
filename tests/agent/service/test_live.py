"""The live view of a real gateway, and of a pipeline that has learned."""

import os
import time

import pytest

from herdgate.core.herd.mutes import snooze
from herdgate.core.herd.records import Record
from herdgate.core.live import LiveView, RollCall
from herdgate.files.config_file import load_config
from herdgate.service.live import MAX_STRANGERS, LiveViewKeeper
from herdgate.store.history import read_history
from herdgate.store.live_files import LiveReader, LiveWriter
from herdgate.store.records import RecordStore, Withdrawal
from support import totals
from support.broker import Broker, wait_for
from support.collar import low_battery, readings, shaking
from support.gateway import Gateway


class Page:
    """Does what the herd page does."""

    def __init__(self, gateway):
        self.live, self._book = LiveReader(gateway.state_dir), RecordStore(gateway.state_dir)

    def when(self, condition):
        return wait_for(lambda: condition(view := self.live.view()) and view)

    def add(self, record=None, **fields):
        (added,) = self._book.add([record or Record(time=time.time(), made_by="page", **fields)])
        self.acted_on()
        return added

    def undo(self, record):
        self._book.withdraw(record.number, Withdrawal("page", time.time()))
        return self.acted_on()

    def acted_on(self):
        stored = self._book.read()
        return self.when(lambda view: view.book_changes == len(stored.records) + len(stored.withdrawals))


@pytest.fixture
def gateway(tmp_path):
    """Its broker is away."""
    (tmp_path / "herd.csv").write_text("collar,animal\n1,Daisy\n2,Bella\n")
    with Gateway(tmp_path, Broker(tmp_path / "broker"), 'register = "../herd.csv"') as gateway:
        gateway.write(low_battery(1))
        Page(gateway).when(lambda view: view.alerts)
        yield gateway


def test_the_view_is_current_without_a_broker_and_outlasts_a_stop(gateway):
    page = Page(gateway)
    gateway.write(low_battery(7))
    view = page.when(lambda view: "7" in view.animals and view.brokers[0].error)
    daisy, (spare,) = view.animals["Daisy"], view.spare_collars()
    assert (daisy.collar, daisy.battery_mv, daisy.behavior, spare.collar) == ("1", 3100, None, "7")
    assert daisy.no_behavior_reason == "her collar has sent too little to tell"
    assert daisy.rules["device"].status == "active"
    assert view.is_current(time.time())
    assert not view.is_current(time.time() + 60)
    assert (view.roll_call.heard, view.roll_call.expected, view.roll_call.unheard) == (2, 3, ["Bella"])
    assert [each.fault for each in view.notices] == ["never_heard"]
    assert (view.brokers[0].connected, view.health.ports[0].port) == (False, str(gateway.terminal.path))

    page.add(animal="Bella", event="collar", value="7")
    assert page.acted_on().spare_collars() == []
    view = page.when(lambda view: not view.roll_call.unheard)
    assert (view.animals["Bella"].collar, view.animals["Bella"].battery_mv) == ("7", 3100)

    memory = (gateway.state_dir / "live").readlink()
    assert not memory.is_relative_to(gateway.state_dir)
    gateway.stop()
    assert not memory.exists()
    assert not page.live.view().is_current(time.time())
    assert page.live.view().animals["Daisy"].battery_mv == 3100
    gateway.start()
    again = page.when(lambda view: view.running)
    assert (again.animals["Daisy"].battery_mv, again.alerts[0].animal) == (3100, "Daisy")
    assert again.animals["Daisy"].last_heard == daisy.last_heard


def test_each_answer_to_an_alert_can_be_undone(gateway):
    page = Page(gateway)
    (alert,) = page.live.view().needing_a_look()
    said = {"animal": "Daisy", "event": "acknowledged", "alert": alert.episode}

    def standing(view):
        return [(each.acknowledged, each.verdict) for each in view.alerts]

    seen, right, wrong = page.add(**said), page.add(**said, value="true"), page.add(**said, value="false")
    assert (standing(page.acted_on()), page.acted_on().needing_a_look()) == ([(True, False)], [])
    assert standing(page.undo(wrong)) == [(True, True)]
    gateway.stop()  # so that the verdict is in the history
    gateway.start()
    assert standing(page.undo(right)) == [(True, None)]
    assert page.undo(seen).needing_a_look() == [alert]

    snoozed = page.add(snooze("Daisy", None, time.time(), round(time.time()) + 3600))
    view = page.acted_on()
    assert view.alerts[0].snoozed_until == view.animals["Daisy"].snoozed_until > time.time()
    assert page.undo(snoozed).needing_a_look() == [alert]

    paused = page.add(animal="Daisy", event="paused")
    assert page.acted_on().animals["Daisy"].rules["device"].why == "she is paused"
    assert page.undo(paused).animals["Daisy"].rules["device"].status == "active"
    gateway.stop()
    with read_history(load_config(gateway.config)) as history:
        assert history.episodes("Daisy")[0].verdict is None


def seen_by_page(folder, pipeline, messages, now):
    keeper = LiveViewKeeper(folder, lambda now: None, list)
    keeper.use(pipeline)
    keeper.observe(messages)
    keeper.close(now)
    return LiveReader(folder)


def test_a_herd_of_totals_has_its_main_behavior_its_usual_and_its_roll_call(tmp_path):
    pipeline, herd = totals.gateway(), totals.herd_totals(days=7)
    herd.columns["grazing_min"][herd.who == 0] = 12
    herd.columns["ruminating_min"][herd.who == 0] = 2
    herd = herd.take(~totals.during(herd, [2], 160, 24))
    now = totals.START + 7 * totals.DAY
    live = seen_by_page(tmp_path, pipeline, totals.feed(pipeline, herd, totals.HOUR), now)
    view = live.view()
    assert (view.animals["1"].behavior, view.animals["1"].mostly_over_s) == ("grazing", 900)
    assert (view.animals["2"].behavior, view.roll_call.unheard) == (None, ["2"])
    assert view.animals["2"].no_behavior_reason == "her collar is not heard"
    usual = live.usual("1")["tag"]
    assert usual.own["ruminating_min"] == [8] * 24
    assert sum(usual.group["ruminating_min"]) == pytest.approx(24 * 19, rel=0.05)
    assert "temperature" not in usual.own
    assert live.usual("nobody") == {}


@pytest.mark.parametrize(("stopped_s", "step_s", "heard"), [(120, 0, 8), (90_000, 0, 0), (90_000, 89_990, 0)])
def test_a_restart_does_not_count_as_hearing_the_herd(tmp_path, stopped_s, step_s, heard):
    before, now = totals.gateway(), totals.START + totals.DAY
    seen_by_page(tmp_path, before, totals.feed(before, totals.herd_totals(days=1), totals.HOUR), now)
    after = totals.gateway(before.snapshot(everything=True))
    after.resume(stopped_s - step_s)
    keeper = LiveViewKeeper(tmp_path, lambda now: None, list)
    keeper.use(after)
    after.clock_stepped(step_s)
    keeper.observe(after.feed([], now + stopped_s))
    keeper.close(now + stopped_s)
    view = LiveReader(tmp_path).view()
    assert (view.roll_call.heard, view.roll_call.expected, view.all_clear) == (heard, 8, bool(heard))


def test_a_state_is_shown_and_invented_numbers_are_bounded(tmp_path):
    pipeline, now = totals.gateway(), totals.START + 120
    noise = [readings("status", [now], str(number), battery_mv=4000) for number in range(200)]
    messages = pipeline.feed([shaking(totals.START, 120), *noise], now)
    view = seen_by_page(tmp_path, pipeline, messages, now).view()
    state = totals.said(messages, "state")[-1]
    daisy = view.animals["daisy"]
    assert (daisy.behavior, daisy.no_behavior_reason) == (state["behavior"], state["reason"])
    assert len(view.animals) == 1 + MAX_STRANGERS


def test_a_newly_fitted_cow_is_where_her_collar_was_until_she_has_a_fix(tmp_path):
    def seen(after_s, *batch):
        (folder := tmp_path / str(after_s)).mkdir()
        view = seen_by_page(folder, pipeline, pipeline.feed(batch, now + after_s), now + after_s).view()
        (cow,) = view.animals.values()
        return cow.name, cow.latitude, cow.battery_mv, cow.last_heard - now, view.roll_call

    pipeline, now = totals.gateway(), totals.START
    seen(0, readings("fix", [now], "1", lat=47, lon=8), readings("status", [now], "1", battery_mv=3900))
    pipeline.use_records([Record(time=now + 10, event="collar", animal="Rösli", value="1")])
    assert seen(20) == ("Rösli", 47, 3900, 0, RollCall(1, []))
    assert seen(7200) == ("Rösli", 47, 3900, 0, RollCall(1, ["Rösli"]))
    status = readings("status", [now + 7300], "1", battery_mv=3800)
    assert seen(7300, status) == ("Rösli", 47, 3800, 7300, RollCall(1, []))
    assert seen(7400, readings("fix", [now + 7400], "1", lat=47.001, lon=8))[1] == 47.001


def test_a_damaged_view_counts_as_none_and_a_killed_run_leaves_nothing_behind(tmp_path):
    LiveWriter(tmp_path).write_view(LiveView(time=1))
    left, live = (tmp_path / "live").readlink(), LiveReader(tmp_path)
    assert live.view() is live.view()
    writer = LiveWriter(tmp_path)
    writer.write_view(LiveView(time=2))
    writer.close()
    assert (live.view().time, left.exists()) == (2, False)
    os.truncate(tmp_path / "live" / "view.msgpack", 20)
    assert live.view() == LiveView()
