"""What a check has found, and what to do about it."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    """One entry of the report."""

    verdict: Literal["ok", "warn", "FAIL"]
    subject: str
    text: str
    cure: str = ""
