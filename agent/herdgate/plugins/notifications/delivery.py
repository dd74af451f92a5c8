"""One try at one target, in the background, and the receipts that keep a message from going twice.

What waits is saved with the gateway's state, but that is written only now and then. So the sender itself
writes a *receipt*, with the ids of what it has sent, the moment that the server has the message. It holds the
target's lock until then, even if the service is reloaded or killed meanwhile. Each try takes that lock, and
leaves out whatever has a receipt.

If the disk fails, messages go without a lock or a receipt.
"""

import fcntl
import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from herdgate.config import NotifySettings
from herdgate.plugins.notifications.sender import Answer, Text
from herdgate.plugins.notifications.sending import send

EARLIER_IDS_KEPT = 1000  # twice what can wait

log = logging.getLogger(__name__)


class Receipts(Struct):
    """A target's file of what it has been sent."""

    version: int = 1
    ids: list[str] = []  # oldest first


class Delivery:
    """It begins when it is made. With no ids, it only checks the URL."""

    def __init__(
        self, settings: NotifySettings, receipt_path: Path, ids: list[str], write: Callable[[set[str]], Text]
    ) -> None:
        """`write` makes the message for those of the ids that have no receipt. It runs in another thread."""
        self.ids = ids
        self.answer: Answer | None = None  # once it is over
        self._settings, self._receipt_path, self._write = settings, receipt_path, write
        self._cancelled = False
        try:
            threading.Thread(target=self._run, daemon=True).start()
        except RuntimeError:
            self.answer = Answer(error="the system has no room for another thread")

    def cancel(self) -> None:
        """A message that is already on its way goes on, and leaves its receipt."""
        self._cancelled = True

    def _run(self) -> None:
        try:
            self.answer = self._deliver() if self.ids else send(self._settings, None)
        except Exception:  # or the target would wait for this answer for ever
            log.exception("Could not make a notification")
            self.answer = Answer(error="the message could not be made")

    def _deliver(self) -> Answer:
        with _locked(self._receipt_path.with_suffix(".lock")) as held_fds:
            if self._cancelled:
                return Answer()
            earlier = self._receipts()
            if not (unsent := set(self.ids) - set(earlier)):
                return Answer(sent=True)
            receipt = msgspec.json.encode(Receipts(ids=earlier[-EARLIER_IDS_KEPT:] + sorted(unsent)))
            text = self._write(unsent)
            return send(
                self._settings, text, receipt_path=self._receipt_path, receipt=receipt, held_fds=held_fds
            )

    def _receipts(self) -> list[str]:
        try:
            return msgspec.json.decode(self._receipt_path.read_bytes(), type=Receipts).ids
        except (OSError, msgspec.DecodeError):
            return []


@contextmanager
def _locked(path: Path) -> Iterator[list[int]]:
    """Waits for the lock. Gives the descriptor that holds it, or none if the disk fails."""
    with ExitStack() as stack:
        held_fds = []
        with suppress(OSError):
            path.parent.mkdir(exist_ok=True)
            file = stack.enter_context(path.open("ab"))
            fcntl.flock(file, fcntl.LOCK_EX)
            held_fds.append(file.fileno())
        yield held_fds
