"""The files in deploy/mosquitto, on real brokers, with only their paths, ports and password changed."""

import json
import re
import shutil
import subprocess
from itertools import groupby
from pathlib import Path

import pytest

from herdgate.plugins.lorawan.servers import SERVERS
from herdgate.simulation import Simulator
from support.broker import Broker, Subscriber, free_port, wait_for
from support.collar import low_battery
from support.command import herdgate, payloads
from support.gateway import Gateway
from support.pushing import always

FILES = Path(__file__).parents[2] / "deploy" / "mosquitto"
DOCS = Path(__file__).parents[2] / "docs"


class Farm:
    def __init__(self, folder, client_certificates=False):
        self.folder, self.certs, self.port = folder, folder / "certs", free_port()
        self.certs.mkdir()
        for names in ("broker", "localhost", "127.0.0.1"), ("barn",):
            subprocess.run(
                [FILES / "certificates.sh", *names], cwd=self.certs, check=True, capture_output=True
            )
        passwords = folder / "herdgate.passwords"
        passwords.touch(0o600)
        for user in "gateway", "pusher", "manager", "viewer", "lorawan":
            subprocess.run(["mosquitto_passwd", "-b", passwords, user, f"{user}-secret"], check=True)
            (folder / user).write_text(f"{user}-secret\n")
        (folder / "herdgate.acl").write_text((FILES / "herdgate.acl").read_text())
        secure = self.text("secure.conf").replace("listener 1883 127.0.0.1", "")  # `Broker` has its own
        secure = secure.replace("listener 8883", f"listener {self.port} 127.0.0.1")
        if client_certificates:
            secure = secure.replace("# cafile", "cafile").replace("# require", "require")
        self.broker = Broker(folder / "broker", secure + self.text("queues.conf"))

    def text(self, name):
        return (FILES / name).read_text().replace("/etc/mosquitto", str(self.folder))

    def bridged_broker(self):
        bridge = self.text("bridge.conf").replace("broker.example:8883", f"localhost:{self.port}")
        bridge = bridge.replace("change-me", "gateway-secret") + "restart_timeout 1\n"
        return Broker(self.folder / "local", f"allow_anonymous true\n{self.text('queues.conf')}{bridge}")

    def config(self, user, more=""):
        path = self.folder / f"{user}.toml"
        path.write_text(
            f'farm = "hill"\nstate_dir = "."\n[mqtt]\nurl = "mqtts://localhost:{self.port}"\n'
            f'username = "{user}"\npassword_file = "{user}"\nca_file = "certs/ca.crt"\n{more}'
        )
        return path

    def client(self, program, user, *arguments):
        login = ["-u", user, "-P", f"{user}-secret"] if user else []
        place = [
            "-h",
            "localhost",
            "-p",
            str(self.port),
            "--cafile",
            self.certs / "ca.crt",
            "-V",
            "5",
            "-q",
            "1",
        ]
        done = subprocess.run([program, *place, *login, *arguments], capture_output=True, text=True)
        return done.stdout + done.stderr

    def first(self, user, topic):
        return self.client("mosquitto_sub", user, "-t", topic, "-C", "1", "-W", "60")


@pytest.fixture
def farm(tmp_path):
    farm = Farm(tmp_path)
    with farm.broker:
        yield farm


def test_each_user_may_write_only_its_own_topics(farm):
    writers = {
        "herdgate/hill/animal/1/state": {"gateway"},
        "herdgate/hill/gateway/shed/animal/1/activity": {"gateway"},
        "herdgate/hill/animal/1/command": {"manager"},
        "application/1/device/2/event/up": {"lorawan"},
        "eu868/gateway/1/event/up": {"lorawan"},
        "herdgate/hill/push/all/order": {"pusher"},
        "homeassistant/device/cow/config": {"gateway", "manager"},
    }
    users = None, "gateway", "pusher", "manager", "viewer", "lorawan"
    for topic, allowed in writers.items():
        answers = {user: farm.client("mosquitto_pub", user, "-t", topic, "-m", "{}") for user in users}
        assert {user for user in users if "not authori" not in answers[user].lower()} == allowed, answers


def test_a_gateway_may_write_every_topic_of_an_animals_but_her_commands(farm):
    table = (DOCS / "topics.md").read_text().split("| Under `animal/<animal>/`")[1].split("\n\n")[0]
    leaves = set(re.findall(r"\[`(\w+)`\]", table))
    assert {"state", "alert", "command"} < leaves
    for leaf in leaves - {"command"}:
        topic = f"herdgate/hill/animal/1/{leaf}"
        assert not farm.client("mosquitto_pub", "gateway", "-t", topic, "-m", "{}"), leaf


@pytest.mark.parametrize("topic", ["application/1/device/2/event/up", "v3/cows@ttn/devices/2/up"])
def test_a_gateway_gets_uplinks(farm, topic):
    farm.client("mosquitto_pub", "lorawan", "-t", topic, "-r", "-m", "an uplink")
    assert {"an uplink\n"} == {
        farm.first("gateway", server.topic) for server in SERVERS.values() if server.topic[:2] == topic[:2]
    }


