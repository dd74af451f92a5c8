"""A herd of compiled collars, heard through a poor link, a real mosquitto and the real service."""

from typing import NamedTuple

import numpy as np

from herdgate_bridge.wire.frames import TOTALS, encode_frame
from support.broker import Broker, Subscriber, wait_for
from support.command import payloads, replay
from support.devices import START, uplink
from support.firmware import make_library
from support.gateway import Gateway
from support.rak4631 import compile_collar, herd_samples, run_collar
from support.sender import most_in_a_day

HOUR, DAY = 3600, 86400
LOSS = 0.2
TRUE_ALERTS = [("1", "heat", ""), ("2", "health", ""), ("3", "device", "fallen_off")]


class Outcome(NamedTuple):
    arrived: list  # for each cow, the share of her intervals before the last day
    alerts: list  # the animal, kind and fault of each that the service raised
    # The service gets days of uplinks in seconds, so it sees no silence. A replay does, and its
    # alerts for hours out of range are left out here.
    replayed_alerts: list
    air_s: float  # the most of any collar in any 24 hours
    asks: int  # likewise


def outages(cows, days, random):
    """Each cow is out of range for 1 to 6 hours every second day. Once, the network is down for 8."""
    down = (START + 3.3 * DAY, START + 3.3 * DAY + 8 * HOUR)
    for _ in range(cows):
        starts = START + DAY * (np.arange(0, days, 2) + random.uniform(0.1, 2, -(-days // 2)))
        yield [down, *((start, start + HOUR * random.uniform(1, 6)) for start in starts.tolist())]


def herd_run(folder, cows, days, seed=0):
    """Cow 1 comes into heat, 2 falls ill and 3 drops her collar, all in the last three days."""
    last_h = 24 * days
    events = [f"heat:1@{last_h - 44}", f"sick:2@{last_h - 58}", f"drop:3@{last_h - 30}"]
    program, random = compile_collar(make_library(folder / "library"), "-O2"), np.random.default_rng(seed)
    herd = zip(herd_samples(cows, START, days, events, seed), outages(cows, days, random), strict=True)
    sent = {
        cow: run_collar(
            program,
            folder / f"cow{cow}",
            samples,
            START,
            START + days * DAY,
            away,
            loss=LOSS,
            seed=100 * seed + cow,
        )
        for cow, (samples, away) in enumerate(herd, 1)
    }
    heard = sorted((up.time, cow, up) for cow in sent for up in sent[cow] if up.heard and up.payload)
    messages = _through_the_service(folder, heard)
    frames = (encode_frame(TOTALS, cow, int(1000 * time), up.payload) for time, cow, up in heard)
    (capture := folder / "herd.frames").write_bytes(b"".join(frames))
    told = {(each["animal"], each["time"]) for each in payloads(messages, "activity")}
    starts = np.arange(START, START + (days - 1) * DAY, 900).astype("datetime64[s]")
    return Outcome(
        [np.mean([(str(cow), f"{start}Z") in told for start in starts]) for cow in sent],
        _raised(messages),
        [each for each in _raised(replay(capture)) if each[2] not in ("silent", "port_quiet")],
        max(most_in_a_day(packets, lambda each: each.air_s) for packets in sent.values()),
        max(most_in_a_day(packets, lambda each: each.asks and each.heard) for packets in sent.values()),
    )


def _through_the_service(folder, heard):
    with (
        Broker(folder / "broker") as broker,
        Subscriber(broker) as farm,
        Gateway(folder, broker, 'timezone = "UTC"\n[[uplink]]\nformat = "chirpstack"', None) as gateway,
    ):

        def send(time, cow, up):
            farm.client.publish(*uplink("chirpstack", str(cow), time, up.payload, f_cnt=up.counter))

        # Uplinks come at QoS 0, so the first is sent until the gateway is listening.
        wait_for(lambda: send(*heard[0]) or payloads(farm.messages, "device"))
        for first in range(1, len(heard), 100):
            for each in heard[first : first + 100]:
                send(*each)
            gateway.settle(1)
        farm.client.publish(uplink("chirpstack", "last", 0)[0], b"the end")
        wait_for(lambda: "device/last" in gateway.log)
        gateway.settle()
        gateway.stop()
        wait_for(lambda: payloads(farm.messages, "status")[-1]["status"] != "online")
    return farm.messages


def _raised(messages):
    """An illness that gets worse is raised again as critical, but is the same alert."""
    alerts = {(each.get("animal"), each["episode"]): each for each in payloads(messages, "alert")}.values()
    return sorted((each.get("animal", ""), each["kind"], each["fault"] or "") for each in alerts)
