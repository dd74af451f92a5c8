"""What a check has found, and what to do about it."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    """One entry of the report."""

    verdict: Literal["ok", "warn", "FAIL"]
    subject: str
    text: str
    cure: str = ""


def failure(subject: str, message: str) -> Finding:
    """From an error's message, which has its cure after the last semicolon, if it has one."""
    text, _, cure = message.rpartition("; ")
    return Finding("FAIL", subject, text, cure) if text else Finding("FAIL", subject, cure)
