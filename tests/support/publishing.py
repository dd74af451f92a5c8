"""A publisher with its outbox, and no service around them."""

import time
from contextlib import contextmanager

from herdgate.config import Config, MqttSettings
from herdgate.messages import Topics
from herdgate.mqtt.connection import Address
from herdgate.mqtt.publisher import Publisher
from herdgate.store.store import Store
from support.broker import wait_for

TOPICS = Topics("hill", "barn")


@contextmanager
def publishing(folder, url, subscriptions=(), **settings):
    with Store(Config(state_dir=folder / "state")) as store:
        address = Address(MqttSettings(url, **settings), "barn", subscriptions, ())
        publisher = Publisher(address, TOPICS, store.outbox, time.time)
        yield publisher, store.outbox
        publisher.close()


def work(publisher, condition):
    return wait_for(lambda: publisher.work(time.monotonic() + 0.05) or condition())
