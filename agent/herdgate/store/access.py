"""access.db: who may open the herd page. Any process may write it.

An invitation is spent once, for the secret of a device. Secrets are random and long, so a plain SHA-256 of
each is all that is kept, and the file lets nobody in. If it is damaged, it is set aside, which signs everyone
out.
"""

import hashlib
import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from herdgate.core.durations import DAY_S
from herdgate.store.migrations.access import MIGRATIONS
from herdgate.store.records import JournaledDatabase, as_owner_of

ROLES = ("viewer", "worker", "manager")  # each may do all that those before it may
INVITATION_S = 2 * DAY_S
MAX_NAME_LENGTH = 60
SECRET_BYTES = 24
TOKEN_LABEL = "API token"
DEVICE_COLUMNS = "number, name, role, label, signed_in_at, seen_at"


class Device(NamedTuple):
    """A browser that is signed in, or a program's token."""

    number: int
    name: str  # the person's
    role: str
    label: str  # what kind of device it is
    signed_in_at: float
    seen_at: float

    def may(self, role: str) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role)


class Invitation(NamedTuple):
    """A link that has not been used yet."""

    number: int
    name: str
    role: str
    expires_at: float


class AccessStore:
    """The devices and invitations of one state directory. A call raises StoreError if it cannot be done."""

    def __init__(self, state_dir: Path) -> None:
        self.path = state_dir / "access.db"

    def invite(self, name: str, role: str, now: float) -> str:
        """Returns the invitation's secret. Raises ValueError for a bad name or role."""
        name, secret = _checked(name, role), secrets.token_urlsafe(SECRET_BYTES)
        with self._transaction() as connection:
            connection.execute("DELETE FROM invitations WHERE expires_at <= ?", [now])
            connection.execute(
                "INSERT INTO invitations VALUES (NULL, ?, ?, ?, ?)",
                [_hash(secret), name, role, now + INVITATION_S],
            )
        return secret

    def invitation(self, secret: str, now: float) -> Invitation | None:
        query = "SELECT number, name, role, expires_at FROM invitations WHERE hash = ? AND expires_at > ?"
        with self._transaction() as connection:
            row = connection.execute(query, [_hash(secret), now]).fetchone()
        return Invitation(*row) if row else None

    def invitations(self, now: float) -> list[Invitation]:
        query = "SELECT number, name, role, expires_at FROM invitations WHERE expires_at > ? ORDER BY number"
        with self._transaction() as connection:
            return [Invitation(*row) for row in connection.execute(query, [now])]

    def cancel(self, number: int) -> None:
        with self._transaction() as connection:
            connection.execute("DELETE FROM invitations WHERE number = ?", [number])

    def accept(self, secret: str, label: str, now: float) -> str | None:
        """Spend an invitation. Returns the new device's secret, or None if the invitation is no good."""
        spend = "DELETE FROM invitations WHERE hash = ? AND expires_at > ? RETURNING name, role"
        with self._transaction() as connection:
            for name, role in connection.execute(spend, [_hash(secret), now]).fetchall():
                return _add_device(connection, name, role, label, now)
        return None

    def issue_token(self, name: str, role: str, now: float) -> str:
        """Raises ValueError for a bad name or role."""
        name = _checked(name, role)
        with self._transaction() as connection:
            return _add_device(connection, name, role, TOKEN_LABEL, now)

    def device(self, secret: str) -> Device | None:
        query = f"SELECT {DEVICE_COLUMNS} FROM devices WHERE hash = ?"
        with self._transaction() as connection:
            row = connection.execute(query, [_hash(secret)]).fetchone()
        return Device(*row) if row else None

    def devices(self) -> list[Device]:
        query = f"SELECT {DEVICE_COLUMNS} FROM devices ORDER BY name COLLATE NOCASE, number"
        with self._transaction() as connection:
            return [Device(*row) for row in connection.execute(query)]

    def note_seen(self, number: int, now: float) -> None:
        with self._transaction() as connection:
            connection.execute("UPDATE devices SET seen_at = ? WHERE number = ?", [now, number])

    def revoke(self, number: int) -> None:
        with self._transaction() as connection:
            connection.execute("DELETE FROM devices WHERE number = ?", [number])

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        """The file is open only during a call, so a backup may be put in its place at any time."""
        with (
            as_owner_of(self.path.parent),
            closing(JournaledDatabase(self.path, MIGRATIONS, shared=True)) as database,
            database.transaction() as connection,
        ):
            yield connection


def _add_device(connection: sqlite3.Connection, name: str, role: str, label: str, now: float) -> str:
    secret = secrets.token_urlsafe(SECRET_BYTES)
    values = [_hash(secret), name, role, label, now, now]
    connection.execute("INSERT INTO devices VALUES (NULL, ?, ?, ?, ?, ?, ?)", values)
    return secret


def _checked(name: str, role: str) -> str:
    name = " ".join(name.split())
    if not (0 < len(name) <= MAX_NAME_LENGTH and name.isprintable()):
        raise ValueError(f"give the person a name, of at most {MAX_NAME_LENGTH} letters")
    if role not in ROLES:
        raise ValueError(f"the role must be one of {', '.join(ROLES)}")
    return name


def _hash(secret: str) -> bytes:
    return hashlib.sha256(secret.encode()).digest()
