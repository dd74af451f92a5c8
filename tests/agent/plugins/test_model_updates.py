import json
import random

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from msgspec import to_builtins

from herdgate.config import Config, ModelSettings
from herdgate.core.behavior.bundle import MAX_BYTES
from herdgate.files.load import load_pipeline
from herdgate.plugins.model_updates.receiver import PushReceiver
from herdgate.simulation import Simulator
from herdgate_bridge.errors import InputError
from herdgate_bridge.wire.frames import FrameDecoder
from herdgate_bridge.wire.source import Source
from herdgate_deploy.keys import generate, load_private_key
from support.disk import files_of_at_most
from support.pushing import always, push_messages, rollback_messages

FIRST, WALKING, LARGE = always("resting"), always("walking"), always("grazing", padding=200_000)
ORDER = "herdgate/hill/push/all/order"


class Barn:
    """A pipeline and its receiver, driven as the service drives them."""

    def __init__(self, folder):
        private, public = generate(folder / "farm")
        (folder / "first.bundle").write_bytes(FIRST.data)
        models = ModelSettings(folder / "first.bundle", (public,))
        self.key, self.folder = load_private_key(private), folder / "state" / "models"
        self.config = Config("hill", "barn", state_dir=folder / "state", models=models)
        self.cows = Simulator(2, rate_hz=10, axes=3, fix_period_s=0)
        self.decoder, self.messages = FrameDecoder(Source("test"), 0), []
        self.start()

    def start(self):
        self.pipeline = load_pipeline(self.config, everything=True)
        self.receiver = PushReceiver(self.config, self.pipeline)
        return self.turn()

    def turn(self, seconds=0):
        batch = self.decoder.feed(self.cows.frames(seconds), self.cows.time) if seconds else []
        self.messages += self.receiver.observe(self.pipeline.feed(batch, self.cows.time), self.cows.time)
        return self.payloads("model")[-1]

    def hear(self, *orders):
        for topic, payload in (pair for order in orders for pair in order.items()):
            self.receiver.receive(topic, payload, self.cows.time)
        return self.turn()

    def push(self, bundle, serial, **fields):
        return self.hear(push_messages(self.key, bundle.data, serial, **fields))

    def payloads(self, leaf):
        return [to_builtins(message.payload) for message in self.messages if message.leaf == leaf]


@pytest.fixture
def barn(tmp_path):
    return Barn(tmp_path)


def test_a_swap_loses_no_window_and_outlasts_a_restart(barn):
    barn.turn(32)
    told = barn.push(WALKING, 1)
    assert (told["model"], told["previous_model"], told["push_status"]) == (WALKING.id, FIRST.id, "running")
    barn.turn(30)
    states = [state for state in barn.payloads("state") if state["animal"] == "1"]
    assert [state["time"][14:19] for state in states] == [
        f"{s // 60:02}:{s % 60:02}" for s in range(5, 61, 5)
    ]
    assert [state["behavior"] for state in states] == ["resting"] * 6 + ["walking"] * 6
    assert barn.start()["model"] == WALKING.id


def test_a_swap_to_other_windows_loses_no_minutes(barn):
    barn.turn(302)
    barn.push(always("resting", window_s=10), 1)
    barn.turn(620)
    assert [each["resting_min"] for each in barn.payloads("activity")] == [15, 15]


@pytest.mark.parametrize("seed", range(4))
def test_chunks_may_come_in_any_order_and_twice(barn, seed):
    parts = [*push_messages(barn.key, LARGE.data, 1).items()] * 2
    random.Random(seed).shuffle(parts)
    for topic, payload in parts:
        told = barn.hear({topic: payload})
    assert (told["model"], told["push_status"], told["previous_model"]) == (LARGE.id, "running", FIRST.id)
    ids = [each["id"] for each in barn.payloads("model")]
    assert len(ids) == len(set(ids))


def altered(messages, topic, **fields):
    return messages | {topic: json.dumps(json.loads(messages[topic]) | fields).encode()}


def moved(messages, old, new):
    return {topic.replace(old, new): payload for topic, payload in messages.items()}


