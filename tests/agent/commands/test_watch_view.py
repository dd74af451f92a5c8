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
    assert capture.get().splitlines()[4].split()[:4] == ["[red]Zoë�[2J", "resting", "100%", "learning"]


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


def test_the_demo_shows_states_the_index_and_an_alert():
    wanted = {"  grazing ", "  ruminating ", "activity index 0.", "Daisy  alert raised: geofence"}
    with subprocess.Popen([*HERDGATE, "demo", "--seconds", "300"], stdout=subprocess.PIPE, text=True) as demo:
        for line in demo.stdout:
            wanted = {text for text in wanted if text not in line}
            if not wanted:
                break
        demo.terminate()
    assert not wanted