def test_the_example_of_120_cows_works_on_the_shipped_broker(farm, tmp_path):
    section = (DOCS / "collars.md").read_text().split("### 120 cows")[1].split("\n## ")[0]
    feeder_text, hub_text = re.findall(r"```toml\n(.*?)```", section, re.DOTALL)
    feeder, hub = Gateway(tmp_path, farm.broker, name="field"), Gateway(tmp_path, farm.broker, name="hub")
    feeder.config.write_text(
        'state_dir = "state"\n'
        + feeder_text.replace("barn.local:8883", f"localhost:{farm.port}").replace(
            "/dev/serial/by-id/*", str(feeder.terminal.path)
        )
    )
    hub.config.write_text(
        hub_text.replace("/var/lib/herdgate-hub", "state").replace(
            "[mqtt]", f'[mqtt]\nurl = "{farm.broker.url}"'
        )
    )
    hub.config.write_text(hub.config.read_text() + "[hub]\nwait_s = 0\n")
    for each in feeder, hub:
        shutil.copy(farm.folder / "gateway", each.folder / "mqtt-password")
    shutil.copy(farm.certs / "ca.crt", feeder.folder)
    (hub.folder / "herd.csv").write_text("animal,collar\ndaisy,1\n")
    ring = [[9, 46], [10, 46], [10, 47], [9, 47], [9, 46]]
    paddock = {"type": "Feature", "properties": {}, "geometry": {"type": "Polygon", "coordinates": [ring]}}
    (hub.folder / "paddocks.geojson").write_text(
        json.dumps({"type": "FeatureCollection", "features": [paddock]})
    )
    with hub, feeder:
        assert "online" in farm.first("viewer", "herdgate/hill/gateway/hub/status")
        feeder.write(Simulator(1, rate_hz=10, axes=3).frames(1000))
        assert '"coverage"' in farm.first("viewer", "herdgate/hill/animal/daisy/activity")
        assert '"animals"' in farm.first("viewer", "herdgate/hill/gateway/hub/list/breed")
    assert "refused" not in hub.log + feeder.log


def test_a_push_that_the_access_list_forbids_says_so(farm):
    herdgate("keygen", "--out", farm.folder / "farm")
    done = herdgate(
        "rollback", "--key", farm.folder / "farm.key", "--config", farm.config("viewer"), status=1
    )
    assert "let this user write to herdgate/+/push/#" in done.stderr
    assert "FAIL  broker" in herdgate("doctor", "--config", farm.config("viewer"), status=1).stdout


def test_client_certificates_can_be_required(tmp_path):
    farm = Farm(tmp_path, client_certificates=True)
    with farm.broker:
        assert "FAIL  broker" in herdgate("doctor", "--config", farm.config("gateway"), status=1).stdout
        config = farm.config("gateway", 'cert_file = "certs/barn.crt"\nkey_file = "certs/barn.key"')
        assert "ok    broker" in herdgate("doctor", "--config", config, status=1).stdout  # it has no port


def test_states_pushes_and_commands_cross_the_bridge(farm, tmp_path):
    herdgate("keygen", "--out", tmp_path / "farm")
    bundle = always("walking", padding=200_000)
    (tmp_path / "new.bundle").write_bytes(bundle.data)
    settings = f'home_assistant = true\n[models]\ntrusted_keys = ["{tmp_path}/farm.pub"]'
    with (
        farm.bridged_broker() as local,
        Subscriber(local) as seen,
        Gateway(tmp_path, local, settings=settings) as gateway,
    ):
        assert "online" in farm.first("viewer", "herdgate/hill/gateway/barn/status")
        herdgate(
            "push", tmp_path / "new.bundle", "--key", tmp_path / "farm.key", "--config", farm.config("pusher")
        )
        gateway.write(Simulator(1).frames(11))
        assert bundle.id in farm.first("viewer", "herdgate/hill/animal/1/state")
        assert "components" in farm.first("manager", "homeassistant/device/+/config")
        farm.client("mosquitto_pub", "manager", "-t", "herdgate/hill/animal/1/command", "-m", "pause")
        wait_for(lambda: any(each["paused"] for each in payloads(seen.messages, "alerts")))
        assert len(payloads(seen.messages, "command")) == 1


def test_the_farms_broker_says_when_a_bridged_gateway_has_lost_its_power(farm, tmp_path):
    def bridge_says(word):
        wait_for(lambda: farm.first("viewer", "herdgate/hill/gateway/barn/bridge").strip() == word)

    with farm.bridged_broker() as local, Gateway(tmp_path, local, "home_assistant = true") as gateway:
        bridge_says("1")
        wait_for(lambda: "gateway/barn/bridge" in farm.first("manager", "homeassistant/device/+/config"))
        local.kill()
        gateway.kill()
        bridge_says("0")
        local.start()
        gateway.start()
        bridge_says("1")

        # While the link is down, those in the barn still have their gateway.
        with Subscriber(local) as in_barn:
            farm.broker.stop()
            wait_for(lambda: payloads(in_barn.messages, "bridge")[-2:] == [0, 1])
        farm.broker.start()
        gateway.write(Simulator(1).frames(11))
        assert "behavior" in farm.first("viewer", "herdgate/hill/animal/1/state")
        bridge_says("1")


def test_the_bridge_does_not_bring_a_retained_command_back(farm, tmp_path):
    def command(text, *options):
        farm.client("mosquitto_pub", "manager", "-t", "herdgate/hill/animal/1/command", "-m", text, *options)

    def pauses():
        return [each["paused"] for each in payloads(seen.messages, "alerts")]

    with farm.bridged_broker() as local, Subscriber(local) as seen, Gateway(tmp_path, local) as gateway:
        gateway.write(low_battery(1))
        wait_for(pauses)
        gateway.wait_until_connected()
        command("pause", "-r")
        wait_for(lambda: pauses()[-1])
        command("resume")
        wait_for(lambda: not pauses()[-1])
        farm.broker.stop()
        farm.broker.start()
        wait_for(lambda: len(payloads(seen.messages, "command")) >= 3)
        gateway.settle()
        seen.catch_up()
        assert [paused for paused, _ in groupby(pauses())] == [False, True, False]