CHUNK = "herdgate/hill/push/all/chunk/1"
BAD_ORDERS = {
    "unsigned": lambda key: push_messages(None, LARGE.data, 9),
    "not a trusted": lambda key: push_messages(Ed25519PrivateKey.generate(), LARGE.data, 9),
    "order was altered": lambda key: altered(push_messages(key, LARGE.data, 8), ORDER, serial=9),
    "not the one that was signed": lambda key: altered(push_messages(key, LARGE.data, 9), CHUNK, data="AAAA"),
    "altered: the bundle": lambda key: push_messages(key, LARGE.data, 9) | {CHUNK: b"\xff"},
    "truncated: only 4 of its 5": lambda key: push_messages(key, LARGE.data, 9) | {CHUNK: b""},
    "oversize": lambda key: push_messages(key, b"", 9, size=MAX_BYTES + 1),
    "not a usable model bundle": lambda key: push_messages(key, LARGE.data[:-30], 9),
    "serial 4 is below 5": lambda key: push_messages(key, LARGE.data, 4),
    "another farm": lambda key: moved(push_messages(key, LARGE.data, 9, farm="dale"), "dale", "hill"),
    "or gateway": lambda key: moved(push_messages(key, LARGE.data, 9, gateway="shed"), "shed", "barn"),
    "unreadable": lambda key: {ORDER: b"[" * 5000},
    "over 64 kB": lambda key: {ORDER: b" " * 70_000},
    "replayed": lambda key: rollback_messages(key, WALKING.id, 4),
}


@pytest.mark.parametrize("reason", BAD_ORDERS)
def test_a_bad_order_is_refused_with_the_reason_and_the_model_carries_on(barn, reason):
    barn.push(WALKING, 5)
    barn.hear(BAD_ORDERS[reason](barn.key))
    told = barn.turn(30)
    assert (told["model"], told["push_status"]) == (WALKING.id, "refused")
    assert reason in told["reason"]
    assert {state["behavior"] for state in barn.payloads("state")} == {"walking"}
    assert barn.push(LARGE, 10)["model"] == LARGE.id


def test_with_no_trusted_key_every_push_is_refused(barn):
    barn.config = Config("hill", "barn", state_dir=barn.config.state_dir)
    barn.start()
    assert "trusts no key" in barn.push(WALKING, 1)["reason"]


def test_a_private_key_is_not_taken_for_a_trusted_one(barn, tmp_path):
    barn.config = Config(state_dir=tmp_path, models=ModelSettings(trusted_keys=(tmp_path / "farm.key",)))
    with pytest.raises(InputError, match=r"farm\.key: not an Ed25519 public key"):
        barn.start()


def test_a_forged_serial_does_not_keep_out_the_true_order(barn):
    barn.hear(push_messages(None, WALKING.data, 10**30))
    assert barn.push(WALKING, 1)["model"] == WALKING.id


def test_a_truncated_push_is_finished_by_its_late_chunk(barn):
    messages = push_messages(barn.key, LARGE.data, 1)
    assert barn.hear(messages | {CHUNK: b""})["push_progress"] == 0.8
    assert barn.turn(30)["push_status"] == "refused"
    assert barn.hear({CHUNK: messages[CHUNK]})["model"] == LARGE.id


def test_retained_orders_that_come_again_change_nothing(barn):
    for_all = push_messages(barn.key, LARGE.data, 1)
    for_one = push_messages(barn.key, WALKING.data, 2, gateway="barn")
    barn.hear(for_one)
    for _ in range(2):
        told = barn.hear(for_all, for_one)
        assert (told["model"], told["push_status"], told["push_serial"]) == (WALKING.id, "running", 2)
        barn.start()


def test_a_replay_is_refused_after_a_restart(barn):
    barn.push(WALKING, 1)
    barn.hear(rollback_messages(barn.key, WALKING.id, 2))
    barn.start()
    told = barn.push(WALKING, 1)
    assert (told["model"], told["push_status"]) == (FIRST.id, "refused")


def test_rollbacks_go_back_one_push_at_a_time(barn):
    barn.push(WALKING, 1)
    barn.push(LARGE, 2)
    barn.push(LARGE, 3)
    assert barn.hear(rollback_messages(barn.key, LARGE.id, 4))["model"] == WALKING.id
    assert barn.hear(rollback_messages(barn.key, WALKING.id, 5))["model"] == FIRST.id
    assert "no earlier model" in barn.hear(rollback_messages(barn.key, FIRST.id, 6))["reason"]
    assert not list(barn.folder.glob("*.bundle"))


