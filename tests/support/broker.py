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

import paho.mqtt.client as mqtt


def wait_for(condition, timeout_s=60):
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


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
        wait_for(self._listening)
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

    def _listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class Subscriber:
    """Collects messages in the form that `replay` prints. Its session outlasts a stop of the broker."""

    def __init__(self, broker, topic="herdgate/#"):
        self.messages = []
        ready = threading.Event()
        self.client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, os.urandom(8).hex(), clean_session=False)
        self.client.on_connect = lambda client, *_: client.subscribe(topic, qos=1)
        self.client.on_subscribe = lambda *_: ready.set()
        self.client.on_message = lambda _client, _data, message: self.messages.append(_plain(message))
        self.client.reconnect_delay_set(1, 1)
        self.client.connect("127.0.0.1", broker.port)
        self.client.loop_start()
        assert ready.wait(30)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.disconnect()
        self.client.loop_stop()


def _plain(message):
    try:
        payload = json.loads(message.payload)
    except ValueError:
        payload = message.payload
    return {"topic": message.topic, "payload": payload, "retained": message.retain}


def retained_by(broker):
    """All that it retains under `herdgate/`, by topic."""
    with Subscriber(broker) as late:
        late.client.publish("herdgate/marker", qos=1)  # it comes after them
        wait_for(lambda: any(each["topic"] == "herdgate/marker" for each in late.messages))
    return {each["topic"]: each["payload"] for each in late.messages if each["retained"]}
