"""A broker with a quota: a real mosquitto behind a relay that turns some messages away."""

import socket
import threading
from contextlib import suppress

PUBLISH, PUBACK, QUOTA_EXCEEDED = 3, 4, 0x97
TAKE, QUOTA, SILENCE = "take", "quota", "silence"


class Throttle:
    """`rule` is given each published topic and payload, and says what to do with that message."""

    def __init__(self, broker, rule):
        self._broker, self._rule, self._server = broker, rule, socket.create_server(("127.0.0.1", 0))
        self.url = f"mqtt://127.0.0.1:{self._server.getsockname()[1]}"
        self.turned_away = 0
        self._downward = threading.Lock()
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with self._server, suppress(OSError):
            while near := self._server.accept()[0]:
                far = socket.create_connection(("127.0.0.1", self._broker.port))
                threading.Thread(target=self._up, args=(near, far), daemon=True).start()
                threading.Thread(target=self._down, args=(near, far), daemon=True).start()

    def _up(self, near, far):
        with near, suppress(OSError):
            for header, body in _packets(near):
                end = 2 + int.from_bytes(body[:2])
                is_publish = header[0] >> 4 == PUBLISH
                action = self._rule(body[2:end].decode(), body[end + 2 :]) if is_publish else TAKE
                self.turned_away += action != TAKE
                if action == TAKE:
                    far.sendall(header + body)
                elif action == QUOTA:
                    with self._downward:
                        near.sendall(bytes([PUBACK << 4, 3, *body[end : end + 2], QUOTA_EXCEEDED]))
            far.shutdown(socket.SHUT_RDWR)

    def _down(self, near, far):
        with far, suppress(OSError):
            for header, body in _packets(far):
                with self._downward:
                    near.sendall(header + body)


def _packets(sock):
    with sock.makefile("rb") as stream:
        while len(header := stream.read(2)) == 2:
            while header[-1] & 128:
                header += stream.read(1)
            length = sum((byte & 127) << 7 * place for place, byte in enumerate(header[1:]))
            yield header, stream.read(length)