def test_a_gateway_that_missed_a_push_does_not_undo_an_older_one(barn):
    barn.push(WALKING, 1)
    assert barn.hear(rollback_messages(barn.key, LARGE.id, 3))["model"] == WALKING.id


def test_the_shelf_is_bounded(barn):
    for serial in range(1, 9):
        barn.push(always(f"class{serial}"), serial)
    assert len(list(barn.folder.glob("*.bundle"))) == 5


def test_a_model_that_breaks_on_real_rows_is_rolled_back_with_no_window_lost(barn):
    barn.push(WALKING, 1)
    broken = push_messages(barn.key, always("grazing", breaks=True).data, 2)
    assert barn.hear(broken)["push_status"] == "running"
    told = barn.turn(21)
    assert (told["model"], told["push_status"], told["previous_model"]) == (
        WALKING.id,
        "rolled_back",
        FIRST.id,
    )
    assert [state["behavior"] for state in barn.payloads("state")] == ["walking"] * 8
    barn.start()
    assert barn.hear(broken)["model"] == WALKING.id


def test_a_model_that_no_collar_can_feed_is_rolled_back(barn):
    barn.turn(20)
    blind = always("grazing", feature="gx_mean")
    barn.push(blind, 1)
    assert barn.turn(500)["model"] == blind.id
    told = barn.turn(120)
    assert (told["model"], told["push_status"]) == (FIRST.id, "rolled_back")
    assert "the model needs" in told["reason"]


def test_a_sound_model_is_kept_through_silence_and_kills(barn):
    barn.turn(20)
    barn.push(WALKING, 1)
    for _ in range(5):
        barn.receiver.close()
        barn.start()
    barn.turn(700)
    assert [barn.start()["model"] for _ in range(5)] == [WALKING.id] * 5


def test_a_model_with_which_the_gateway_keeps_dying_is_rolled_back(barn):
    barn.push(WALKING, 1)
    assert [barn.start()["model"] for _ in range(5)] == [WALKING.id] * 3 + [FIRST.id] * 2


def test_a_bundle_that_kills_its_check_is_not_checked_for_ever(barn, monkeypatch):
    def die(*_):
        raise SystemExit

    monkeypatch.setattr("herdgate.plugins.model_updates.receiver.Bundle", die)
    for _ in range(3):
        with pytest.raises(SystemExit):
            barn.push(WALKING, 1)
        barn.start()
    assert "while checking it" in barn.push(WALKING, 1)["reason"]


def test_a_damaged_bundle_gives_way_to_the_one_before(barn):
    barn.push(WALKING, 1)
    barn.push(LARGE, 2)
    max(barn.folder.glob("*.bundle"), key=lambda path: path.stat().st_size).write_bytes(b"worn card")
    told = barn.start()
    assert (told["model"], told["push_status"], told["serial"]) == (WALKING.id, "rolled_back", 2)


def test_a_damaged_record_is_reported_and_set_aside(barn):
    barn.push(WALKING, 1)
    (barn.folder / "record.json").write_bytes(b"\0\0")
    assert "damaged" in barn.start()["reason"]
    assert barn.push(WALKING, 1)["model"] == WALKING.id
    assert [path.read_bytes() for path in barn.folder.glob("record.damaged-*")] == [b"\0\0"]


def test_a_push_that_the_disk_cannot_hold_is_refused(barn):
    with files_of_at_most(100_000):
        told = barn.push(LARGE, 1)
    assert (told["model"], told["push_status"]) == (FIRST.id, "refused")
    assert [path.name for path in barn.folder.iterdir()] == ["record.json"]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])
@given(where=st.integers(0, 10_000), bit=st.integers(0, 7), in_order=st.booleans())
def test_no_flipped_bit_gets_another_model_in(barn, where, bit, in_order):
    messages = push_messages(barn.key, WALKING.data, barn.turn()["serial"] + 1)
    topic = ORDER if in_order else "herdgate/hill/push/all/chunk/0"
    payload = bytearray(messages[topic])
    payload[where % len(payload)] ^= 1 << bit
    barn.hear(messages | {topic: bytes(payload)})
    assert barn.pipeline.bundle.id in (FIRST.id, WALKING.id)
