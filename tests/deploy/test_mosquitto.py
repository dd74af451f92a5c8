"""The files in deploy/mosquitto, on real brokers, with only their paths, ports and password changed."""

import subprocess
from pathlib import Path

import pytest

from herdgate.simulation import Simulator
from support.broker import Broker, Subscriber, free_port, wait_for
from support.command import herdgate, payloads
from support.gateway import Gateway
from support.pushing import always

FILES = Path(__file__).parents[2] / "deploy" / "mosquitto"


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
        for user in "gateway", "pusher", "manager", "viewer":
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
        "herdgate/hill/animal/1/command": {"gateway", "manager"},
        "herdgate/hill/push/all/order": {"pusher"},
        "homeassistant/device/cow/config": {"gateway", "manager"},
    }
    users = None, "gateway", "pusher", "manager", "viewer"
    for topic, allowed in writers.items():
        answers = {user: farm.client("mosquitto_pub", user, "-t", topic, "-m", "{}") for user in users}
        assert {user for user in users if "not authori" not in answers[user].lower()} == allowed, answers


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
    bridge = farm.text("bridge.conf").replace("broker.example:8883", f"localhost:{farm.port}")
    bridge = "allow_anonymous true\n" + bridge.replace("change-me", "gateway-secret")
    herdgate("keygen", "--out", tmp_path / "farm")
    bundle = always("walking", padding=200_000)
    (tmp_path / "new.bundle").write_bytes(bundle.data)
    settings = f'home_assistant = true\n[models]\ntrusted_keys = ["{tmp_path}/farm.pub"]'
    with (
        Broker(tmp_path / "local", bridge) as local,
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
