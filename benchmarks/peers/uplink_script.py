"""ChirpStack's uplinks by paho, json and sqlite3: each is decoded and stored, and nothing is published.

Usage: uplink_script.py PORT COUNT DATABASE. With a count of 0 it only leaves a session at the broker.
"""

import base64
import json
import sqlite3
import struct
import sys
from datetime import datetime

import paho.mqtt.client as mqtt

PAYLOAD = struct.Struct("<BBHBH5BBH3s3sBBB")


def main(port, count, database):
    connection, rows, left = sqlite3.connect(database), [], int(count)
    connection.execute(f"CREATE TABLE IF NOT EXISTS uplinks ({', '.join(f'c{n}' for n in range(19))})")

    def received(client, _data, message):
        nonlocal left
        uplink = json.loads(message.payload)
        sent = datetime.fromisoformat(uplink["time"]).timestamp()
        rows.append((uplink["deviceInfo"]["devEui"], sent, *PAYLOAD.unpack(base64.b64decode(uplink["data"]))))
        left -= 1
        if len(rows) == 1000 or not left:
            with connection:
                connection.executemany(f"INSERT INTO uplinks VALUES ({', '.join('?' * 19)})", rows)
            rows.clear()
        if not left:
            client.disconnect()

    client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, "script", clean_session=False)
    client.on_message = received
    client.on_subscribe = lambda *_: left or client.disconnect()
    client.connect("127.0.0.1", int(port))
    client.subscribe("application/+/device/+/event/up", qos=1)
    client.loop_forever()


if __name__ == "__main__":
    main(*sys.argv[1:])
