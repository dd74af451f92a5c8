import subprocess

from msgspec import to_builtins
from rich.console import Console

from herdgate.commands.watch_view import WatchView
from support.broker import Subscriber
from support.collar import T0, shaking, through
from support.command import HERDGATE, herdgate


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
    config.write_text(f'mqtt.url = "{broker.url}"')
    state = '{"animal": "daisy", "time": "2026-06-01T00:00:05Z", "behavior": "grazing", "confidence": 0.9}'
    with Subscriber(broker) as other:
        for animal, payload in {"a": "junk", "b": "[]", "daisy": state}.items():
            other.client.publish(f"herdgate/farm/animal/{animal}/state", payload, 1, True).wait_for_publish()
    assert (
        herdgate("watch", "--config", config, "--seconds", 3).stdout
        == "2026-06-01 00:00:05  daisy  grazing 90%\n"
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
        assert view.take_bridge("barn", is_down, T0).plain.endswith("is down)" if is_down else "online")
        with console.capture() as capture:
            console.print(view.render(40))
        assert ("gateway barn is offline" in capture.get()) == is_down


def test_the_demo_shows_states_the_index_and_an_alert():
    wanted = {"  grazing ", "  ruminating ", "activity index 0.", "Daisy  alert raised: geofence"}
    with subprocess.Popen([*HERDGATE, "demo", "--seconds", "300"], stdout=subprocess.PIPE, text=True) as demo:
        for line in demo.stdout:
            wanted = {text for text in wanted if text not in line}
            if not wanted:
                break
        demo.terminate()
    assert not wanted
