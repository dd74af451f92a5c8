import numpy as np
import pytest

from herdgate.service.clock import GatewayClock
from herdgate_bridge.readings import Readings

TRUE = 1_800_000_000
DAY_S = 86400


class Machine:
    """A gateway whose system clock is off by `error_s`."""

    def __init__(self, error_s, synchronized=False):
        self.uptime_s, self.error_s, self.synchronized = 0, error_s, synchronized
        self.clock = GatewayClock(
            lambda: TRUE + self.uptime_s + self.error_s, lambda: self.uptime_s, lambda: self.synchronized
        )

    def live(self, seconds, receivers=(), pace=1):
        """Each receiver's time is off by so much. Returns the clock's steps."""
        steps = []
        for _ in range(seconds):
            self.uptime_s += 1
            steps.append(self.clock.adjust())
            times = TRUE + pace * self.uptime_s + np.array(receivers, float)
            names = list(map(str, range(len(times))))
            self.clock.hear([Readings(np.arange(len(times)), times, kind="fix", collars=names)])
        return [step for step in steps if step]

    @property
    def wrong_by_s(self):
        return self.clock.now() - TRUE - self.uptime_s


@pytest.mark.parametrize("error_s", [-TRUE, -30 * DAY_S, -10, 30 * DAY_S])
def test_without_network_time_it_is_taken_from_gnss(error_s):
    machine = Machine(error_s)
    assert machine.live(30, [0]) == [-error_s]
    assert (machine.wrong_by_s, machine.clock.source) == (0, "gnss")


def test_most_receivers_must_agree():
    assert Machine(-DAY_S).live(30, [0, 400 * DAY_S]) == []
    assert Machine(-DAY_S).live(30, [0, 400 * DAY_S, 0]) == [DAY_S]


@pytest.mark.parametrize(
    ("off_s", "pace"),
    [(-1024 * 7 * DAY_S, 1), (-DAY_S, 50), (-30, 1)],
    ids=["rollover", "backlog", "slow radio"],
)
def test_fixes_that_do_not_tell_the_present_leave_it_alone(off_s, pace):
    assert Machine(0).live(60, [off_s], pace) == []


def test_network_time_outranks_gnss_and_its_coming_is_one_step_at_most():
    assert Machine(0, synchronized=True).live(30, [DAY_S]) == []
    machine = Machine(-DAY_S)
    assert machine.live(30, [0]) == [DAY_S]
    machine.error_s, machine.synchronized = 0, True
    assert machine.live(30, [0]) == []
    assert machine.clock.source == "network"


@pytest.mark.parametrize("synchronized", [False, True])
@pytest.mark.parametrize("jump_s", [-DAY_S, DAY_S])
def test_a_jump_of_the_system_clock_is_reported_as_a_step(synchronized, jump_s):
    machine = Machine(-jump_s, synchronized)
    machine.error_s = 0
    assert machine.live(5) == [jump_s]
    assert machine.wrong_by_s == 0


def test_a_machine_that_boots_in_the_past_goes_on_from_where_it_was():
    machine = Machine(-DAY_S)
    machine.clock.resume(TRUE - 60)
    assert machine.live(5) == []
    assert machine.wrong_by_s == -60
    machine.error_s, machine.synchronized = 0, True
    assert machine.live(5) == [60]


@pytest.mark.parametrize("error_years", [-47, 53])
def test_the_only_receiver_does_not_move_the_clock_to_1980_or_2080(error_years):
    machine = Machine(0)
    assert machine.live(30, [error_years * 365 * DAY_S]) == []
    assert machine.clock.source == "system"


def test_a_receiver_in_2080_does_not_outvote_one_that_is_right():
    machine = Machine(-DAY_S)
    assert machine.live(30, [53 * 365 * DAY_S, 0]) == [pytest.approx(DAY_S)]


def test_a_time_in_2080_that_was_saved_is_not_carried_on_from():
    machine = Machine(0)
    machine.clock.resume(TRUE + 53 * 365 * DAY_S)
    assert machine.clock.now() == TRUE
