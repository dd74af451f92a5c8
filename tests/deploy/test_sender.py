"""`keygen`, `push` and `rollback`, against real gateways and a real broker."""

import subprocess

import pytest

from herdgate.files.bundle_file import load_bundle
from herdgate.plugins.model_updates.orders import Order
from herdgate.simulation import Simulator
from herdgate_deploy.fleet import Fleet, Report
from herdgate_deploy.fleet import Gateway as Known
from support.broker import Subscriber, wait_for
from support.command import herdgate, payloads
from support.gateway import Gateway
from support.pushing import always
from support.schemas import validate

LARGE = always("walking", padding=3_000_000)


@pytest.fixture
def farm(tmp_path):
    herdgate("keygen", "--out", tmp_path / "farm")
    (tmp_path / "large.bundle").write_bytes(LARGE.data)
    return tmp_path


def trusting(farm, broker, name):
    (farm / name).mkdir()
    return Gateway(farm / name, broker, name=name, settings=f'[models]\ntrusted_keys = ["{farm}/farm.pub"]')


def newest(seen, gateway, leaf):
    return (payloads(seen.messages, f"{gateway}/{leaf}") or [{}])[-1]


def test_keygen_keeps_the_key_private_and_never_overwrites_it(farm):
    key = farm / "farm.key"
    assert key.stat().st_mode & 0o777 == 0o600
    public = subprocess.run(["openssl", "pkey", "-pubout", "-in", key], capture_output=True, check=True)
    assert public.stdout == (farm / "farm.pub").read_bytes()
    before = key.read_bytes()
    assert "farm.key: it exists" in herdgate("keygen", "--out", farm / "farm", status=2).stderr
    assert key.read_bytes() == before


def test_a_farm_is_pushed_to_and_rolled_back(farm, broker):
    default = load_bundle().id
    with (
        Subscriber(broker) as seen,
        trusting(farm, broker, "barn") as barn,
        trusting(farm, broker, "shed 2") as shed,
    ):
        signed = "--key", farm / "farm.key", "--config", barn.config
        wait_for(lambda: newest(seen, "barn", "model") and newest(seen, "shed%202", "model"))
        shed.stop()
        done = herdgate("push", farm / "large.bundle", *signed, status=1)
        assert done.stdout.splitlines() == [
            f"barn: running {LARGE.id}",
            "shed 2: offline; it gets the order when it returns",
        ]
        barn.write(Simulator(1).frames(11))
        assert wait_for(lambda: payloads(seen.messages, "state"))[0]["model"] == LARGE.id
        shed.start()
        wait_for(lambda: newest(seen, "shed%202", "model")["model"] == LARGE.id)

        assert herdgate("rollback", *signed, "--gateway", "shed 2").stdout == f"shed 2: running {default}\n"
        assert newest(seen, "barn", "model")["model"] == LARGE.id
        assert herdgate("push", farm / "large.bundle", *signed).stdout.count(f"running {LARGE.id}") == 2
        assert herdgate("rollback", *signed).stdout.count(f"running {default}") == 2

        herdgate("keygen", "--out", farm / "stranger")
        done = herdgate("push", farm / "large.bundle", "--key", farm / "stranger.key", *signed[2:], status=1)
        assert done.stdout.count("refused: bad signature") == 2
    validate(seen.messages)
    with Subscriber(broker, "herdgate/hill/push/#") as left:
        left.client.publish("herdgate/hill/push/end", "{}", qos=1)
        assert wait_for(lambda: left.messages)[0]["topic"].endswith("/end")


def test_a_push_waits_at_the_broker_for_the_first_gateway(farm, broker):
    config = farm / "laptop.toml"
    config.write_text(f'farm = "hill"\n[mqtt]\nurl = "{broker.url}"')
    signed = "--key", farm / "farm.key", "--config", config
    assert "no gateway" in herdgate("push", farm / "large.bundle", *signed, "--wait", 2, status=1).stderr
    with Subscriber(broker, "herdgate/+/gateway/#") as seen, trusting(farm, broker, "barn"):
        wait_for(lambda: newest(seen, "barn", "model").get("model") == LARGE.id)


def test_mistakes_are_told_in_a_line(farm, broker):
    config, bundle, key = farm / "laptop.toml", farm / "large.bundle", farm / "farm.key"
    config.write_text(f'[mqtt]\nurl = "{broker.url}"')
    broker.stop()
    for arguments, status, words in [
        ((bundle, "--key", farm / "farm.pub"), 2, "give the .key file"),
        ((config, "--key", key), 2, "not a usable model bundle"),
        ((bundle, "--key", key), 1, "that the broker is running"),
    ]:
        [line] = herdgate("push", *arguments, "--config", config, status=status).stderr.splitlines()
        assert words in line


def test_a_rollback_cancels_the_push_that_an_absent_gateway_has_yet_to_get():
    gateways = {"barn": Known(True, Report("new", 7)), "shed": Known(False, Report("old", 3))}
    fleet = Fleet("hill", gateways, {"herdgate/hill/push/all": Order("hill", None, 7, "push", "new")})
    assert [fleet.model_to_leave(name) for name in gateways] == ["new", "new"]
    gateways["shed"].report = Report("old", 3, push_serial=7, push_status="refused")
    assert fleet.model_to_leave("shed") == "old"


def test_the_serial_rises_even_after_a_clock_that_ran_ahead():
    assert Fleet("hill", {"barn": Known(report=Report("a", 10**15))}).next_serial() == 10**15 + 1
