"""A real HTTP server, in the place of a messaging service."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.broker import wait_for

SECRET = "s3cr3t-t0ken"


class Phone:
    """It answers with `status`, once `answering` is set. `messages` has those that it took."""

    def __init__(self, status=200):
        self.status, self.messages, self.tries = status, [], 0
        self.refused_topics = set()
        self.answering = threading.Event()
        self.answering.set()
        phone = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                status = 403 if message.get("topic") in phone.refused_topics else phone.status
                if status == 200:
                    phone.messages.append(message)
                phone.tries += 1
                phone.answering.wait()
                with suppress(OSError):
                    self.send_response(status)
                    self.end_headers()
                    # Some services repeat the secret in their errors.
                    self.wfile.write(json.dumps({"error": f"no such token: {SECRET}"}).encode())

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.address = f"127.0.0.1:{self._server.server_port}"
        self.url = f"json://me:{SECRET}@{self.address}/{SECRET}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.answering.set()
        self._server.shutdown()
        self._server.server_close()

    @property
    def titles(self):
        return [message["title"] for message in self.messages]

    def wait(self, count):
        wait_for(lambda: len(self.messages) >= count)
