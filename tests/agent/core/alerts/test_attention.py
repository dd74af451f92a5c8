"""`attention` says that nobody needs a look only when that is known."""

import pytest

from herdgate.alert_kinds import BAD_FILE, STORAGE
from herdgate.core.herd.records import Record
from herdgate.core.live import RollCall
from herdgate.messages import Command
from support.pasture import HOME, ROAD, Herd, farm, field, play
from support.totals import HOUR, START, said


def standing(pipeline):
    (attention,) = said(pipeline.standing_messages(), "attention")
    return attention["count"], [each["fault"] for each in attention["notices"]], attention["all_clear"]


def test_a_cow_in_the_book_who_was_never_heard_stands_until_she_is_or_has_left(tmp_path):
    pipeline, reports = farm(tmp_path, groups=["milkers"] * 5), Herd(4, 1).hush([4], 0, 5).reports()
    notices = said(play(pipeline, reports, (0, 4), live=True), "attention")[-1]["notices"]
    assert [each["reason"] for each in notices] == ["in the book, but never heard: 4, 5"]
    pipeline.use_records([Record(time=START + 8 * HOUR, event="left", animal="5")])
    play(pipeline, reports, (4, 7), live=True)
    assert standing(pipeline) == (0, ["never_heard"], False)
    play(pipeline, reports, (7, 9), live=True)
    assert standing(pipeline) == (0, [], True)


def test_a_herd_without_a_book_is_all_clear_once_it_is_heard(tmp_path):
    play(pipeline := farm(tmp_path), Herd(4, 0.1).fixes(), live=True)
    assert standing(pipeline) == (0, [], True)


def test_a_quiet_port_stands_through_a_restart(tmp_path):
    play(pipeline := farm(tmp_path), Herd(4, 0.1).reports(), live=True)
    pipeline.feed([], START + 6 * HOUR)
    assert standing(farm(tmp_path, snapshot=pipeline.snapshot())) == (0, ["port_quiet"], False)


@pytest.mark.parametrize("cause", [BAD_FILE, STORAGE])
def test_the_gateways_own_faults_stand_and_their_end_says_nothing_of_a_herd_never_heard(tmp_path, cause):
    pipeline = farm(tmp_path)
    pipeline.gateway_fault(cause, "", "it is broken", START)
    assert standing(pipeline) == (0, [cause.fault], False)
    pipeline.gateway_fault(cause, "", None, START + 60)
    assert standing(pipeline) == (0, [], False)
    assert said(play(pipeline, Herd(4, 0.1).fixes(), live=True), "attention")[-1]["all_clear"]


def test_a_groups_alert_stands(tmp_path):
    play(pipeline := farm(tmp_path, field(HOME)), Herd(6, 0.2).go(None, 2, 99, ROAD).fixes())
    assert standing(pipeline) == (0, ["group_outside"], False)


def test_a_silent_collar_that_is_acknowledged_is_still_unheard(tmp_path):
    play(pipeline := farm(tmp_path), Herd(4, 0.25).hush([2], 1, 99).reports(), live=True)
    assert standing(pipeline) == (1, [], False)
    pipeline.obey("2", Command("acknowledge"), START + 5.8 * HOUR)
    assert standing(pipeline) == (0, ["unheard"], False)
    pipeline.obey("2", Command("pause"), START + 5.9 * HOUR)
    assert standing(pipeline) == (0, [], True)


def test_a_record_that_names_no_drawn_paddock_stands(tmp_path):
    pipeline = farm(tmp_path, field(HOME, name="Home"), groups=["milkers"] * 4)
    pipeline.use_records([Record(time=START, event="paddock", group="milkers", value="Hoem")])
    play(pipeline, Herd(4, 0.1).fixes(), live=True)
    assert standing(pipeline) == (0, ["undrawn_paddock"], False)


@pytest.mark.parametrize("is_clean", [True, False])
def test_after_a_long_stop_nothing_is_clear_until_each_is_heard_again(tmp_path, is_clean):
    pipeline, herd = farm(tmp_path), Herd(4, 1).hush([4], 10, 10.6)
    play(pipeline, herd.fixes(), (0, 3), live=True)
    assert standing(pipeline) == (0, [], True)
    for down_s, now_h in (7 * HOUR, 9.75), (0.2 * HOUR, 9.95):  # a second, short stop hides nothing
        pipeline = farm(tmp_path, snapshot=pipeline.snapshot(everything=is_clean))
        pipeline.resume(down_s)
        pipeline.feed([], START + now_h * HOUR)
        assert standing(pipeline) == (0, ["unheard"], False)
        assert pipeline.roll_call(START + now_h * HOUR).heard == 0
    messages = play(pipeline, herd.fixes(), (10, 10.4), live=True)
    assert [each["reason"] for each in said(messages, "attention")[-1]["notices"]] == ["not heard: 4"]
    messages += play(pipeline, herd.fixes(), (10.4, 11.1), live=True)
    assert (standing(pipeline), said(messages, "alert")) == ((0, [], True), [])


def test_a_short_stop_leaves_the_all_clear_until_a_collar_is_overdue(tmp_path):
    play(pipeline := farm(tmp_path), Herd(4, 1).fixes(), (0, 3.1), live=True)
    pipeline = farm(tmp_path, snapshot=pipeline.snapshot(everything=True))
    pipeline.resume(0.5 * HOUR)
    pipeline.feed([], START + 3.5 * HOUR)
    assert standing(pipeline) == (0, [], True)
    pipeline.feed([], START + 4 * HOUR)
    assert standing(pipeline) == (0, ["unheard"], False)


def test_nothing_is_clear_while_nobody_is_watched(tmp_path):
    play(pipeline := farm(tmp_path), Herd(1, 0.1).fixes(), live=True)
    (attention,) = said(pipeline.obey("1", Command("pause"), START + 2.5 * HOUR), "attention")
    assert not attention["all_clear"]


@pytest.mark.parametrize(("in_book", "expected", "unheard"), [(4, 4, []), (1, 6, ["6"]), (0, 6, ["6"])])
def test_spare_collars_are_not_on_the_roll_of_a_named_herd(tmp_path, in_book, expected, unheard):
    pipeline, now = farm(tmp_path, groups=["milkers"] * in_book), START + 5.8 * HOUR
    play(pipeline, Herd(6, 0.25).hush([6], 1, 99).reports(), live=True)
    assert pipeline.roll_call(now) == RollCall(expected, unheard)
    pipeline.obey("6", Command("acknowledge"), now)  # it is still watched, as it may be on a cow after all
    assert standing(pipeline) == (0, ["unheard"] if unheard else [], not unheard)


def test_a_silence_is_told_by_when_she_was_last_heard(tmp_path):
    messages = play(farm(tmp_path), Herd(4, 0.25).hush([2], 1, 99).reports(), live=True)
    (listed,) = said(messages, "attention")[-1]["animals"]
    assert listed["reason"] == "nothing heard from her collar since 1 Jun 00:45"
