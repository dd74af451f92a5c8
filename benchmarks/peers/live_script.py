"""The careful script, live: pyserial bulk reads from several ports, and paho at QoS 1 on its own thread.

Like the agent, it lets bytes gather between reads. Usage: live_script.py BUNDLE BROKER_PORT SERIAL_PORT...
"""

import json
import select
import sys
import time

from agent_script import Script
from paho.mqtt.client import CallbackAPIVersion, Client, MQTTv5
from serial import Serial

bundle, broker_port, *paths = sys.argv[1:]
client = Client(CallbackAPIVersion.VERSION2, protocol=MQTTv5)
client.max_inflight_messages_set(100)
client.connect("127.0.0.1", int(broker_port))
client.loop_start()
script = Script(bundle, lambda topic, payload: client.publish(topic, json.dumps(payload), qos=1, retain=True))
ports = [Serial(path, 115200, timeout=0) for path in paths]
client.publish("herdgate/farm/gateway/script/status", "{}", qos=1, retain=True)
while True:
    most = 0
    for port in select.select(ports, [], [])[0]:
        script.feed(data := port.read(1 << 16), port.name)
        most = max(most, len(data))
    if most < 1024:
        time.sleep(0.01)
