from zoneinfo import ZoneInfo

import pytest
from msgspec import to_builtins
from rich.console import Console

from herdgate.commands.watch_view import WatchView
from support import totals
from support.broker import Subscriber
from support.collar import T0, shaking, through
from support.command import herdgate


def test_names_are_shown_as_text():
    board, console = WatchView("Farm"), Console(width=120)
    for message in through(shaking(T0, 900, size_g=0, animal="[red]Zoë\x1b[2J")):
        board.take(message.leaf, to_builtins(message.payload))
    with console.capture() as capture:
        console.print(board.render(40))
    name, behavior, confidence, status = capture.get().splitlines()[4].split()[:4]
    assert (name, behavior, confidence[-1], status) == ("[red]Zoë�[2J", "resting", "%", "learning")


def test_watch_shows_what_the_broker_retains_and_ignores_junk(tmp_path, broker):
    config = tmp_path / "gateway.toml"
    config.write_text(f'timezone = "Pacific/Auckland"\nmqtt.url = "{broker.url}"')
    state = '{"animal": "daisy", "time": "2026-06-01T00:00:05Z", "behavior": "grazing", "confidence": 0.9}'
    with Subscriber(broker) as other:
        for animal, payload in {"a": "junk", "b": "[]", "daisy": state}.items():
            other.client.publish(f"herdgate/farm/animal/{animal}/state", payload, 1, True).wait_for_publish()
    assert (
        herdgate("watch", "--config", config, "--seconds", 3).stdout
        == "2026-06-01 12:00:05  daisy  grazing 90%\n"
    )


def test_a_gateway_is_offline_while_its_bridge_is_down(tmp_path, broker):
    config = tmp_path / "gateway.toml"
    config.write_text(f'gateway = "top barn"\nstate_dir = "state"\nmqtt.url = "{broker.url}"')
    status = '{"gateway": "top barn", "time": "2026-06-01T00:00:05Z", "status": "online"}'
    with Subscriber(broker) as other:
        for leaf, payload in {"status": status, "bridge": "0"}.items():
            other.client.publish(
                f"herdgate/farm/gateway/top%20barn/{leaf}", payload, 1, True
            ).wait_for_publish()
    watched = herdgate("watch", "--config", config, "--seconds", 2).stdout
    assert watched.endswith("gateway top barn  offline (its bridge is down)\n")
    assert "service: it is offline: its bridge" in herdgate("doctor", "--config", config, status=1).stdout


def test_the_table_names_an_offline_gateway_until_its_bridge_is_back():
    view, console = WatchView("Farm"), Console(width=120)
    view.take("status", {"gateway": "barn", "time": "2026-06-01T00:00:05Z", "status": "online"})
    for is_down in True, False:
        assert view.take_bridge("barn", is_down, T0)[0].plain.endswith("is down)" if is_down else "online")
        with console.capture() as capture:
            console.print(view.render(40))
        assert ("gateway barn is offline" in capture.get()) == is_down


@pytest.fixture(scope="module")
def week():
    """Cow 3 is in heat at its end."""
    return totals.feed(totals.gateway(), totals.heat(totals.herd_totals(days=7), [3]))


def watched(messages, *filters, **options):
    """The lines, and the table."""
    view, console = WatchView("Farm", ZoneInfo("Europe/Zurich"), filters, **options), Console(width=160)
    lines = [line.plain for each in messages for line in view.take(each.leaf, to_builtins(each.payload))]
    with console.capture() as capture:
        console.print(view.render(40))
    return lines, capture.get()


def test_an_alert_is_told_once_with_its_reason_also_to_one_who_comes_late(week):
    lines, table = watched(week, only_alerts=True)
    assert sum("alert " in line for line in lines) == 1
    assert "  3  alert raised: heat: activity " in lines[0]
    assert "Farm  2026-06-08 02:00 CEST" in table
    assert [row.split()[0] for row in table.splitlines() if " mostly " in row or " unknown " in row] == ["3"]
    assert "2.5 times her usual" in table.splitlines()[4]
    (line,), _ = watched([each for each in week if each.leaf == "alerts" and each.animal == "3"][-1:])
    assert "  3  alert open: heat: " in line


def test_a_filter_takes_a_name_or_a_kind_and_says_when_nobody_passes(week):
    lines, _ = watched(week, "HEAT", "5")
    assert {line.split()[2] for line in lines} == {"3", "5"}
    lines, table = watched(week, "Bella")
    assert (lines, "None of the 8 animals passes" in table) == ([], True)


def test_what_cannot_be_drawn_is_refused_at_once():
    view = WatchView("Farm")
    with pytest.raises(ValueError, match="format"):
        view.take("position", {"animal": "1", "time": totals.at(0), "latitude": "north", "longitude": 7})
    Console().print(view.render(40))
