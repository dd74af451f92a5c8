import time
from collections import Counter

from herdgate.config import MqttSettings
from herdgate.mqtt.connection import Address, Connection
from support.broker import Broker, Subscriber, wait_for


def test_a_broker_that_has_let_many_be_owed_is_not_held_up_by_fewer(tmp_path):
    with Broker(tmp_path) as broker, Subscriber(broker, "nothing") as server:
        connection = Connection(Address(MqttSettings(url=broker.url), "gateway", ("up/#",), ()), Counter())
        taken = []

        def take(count):
            def has_all():
                connection.work(time.monotonic() + 0.02)
                taken.extend(message.payload for message in connection.take())
                return len(taken) >= count

            wait_for(has_all)

        def held_up_by(count):
            taken.clear()
            for number in range(count):
                server.client.publish("up/link", str(number), qos=1)
            take(count)
            assert taken == [b"%d" % number for number in range(count)]
            is_held_up = connection.may_be_held_up
            connection.acknowledge()
            return is_held_up

        server.client.publish("up/first", "it shows that the subscription stands", retain=True)
        take(1)
        assert [held_up_by(count) for count in (19, 20, 250, 249, 20, 250)] == [0, 1, 1, 0, 0, 1]
        connection.close()
