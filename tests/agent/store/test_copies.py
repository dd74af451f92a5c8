"""Copying a database that another process holds alone."""

import sqlite3
import subprocess
import sys
from contextlib import closing

from herdgate.store.copies import copy_exclusive

WRITER = """
import sqlite3, sys, time
connection = sqlite3.connect(sys.argv[1], isolation_level=None)
connection.executescript('''
    PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 300;
    PRAGMA user_version = 1; CREATE TABLE pages (round INT, filler BLOB);
''')
connection.executemany("INSERT INTO pages VALUES (0, randomblob(3000))", [()] * 100)
print(flush=True)
while True:
    connection.execute("UPDATE pages SET round = round + 1")
    time.sleep(0.003)
"""


def test_every_copy_is_of_one_moment_while_the_log_keeps_starting_again(tmp_path):
    path, copy, rounds = tmp_path / "state.db", tmp_path / "copy.db", []
    with subprocess.Popen([sys.executable, "-c", WRITER, path], stdout=subprocess.PIPE) as writer:
        try:
            writer.stdout.readline()
            while len(set(rounds)) < 40:
                copy_exclusive(path, copy)
                with closing(sqlite3.connect(copy)) as connection:
                    ((number, count),) = connection.execute(
                        "SELECT round, count(*) FROM pages GROUP BY round"
                    )
                assert count == 100
                rounds.append(number)
                assert writer.poll() is None
        finally:
            writer.kill()
    assert rounds == sorted(rounds)
