"""The `herdgate` command as a user runs it."""

import json
import subprocess
import sys

HERDGATE = [sys.executable, "-m", "herdgate"]


def herdgate(*arguments, status=0, **options):
    done = subprocess.run([*HERDGATE, *map(str, arguments)], capture_output=True, text=True, **options)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def replay(*arguments):
    return [json.loads(line) for line in herdgate("replay", *arguments).stdout.splitlines()]


def payloads(messages, leaf):
    """The payloads of one leaf, from what `replay` or a subscriber gives."""
    return [message["payload"] for message in messages if message["topic"].endswith(f"/{leaf}")]
