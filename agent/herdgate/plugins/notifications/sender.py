"""Sends one message through Apprise, in a process of its own.

Apprise takes 45 MB, and a server can keep it waiting, so the service never loads it. This process takes a
`Request` on standard input, where no other user can see the URL, and prints an `Answer`.

Apprise's log and its errors may hold any part of a URL. They are only searched here, and every error that
leaves this process is in our own words.
"""

import io
import logging
import re
import signal
import sys
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from herdgate_bridge.atomic_write import write_atomically

MAX_TIME_S = 90
CONNECT_S, ANSWER_S = 10, 30  # with Apprise's 4 s, a slow link would deliver a message and report a failure
GRACE_S = 5  # to finish, when the service is stopped
TYPES = {"critical": "failure", "warning": "warning", "info": "info"}
BAD_URL = "Apprise cannot use its URL; it should look like ntfys://ntfy.sh/TOPIC"
NO_ANSWER = "the server did not answer in time"
ERRORS = {
    "CERTIFICATE_VERIFY_FAILED": "the server's certificate is not trusted",
    "SSLError|SSL:": "no TLS connection could be made",
    "NameResolutionError|Name or service not known|name resolution": "the server's name cannot be looked up",
    "Connection refused": "the server refused the connection",
    "unreachable|No route to host": "the server cannot be reached",
    "timed out": NO_ANSWER,
    "Authentication|Username and Password": "the server refused the login",
}


class Text(Struct, frozen=True):
    """One message for a phone."""

    title: str
    bodies: list[str]  # longest first; the first that the service has room for is sent
    severity: str = "info"


class Request(Struct):
    """What to send, and where."""

    url: str
    text: Text | None = None  # without it, the URL is only checked
    receipt_path: str | None = None
    receipt: bytes = b""  # written there as soon as the server has the message


class Answer(Struct):
    """What came of it. A message that reached only some of a URL's recipients is sent, and has an error."""

    sent: bool = False
    error: str | None = None
    service: str | None = None  # such as "ntfy"


def _deliver(request: Request) -> Answer:
    import apprise

    log = io.StringIO()
    logging.basicConfig(stream=log, level=logging.DEBUG, format="%(name)s %(levelname)s %(message)s")
    if "\n" in request.url:
        return Answer(error="it has several lines; give each URL a [[notify]] of its own")
    # Without these, a message would bear Apprise's name, and make the phone fetch its logo.
    asset = apprise.AppriseAsset(
        app_id="herdgate", app_desc="herdgate", image_url_mask="", image_url_logo="", async_mode=False
    )
    service: Any = apprise.Apprise.instantiate(request.url, asset=asset)
    if service is None:
        return Answer(error=BAD_URL)
    name, text = str(service.service_name), request.text
    if text is None:
        return Answer(service=name)
    service.socket_connect_timeout = max(service.socket_connect_timeout, CONNECT_S)
    service.socket_read_timeout = max(service.socket_read_timeout, ANSWER_S)
    reached = _note_recipients(service)
    room = service.body_maxlen - len(text.title)
    body = next((each for each in text.bodies if len(each) <= room), text.bodies[-1])
    # Told that it is text, Apprise escapes it for a service that takes HTML or Markdown.
    if apprise.Apprise(service, asset=asset).notify(
        body, text.title, TYPES[text.severity], body_format="text"
    ):
        return Answer(sent=True, service=name)
    error = _error_in(log.getvalue())
    if reached:  # to try again would repeat it to them, for as long as another's address is wrong
        return Answer(sent=True, error=f"only some of its recipients were reached: {error}", service=name)
    return Answer(error=error, service=name)


def _note_recipients(service: Any) -> list[object]:
    """A list that gains each recipient whom the service reaches."""
    reached: list[object] = []
    mark_delivered = service.mark_delivered

    def note(key: object, per_message: bool = False) -> None:
        mark_delivered(key, per_message)
        if not per_message:
            reached.append(key)

    service.mark_delivered = note
    return reached


def _error_in(log: str) -> str:
    if status := re.search(r"^apprise WARNING .*error=([1-5]\d\d)\b", log, re.MULTILINE):
        return f"the server answered with HTTP status {status[1]}"
    exceptions = "\n".join(re.findall(r"^apprise DEBUG \w+ Exception.*", log, re.MULTILINE))
    known = (error for pattern, error in ERRORS.items() if re.search(pattern, exceptions))
    return next(known, "the server did not take the message")


def main() -> None:
    # The alarm ends this process even if the service has been killed and cannot.
    signal.alarm(MAX_TIME_S)
    signal.signal(signal.SIGTERM, lambda *_: signal.alarm(GRACE_S))
    with suppress(OSError):  # if the machine runs out of memory, the kernel is to pick this process
        Path("/proc/self/oom_score_adj").write_text("1000")
    request = msgspec.msgpack.decode(sys.stdin.buffer.read(), type=Request)
    try:
        with redirect_stdout(sys.stderr):
            answer = _deliver(request)
    except Exception as error:
        answer = Answer(error=f"Apprise failed with {type(error).__name__}")
    if answer.sent and request.receipt_path:
        with suppress(OSError):
            write_atomically(Path(request.receipt_path), request.receipt)
    sys.stdout.buffer.write(msgspec.msgpack.encode(answer))


if __name__ == "__main__":
    main()
