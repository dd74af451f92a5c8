"""A seeded run of faults against real processes, and what it may cost compared with an undisturbed run."""

import json
import random
import socket
import threading
import time
from contextlib import suppress
from datetime import datetime

import msgspec

from herdgate.files.config_file import load_config
from herdgate.files.load import load_pipeline
from herdgate.service.loop import TURN_S
from herdgate.simulation import Event, Simulator
from herdgate.store.store import Store
from support.broker import Broker, Subscriber, retained_by, wait_for
from support.command import payloads
from support.gateway import Gateway

STEP_S = 300  # of data for each fault
PROMISE_TURNS = int(5 / TURN_S) - 2  # 5 s, counted in turns for a loaded machine; two have passed
RESUME_S = 120  # after a kill, windows, smoothing and the rhythm of messages start afresh


class Wire:
    """The network between a gateway and its broker."""

    def __init__(self, broker):
        self._broker, self._server = broker, socket.create_server(("127.0.0.1", 0))
        self.url = f"mqtt://127.0.0.1:{self._server.getsockname()[1]}"
        self.up = True  # if not, what is sent vanishes and new connections are refused
        self.cut_after = None  # bytes from the gateway
        self._sockets = []
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.shutdown(socket.SHUT_RDWR)
        self.cut()

    def cut(self):
        while self._sockets:
            with suppress(OSError, IndexError):
                self._sockets.pop().shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with self._server, suppress(OSError):
            while near := self._server.accept()[0]:
                far = socket.socket()
                if not self.up or far.connect_ex(("127.0.0.1", self._broker.port)):
                    near.close()
                    far.close()
                    continue
                self._sockets += near, far
                for ends in (near, far, True), (far, near, False):
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, sink, outward):
        with source, suppress(OSError):
            while data := source.recv(4096):
                if outward and self.cut_after is not None:
                    data, self.cut_after = data[: self.cut_after], max(self.cut_after - len(data), 0)
                if self.up:
                    sink.sendall(data)
                if outward and self.cut_after == 0:
                    self.cut_after = None
                    break
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)


class Farm:
    """Each fault is a method that lets one step of data through while it strikes."""

    def __init__(self, gateway, wire, broker, subscriber, simulator, dice):
        self.gateway, self.wire, self.broker, self.subscriber = gateway, wire, broker, subscriber
        self.simulator, self.dice = simulator, dice
        self.kills = []  # from and until when, in the data's time, a kill may cost messages

    def nothing(self):
        self.gateway.write(self.simulator.frames(STEP_S))
        self.gateway.settle()

    def broker_stopped(self):
        self.broker.stop()
        self.nothing()
        self.broker.start()

    def broker_killed(self):
        # What a broker has acknowledged and then loses is beyond any client, so let it deliver that first.
        self.wire.up = False
        self.subscriber.catch_up()
        self.nothing()
        self.broker.kill()
        self.wire.cut()
        self.broker.start()
        self.subscriber.catch_up()
        self.wire.up = True

    def cut_mid_packet(self):
        self.wire.cut_after = self.dice.randrange(100, 5000)
        self.nothing()
        wait_for(lambda: self.wire.cut_after is None)

    def unplugged(self):
        data = self.simulator.frames(STEP_S)
        self.gateway.write(data[: self.dice.randrange(1, 30)])
        self.gateway.drain()
        self.gateway.unplug()
        self.gateway.plug()
        self.gateway.write(data)
        self.gateway.settle()

    def agent_stopped(self):
        data = self.simulator.frames(STEP_S)
        torn = self.dice.randrange(len(data))
        self.gateway.write(data[:torn])
        self.gateway.stop()
        self.gateway.start()
        self.gateway.write(data[torn:])
        self.gateway.settle()

    def agent_killed(self):
        """With the broker away, so that all that it made in this step is in its hands."""
        self.wire.up = False
        self.nothing()
        self.gateway.settle(PROMISE_TURNS)
        self.kills.append((self.simulator.time, self.simulator.time + RESUME_S))
        self.gateway.kill()
        self.wire.cut()
        self.wire.up = True
        self.gateway.start()

    def agent_killed_at_work(self):
        self.gateway.settle(PROMISE_TURNS)
        self.kills.append((self.simulator.time, self.simulator.time + STEP_S + RESUME_S))
        self.gateway.write(self.simulator.frames(STEP_S))
        time.sleep(3 * self.dice.random() ** 2)
        self.gateway.kill()
        self.gateway.start()

    def power_cut(self):
        """Both die at once, and the broker comes back as it was a step earlier."""
        self.broker.save()
        self.gateway.wait_until_connected()  # or it might hand over its backlog just as the power goes
        self.nothing()
        self.gateway.settle(PROMISE_TURNS)
        self.subscriber.catch_up()
        self.kills.append((self.simulator.time, self.simulator.time + RESUME_S))
        self.gateway.kill()
        self.broker.kill()
        self.broker.start()
        self.subscriber.catch_up()
        self.gateway.start()


