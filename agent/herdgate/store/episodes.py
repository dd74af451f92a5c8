"""The history's table of episodes: a row for each alert, from raise to clear, with its verdict."""

import math
import sqlite3
from collections.abc import Sequence

from msgspec import json, structs

from herdgate.core.history import EpisodeRow
from herdgate.store.series import Names

DETAILS = ("kind", "fault", "subject", "severity", "reason", "figures", "onset", "raised")
COLUMNS = ("animal", "episode", *DETAILS, "cleared", "verdict")


def add(
    connection: sqlite3.Connection, episodes: Sequence[EpisodeRow], names: Names, *, are_newer: bool
) -> None:
    """A stored row keeps its clearing and verdict unless they are undone. Only newer rows change the rest."""
    preferred, other = ("excluded", "episodes") if are_newer else ("episodes", "excluded")
    changes = [f"{name} = {preferred}.{name}" for name in DETAILS]
    verdict = f"coalesce({preferred}.verdict, {other}.verdict)"
    changes.append(f"verdict = CASE WHEN NOT :verdict_withdrawn THEN {verdict} END")
    changes.append("cleared = CASE WHEN NOT :reopened THEN coalesce(episodes.cleared, excluded.cleared) END")
    connection.executemany(
        f"INSERT INTO episodes ({', '.join(COLUMNS)}) VALUES ({', '.join(f':{name}' for name in COLUMNS)})"
        f" ON CONFLICT (animal, episode) DO UPDATE SET {', '.join(changes)}",
        [
            structs.asdict(each)
            | {"animal": names[each.animal], "figures": json.encode(each.figures).decode()}
            for each in episodes
        ],
    )


def read(connection: sqlite3.Connection, animal: str | None, since: float, until: float) -> list[EpisodeRow]:
    """One animal's or everyone's, by when they were raised."""
    whose = "" if animal is None else "AND animal = (SELECT id FROM names WHERE name = :animal)"
    cursor = connection.execute(
        f"SELECT name, {', '.join(COLUMNS[1:])} FROM episodes LEFT JOIN names ON id = animal"
        f" WHERE raised >= :since AND raised < :until {whose} ORDER BY raised, name, episode",
        {"animal": animal, "since": since, "until": until},
    )
    rows = []
    for values in cursor:
        fields = dict(zip(COLUMNS, values, strict=True))
        fields["figures"] = json.decode(fields["figures"])
        fields["onset"] = math.nan if fields["onset"] is None else fields["onset"]
        fields["verdict"] = None if fields["verdict"] is None else bool(fields["verdict"])
        rows.append(EpisodeRow(**fields))
    return rows


def delete_oldest(connection: sqlite3.Connection, max_rows: int, before: float) -> None:
    oldest = "SELECT rowid FROM episodes WHERE raised < ? ORDER BY raised LIMIT ?"
    connection.execute(f"DELETE FROM episodes WHERE rowid IN ({oldest})", [before, max_rows])
