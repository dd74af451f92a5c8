"""`herdgate run` as a real process, between a pty and mosquitto."""

from herdgate.simulation import Simulator
from support.broker import Subscriber, wait_for
from support.command import payloads, replay
from support.gateway import Gateway


def test_first(tmp_path, broker):
    with Subscriber(broker) as subscriber, Gateway(tmp_path, broker, "[capture]\nenabled = true") as gateway:
        gateway.write(Simulator(3).frames(1000))
        wait_for(lambda: len(payloads(subscriber.messages, "activity")) == 3)
        gateway.reload()
        gateway.stop()
        gateway.start()
        gateway.settle()
    print([m for m in subscriber.messages if "/gateway/" in m["topic"]])
    print(len(subscriber.messages), len(replay(*gateway.state_dir.glob("captures/*"))))