FAULTS = [
    Farm.broker_stopped,
    Farm.broker_killed,
    Farm.cut_mid_packet,
    Farm.unplugged,
    Farm.agent_stopped,
    Farm.agent_killed,
    Farm.agent_killed_at_work,
    Farm.power_cut,
]


def endure(folder, faults, seed, cows):
    """The animals' messages by id, in the order in which each first came; and the kills."""
    events = [Event.parse("battery:1@0.1")]
    simulator = Simulator(cows, seed=seed, rate_hz=10, axes=3, fix_period_s=10, events=events)
    with (
        Broker(folder / "broker") as broker,
        Subscriber(broker) as subscriber,
        Wire(broker) as wire,
        Gateway(folder, wire) as gateway,
    ):
        farm = Farm(gateway, wire, broker, subscriber, simulator, random.Random(seed))
        if Farm.nothing in faults:
            gateway.write(simulator.frames(STEP_S * (len(faults) - 1)))
            faults = [Farm.nothing]
        for fault in faults:
            fault(farm)
        gateway.write(simulator.frames(STEP_S))
        gateway.settle()
        end = simulator.time - 60
        wait_for(lambda: any(_time(each["payload"]) > end for each in _animals(subscriber)[-cows * 4 :]))
        if Farm.power_cut in faults:
            # With no data after it, only what the agent puts back can make the broker right.
            gateway.stop()
            gateway.start().wait_until_connected()
            subscriber.catch_up()
            gateway.kill()
            broker.kill()
            broker.start()
            gateway.start().wait_until_connected()
            gateway.settle(PROMISE_TURNS)
        gateway.stop()
        subscriber.catch_up()
        assert_retained_is_the_state(broker, gateway, subscriber)
    messages = {}
    for message in _animals(subscriber):
        messages.setdefault(message["payload"]["id"], message)
    return messages, farm.kills


def assert_retained_is_the_state(broker, gateway, subscriber):
    """Every retained topic, against what the stopped agent has saved."""
    config = load_config(gateway.config)
    with Store(config) as store:
        pipeline = load_pipeline(config, snapshot=store.load())
    messages = pipeline.standing_messages() + pipeline.latest_messages()
    saved = {each.topic: json.loads(msgspec.json.encode(each.payload)) for each in messages}
    retained, root = retained_by(broker), pipeline.topics.gateway_root
    assert {topic: retained.pop(topic, None) for topic in saved} == saved
    assert retained.pop(f"{root}/status")["status"] == "offline"
    assert (
        retained.pop(f"{root}/model")["model"]
        == retained.pop(f"{root}/health")["model"]
        == pipeline.bundle.id
    )
    listed = retained.pop(f"{root}/recent_alerts")["alerts"]
    raised = {each["id"] for each in payloads(subscriber.messages, "alert") if each["status"] == "raised"}
    assert {each["id"] for each in listed} == raised != set()
    # What she was doing is not saved. It is renewed by her next minute of data, and the lists at each start.
    assert all(topic.endswith("/state") or "/list/" in topic for topic in retained), retained.keys()


def fault_run(folder, seed, rounds, cows=4):
    """Asserts the promise. Returns the count of ids in the undisturbed run, and of those that kills cost."""
    faults = FAULTS * rounds
    random.Random(seed).shuffle(faults)
    calm, _ = endure(folder / "calm", [Farm.nothing] * len(faults), seed, cows)
    stormy, kills = endure(folder / "stormy", faults, seed, cows)

    def excused(message):
        leaf, moment = message["topic"].split("/")[-1], _time(message["payload"])
        return leaf not in ("alert", "activity") and any(a <= moment <= b for a, b in kills)

    differing = sorted(calm.keys() ^ stormy.keys())
    unexcused = [(name, name in calm) for name in differing if not excused(calm.get(name) or stormy[name])]
    assert not unexcused, ([fault.__name__ for fault in faults], unexcused)
    latest = {}
    for name, message in stormy.items():
        topic, moment = message["topic"], _time(message["payload"])
        assert moment >= latest.get(topic, 0), f"{name} came out of order"
        latest[topic] = moment
        if topic.endswith("/activity"):
            lost_s = 900 * (calm[name]["payload"]["coverage"] - message["payload"]["coverage"])
            assert lost_s <= sum(b - a - RESUME_S + 60 for a, b in kills if a < moment + 960 and b > moment)
    return len(calm), len(calm.keys() - stormy.keys())


def _animals(subscriber):
    """Less `alerts`, which is timed by arrival."""
    return [
        each
        for each in subscriber.messages
        if "/animal/" in each["topic"] and each["topic"][-7:] != "/alerts"
    ]


def _time(payload):
    return datetime.fromisoformat(payload["time"]).timestamp()
