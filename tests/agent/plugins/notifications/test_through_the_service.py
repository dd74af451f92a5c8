"""The real service, `doctor` and `replay`, with real servers."""

import json
import os
from pathlib import Path

from support.broker import Subscriber, free_port, wait_for
from support.collar import low_battery
from support.command import herdgate, payloads, replay
from support.gateway import Gateway
from support.phone import SECRET, Phone
from support.schemas import validate


def targets(**urls):
    return "".join(f'[[notify]]\nname = "{name}"\nurl = "{url}"\n' for name, url in urls.items())


def test_an_alert_outlasts_an_outage_a_reload_and_a_kill_and_goes_once(tmp_path, broker):
    with (
        Phone() as well,
        Phone(503) as failing,
        Gateway(tmp_path, broker, targets(failing=failing.url, well=well.url)) as gateway,
    ):
        gateway.write(low_battery(1))
        well.wait(1)
        wait_for(lambda: "Cannot notify failing: the server answered with HTTP status 503" in gateway.log)
        gateway.kill()
        gateway.start()
        gateway.reload()
        failing.status = 200
        failing.wait(1)
        gateway.kill()
        gateway.start()
        gateway.write(low_battery(2))
        well.wait(2)
        failing.wait(2)
        assert well.titles == failing.titles == ["1: battery low", "2: battery low"]
        assert "charset_normalizer" not in Path(f"/proc/{gateway.process.pid}/maps").read_text()
    assert SECRET not in gateway.log
    assert not any(SECRET.encode() in each.read_bytes() for each in gateway.state_dir.rglob("*.*"))


def test_a_server_that_hangs_holds_up_nothing_and_gets_its_message_once(tmp_path, broker):
    with (
        Phone() as well,
        Phone() as slow,
        Subscriber(broker) as subscriber,
        Gateway(tmp_path, broker, targets(slow=slow.url, well=well.url)) as gateway,
    ):
        slow.answering.clear()
        gateway.write(low_battery(1))
        slow.wait(1)
        gateway.reload()
        gateway.stop()
        gateway.start()
        gateway.write(low_battery(2))
        well.wait(2)
        wait_for(lambda: any(each.get("animal") == "2" for each in payloads(subscriber.messages, "alert")))
        slow.answering.set()
        slow.wait(2)
        assert well.titles == slow.titles == ["1: battery low", "2: battery low"]


def test_doctor_sends_a_test_only_when_asked_and_tells_how_the_service_is_doing(tmp_path, broker):
    with Phone() as phone, Subscriber(broker) as subscriber:
        (tmp_path / "phone").write_text(f"\ufeff{phone.url}\r\n")
        settings = targets(away=f"json://127.0.0.1:{free_port()}/{SECRET}", typo=f"jsno://{SECRET}")
        settings += f'[[notify]]\ncredential = "phone"\n[[notify]]\nurl_file = "json://{SECRET}"\n'
        credentials = {"CREDENTIALS_DIRECTORY": str(tmp_path)}
        with Gateway(tmp_path, broker, settings, env=credentials) as gateway:
            gateway.write(low_battery(1))
            wait_for(lambda: phone.messages and "Cannot notify away" in gateway.log)
            doctor = ("doctor", "--config", gateway.config, "--seconds", 0.1)
            checked = herdgate(*doctor, status=1).stdout
            assert phone.titles == ["1: battery low"]
            tested = herdgate(*doctor, "--send-test", status=1, env=os.environ | credentials).stdout
    assert phone.titles[1:] == ["A test from herdgate"]
    assert "away, with 1 alert(s) waiting in the service: the server refused the connection" in checked
    assert "FAIL  notify: typo: Apprise cannot use its URL" in checked
    assert "warn  notify: target 3 was not tried" in checked
    assert "target 4: its `url_file` cannot be read: No such file" in checked
    assert "ok    notify: target 3: a test has been sent through JSON" in tested
    healths = [each for each in subscriber.messages if each["topic"].endswith("/health")]
    validate(healths)
    assert SECRET not in checked + tested + gateway.log + json.dumps(healths)


def test_replay_sends_nothing(tmp_path):
    with Phone() as phone:
        (tmp_path / "farm.toml").write_text(targets(phone=phone.url))
        (tmp_path / "herd.frames").write_bytes(low_battery(1))
        assert payloads(replay(tmp_path / "herd.frames", "--config", tmp_path / "farm.toml"), "alert")
    assert phone.tries == 0
