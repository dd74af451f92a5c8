"""A real mosquitto on a free loopback port, and a subscriber to it."""

import getpass
import json
import os
import shutil
import signal
import socket
import subprocess
import threading
import time
from collections import deque
from contextlib import suppress

import paho.mqtt.client as mqtt

PORTS_KEPT = 20  # more than any test uses
MARKERS = "markers"

_reservations = deque()


def wait_for(condition, timeout_s=120):
    """The condition's first true result. One that looks up what has not come yet is not true yet."""
    deadline = time.monotonic() + timeout_s
    while True:
        try:
            result = condition()
        except LookupError as error:
            result = error
        else:
            if result:
                return result
        assert time.monotonic() < deadline, f"timed out with {result!r}"
        time.sleep(0.02)


def free_port():
    """A port that refuses connections until a server listens on it, and again after that has stopped.

    A socket stays bound to it, so that the kernel gives it to no other worker and to no outgoing connection.
    """
    reservation = socket.socket()
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reservation.bind(("127.0.0.1", 0))
    _reservations.append(reservation)
    if len(_reservations) > PORTS_KEPT:
        _reservations.popleft().close()
    return reservation.getsockname()[1]


class Broker:
    def __init__(self, folder, settings="allow_anonymous true"):
        folder.mkdir(parents=True, exist_ok=True)
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self._config = folder / "mosquitto.conf"
        self._config.write_text(
            f"user {getpass.getuser()}\npersistence true\npersistence_location {folder}/\n"
            f"max_queued_messages 0\nlog_dest file {folder}/log\nlistener {self.port} 127.0.0.1\n{settings}\n"
        )

    def start(self):
        program = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
        assert program, "please run: sudo apt-get install mosquitto"
        self.process = subprocess.Popen([program, "-c", self._config])
        wait_for(self._serving)
        return self

    def stop(self, *_):
        self.process.terminate()
        self.process.wait()

    def save(self):
        """What it does by itself from time to time. A kill takes it back to here."""
        database = self._config.with_name("mosquitto.db")
        database.unlink(missing_ok=True)
        self.process.send_signal(signal.SIGUSR1)
        wait_for(database.exists)

    def kill(self):
        self.process.kill()
        self.process.wait()

    __enter__, __exit__ = start, stop

    def _serving(self):
        """It listens before it is ready for signals. Once it has seen a client off, it is."""
        assert self.process.poll() is None, "mosquitto has not started"
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", self.port)):
                return False
            with suppress(ConnectionResetError):
                probe.shutdown(socket.SHUT_WR)
                probe.recv(1)
            return True


class Subscriber:
    """Collects messages in the form that `replay` prints. Its session outlasts a stop of the broker.

    When it leaves, it has all that the broker had taken by then.
    """

    def __init__(self, broker, topic="herdgate/#", *more_topics):
        name, ready = os.urandom(8).hex(), threading.Event()
        self.messages, self._broker = [], broker
        self._marker_topic, self._markers = f"{MARKERS}/{name}", set()
        self.client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, name, clean_session=False)
        filters = [(each, 1) for each in (topic, *more_topics, self._marker_topic)]
        self.client.on_connect = lambda client, *_: client.subscribe(filters)
        self.client.message_callback_add(f"{MARKERS}/#", lambda *call: self._markers.add(call[2].payload))
        self.client.on_subscribe = lambda *_: ready.set()
        self.client.on_message = lambda _client, _data, message: self.messages.append(_plain(message))
        self.client.reconnect_delay_set(1, 1)
        self.client.connect("127.0.0.1", broker.port)
        self.client.loop_start()
        assert ready.wait(30)

    def __enter__(self):
        return self

    def __exit__(self, kind, *_):
        try:
            if not kind and self._broker.process.poll() is None:
                self.catch_up()
        finally:
            self.client.disconnect()
            self.client.loop_stop()

    def catch_up(self):
        """Wait until it is connected, and has all that the broker has taken so far."""
        marker = os.urandom(8)

        def is_back():
            # It is sent until then, since a broker that has just lost its memory has no subscription for it.
            if self.client.is_connected():
                self.client.publish(self._marker_topic, marker, qos=1)
            return marker in self._markers

        wait_for(is_back)


def _plain(message):
    try:
        payload = json.loads(message.payload)
    except ValueError:
        payload = message.payload
    return {"topic": message.topic, "payload": payload, "retained": message.retain}


def retained_by(broker):
    """All that it retains under `herdgate/`, by topic."""
    with Subscriber(broker) as late:
        late.catch_up()
    return {each["topic"]: each["payload"] for each in late.messages if each["retained"]}
