"""Dates in any spelling. Whether the day or the month comes first is settled by all the dates of a file."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import date, timedelta
from functools import lru_cache

# How each month's name begins in English, Spanish, Portuguese, French, German, Dutch and Italian.
_STEMS = ["jan ene gen", "feb fev fév", "mar mär mrz mrt", "apr abr avr", "may mai mei mag", "jun juin giu"]
_STEMS += ["jul juil lug", "aug ago aoû", "sep set", "oct okt out ott", "nov", "dec dez déc dic"]
MONTHS = {stem: number for number, stems in enumerate(_STEMS, 1) for stem in stems.split()}
ORDERS = ("dmy", "mdy", "ymd")
EPOCH = date(1970, 1, 1)
SPREADSHEET_EPOCH = date(1899, 12, 30)


class ReadAgain(Exception):
    """Later rows show that earlier ones were read wrongly. The reader knows better now."""


class Calendar:
    """Reads one file's dates, and learns from them whether the day or the month comes first."""

    def __init__(self, given: str | None, usual: str | None) -> None:
        """The order `given` by the user must hold. A layout's `usual` one holds unless a date denies it."""
        self._given, self._usual = given, usual
        self._possible = [given] if given else sorted(ORDERS, key=lambda order: order != usual)
        self._open: dict[str, dict[str, date]] = {}  # the dates met so far that depend on the order
        self._learns = True
        self.has_assumed = False  # an order, for a date that was not learned from

    def day(self, text: str) -> int:
        """Days since 1970."""
        meanings = _meanings(text)
        if not meanings:
            raise ValueError(f"{text[:60]!r} is not a date; write it like 2024-05-31")
        if "" in meanings:
            return (meanings[""] - EPOCH).days
        possible = [order for order in self._possible if order in meanings]
        if not possible:
            cause = f"--date-order {self._given}" if self._given else "the order of the dates above it"
            raise ValueError(f"the date {text!r} does not fit {cause}; write dates like 2024-05-31")
        before = self._possible
        if not self._learns:
            self.has_assumed |= len(before) > 1
        elif possible != before:
            self._possible = possible
            if self.has_assumed or (possible[0] != before[0] and self._open):
                self.has_assumed = False
                raise ReadAgain
        if possible == self._possible:
            self._open[text] = meanings
        return (meanings[possible[0]] - EPOCH).days

    @contextmanager
    def not_learning(self) -> Iterator[None]:
        """For dates that may be placeholders, which say nothing of the others' order."""
        self._learns = False
        try:
            yield
        finally:
            self._learns = True

    def forget_open_dates(self) -> None:
        """Keep what is known of the order, and let `ambiguity` speak only of the dates that follow."""
        self._open.clear()

    def ambiguity(self) -> str | None:
        """What to ask the user, if all the dates together still fit two orders."""
        for text, meanings in self._open.items():
            if self._usual in self._possible or ("." in text and "dmy" in self._possible):
                break  # those who write dots put the day first
            if len({meanings[order] for order in self._possible}) > 1:
                either = " or ".join(f"{meanings[order]:%-d %B %Y}" for order in self._possible)
                cure = f"give --date-order {' or '.join(self._possible)}, or write dates like 2024-05-31"
                return f"the date {text!r} may be {either}; {cure}"
        return None


def date_by_itself(text: str, order: str | None) -> date | None:
    """A date that no other can help to read, as on a live link. None if it fits two orders."""
    meanings = _meanings(text)
    if not meanings:
        raise ValueError(f"{text[:60]!r} is not a date")
    for likeliest in ("", order, "dmy" if "." in text else None):
        if likeliest is not None and likeliest in meanings:
            return meanings[likeliest]
    dates = set(meanings.values())
    return dates.pop() if len(dates) == 1 else None


@lru_cache(4096)
def _meanings(text: str) -> dict[str, date]:
    """The date under each order that makes it one; under "" if its spelling leaves no choice."""
    parts = re.findall(r"[0-9]+|[^\W\d]{3,}", text.lower())
    if re.fullmatch(r"[2-7]\d{4}(\.0+)?", text):
        return {"": SPREADSHEET_EPOCH + timedelta(int(parts[0]))}
    if re.fullmatch(r"(19|20)\d\d[01]\d[0-3]\d|\d{6}", text):
        parts = [text[:-4], text[-4:-2], text[-2:]]
    if len(parts) != 3 or ":" in text:
        return {}
    named = not "".join(parts).isdigit()
    orders: tuple[str, ...] = ORDERS
    if len(parts[0]) == 4 and parts[0].isdigit():
        orders = ("ymd",)
    elif named:
        orders = ("dmy",) if parts[0].isdigit() else ("mdy",)
    meanings = {}
    for order in orders:
        year, month, day = (parts[order.index(letter)] for letter in "ymd")
        with suppress(ValueError, OverflowError):
            if len(year) in (2, 4):
                century = 0 if len(year) == 4 else _century(int(year))
                number = MONTHS.get(month[:4]) or MONTHS.get(month[:3]) or int(month)
                meanings[order if len(orders) > 1 else ""] = date(century + int(year), number, int(day))
    return meanings


def _century(two_digits: int) -> int:
    return 2000 if two_digits < 80 else 1900
