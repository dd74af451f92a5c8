from zoneinfo import ZoneInfo

from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from herdgate.alert_kinds import CAUSES, KINDS, SEVERITIES, WORDS
from herdgate.plugins.notifications.waiting_alert import WaitingAlert
from herdgate.plugins.notifications.wording import BODY_BYTES, Wording

WORDING = Wording("hill", "barn", ZoneInfo("UTC"))


def alert(animal, cause, severity="warning", reason="rumination 41% below her usual for 9 h; herd normal"):
    kind, fault = CAUSES[cause].kind, CAUSES[cause].fault
    waiting = WaitingAlert(
        id="", episode="", animal=animal, kind=kind, fault=fault, severity=severity, time=0, reason=reason
    )
    return replace(waiting, breeding_window=(7 * 3600, 24 * 3600)) if kind == "heat" else waiting


def test_every_kind_has_words():
    assert KINDS.keys() <= WORDS.keys()


def test_an_alert_links_to_her_page_if_the_farm_has_one():
    hers = alert("Bella 7/B", "health")
    (body,) = Wording("hill", "barn", ZoneInfo("UTC"), "https://barn.local:8443").alerts([hers]).bodies
    assert body.endswith("\nHer page: https://barn.local:8443/animals/Bella%207%2FB")
    assert "page" not in WORDING.alerts([hers]).bodies[0]


def test_a_burst_names_everyone_at_either_length():
    cows = [alert(f"cow{number}.", cause) for number, cause in enumerate(["health", "heat"] * 15)]
    for body in WORDING.alerts(cows).bodies:
        assert all(cow.animal in body for cow in cows)
        assert WORDS["heat"].advice in body


def test_a_heat_in_calf_is_told_as_a_possible_abortion_in_full_and_by_name():
    in_calf = replace(alert("Daisy", "heat"), breeding_window=None)
    text = WORDING.alerts([in_calf])
    assert text.title == "Daisy: possible abortion"
    assert text.bodies[0].endswith("Do not inseminate her. Have the vet check whether she is still in calf.")
    for body in WORDING.alerts([*(alert(f"cow{number}", "heat") for number in range(9)), in_calf]).bodies:
        assert "Also possible abortion: Daisy. Do not inseminate her." in body


@given(
    st.lists(
        st.builds(alert, st.text(), st.sampled_from(list(CAUSES)), st.sampled_from(SEVERITIES), st.text()),
        min_size=2,
        max_size=60,
    )
)
def test_any_alerts_fit_a_message_with_a_title_of_one_line(alerts):
    text = WORDING.alerts(alerts)
    assert text.title.isprintable()
    assert all(len(body.encode()) <= size for body, size in zip(text.bodies, BODY_BYTES, strict=True))
