"""Reads compact payloads, all of a batch at once. compact_layout.py has their layout."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from herdgate_bridge.readings import Array, Provenance, Readings, Rows, is_position
from herdgate_bridge.wire import compact_layout as layout
from herdgate_bridge.wire.compact_layout import BRIEF_BYTES, MARKS, Field, bits_of
from herdgate_bridge.wire.totals import AHEAD_S, EARLY_S

NOW_BYTES = bits_of(layout.NOW) // 8
PRESENT = Field("present", len(layout.OPTIONAL))  # a bit for each field that the intervals have
HEADER_BYTES = bits_of((*layout.HEADER, PRESENT)) // 8
ROUNDING = 1e-9


def model_name(code: float) -> str | None:
    """It never depends on which bundles the gateway has, or a push would look like a collar's new model."""
    return None if np.isnan(code) else f"collar-{int(code):04x}"


class Bits:
    """A buffer in which fields are read at many places at once. Places are counted in bits."""

    def __init__(self, buffer: bytes) -> None:
        padded = buffer + bytes(NOW_BYTES + 4)  # so that reading a short payload never runs off the end
        self._words = np.ndarray(len(padded) - 3, "<u4", padded, strides=1)

    def codes(self, at: Array, field: Field) -> Array:
        return (self._words[at >> 3] >> (at & 7)) & field.unknown

    def values(self, at: Array, field: Field) -> Array:
        codes = steps = self.codes(at, field)
        if field.floating:
            shift = np.maximum((codes >> layout.MANTISSA_BITS) - 1, 0)
            steps = (codes - (shift << layout.MANTISSA_BITS)) << shift
        return np.where(codes == field.unknown, np.nan, field.low + steps * field.step)

    def record(self, at: Array, fields: Iterable[Field]) -> dict[str, Array]:
        """The values of fields that follow one another."""
        columns = {}
        for field in fields:
            columns[field.name] = self.values(at, field)
            at = at + field.bits
        return columns


def read_compact(
    buffer: bytes, payloads: Rows, collars: Sequence[str], counts: Counter[str]
) -> list[Readings]:
    """As `read_payloads`. A payload with any fault gives nothing, and is counted."""
    bits, sent = Bits(buffer), payloads.time
    at, end = 8 * payloads["at"], 8 * (payloads["at"] + payloads["length"])
    is_now = bits.codes(at, layout.MARK) == MARKS["now"]
    has_now = is_now & ((payloads["length"] == BRIEF_BYTES) | (payloads["length"] >= NOW_BYTES))
    block_at = np.where(has_now, np.minimum(at + 8 * NOW_BYTES, end), at)
    blocks = Rows(np.arange(len(at)), sent, {"at": block_at, "bits": end - block_at})

    mark = bits.codes(block_at, layout.MARK)
    many = _intervals(bits, blocks.take((mark == MARKS["intervals"]) & (blocks["bits"] > 8 * HEADER_BYTES)))
    brief = _brief(bits, blocks.take((mark == MARKS["brief"]) & (blocks["bits"] == 8 * BRIEF_BYTES)))
    totals = Rows.concat([many, brief])
    good = has_now & (blocks["bits"] == 0)
    if len(totals):
        good[totals.who] = True
        good[totals.who[~_is_possible(totals)]] = False
        in_order = np.argsort(totals.who, kind="stable")  # back into the order in which they came
        totals = totals.take(in_order[good[totals.who[in_order]]])
    counts["bad_totals"] += int((~good).sum())

    told = np.flatnonzero(has_now & good)
    now = Rows(told, sent[told], bits.record(at[told], layout.NOW))
    for name in ("confidence", "window_s"):
        now[name][payloads["length"][told] == BRIEF_BYTES] = np.nan
    batch = _totals(totals) + _status(now, totals, len(at)) + _fixes(now)
    return [replace(readings, who=payloads.who[readings.who], collars=collars) for readings in batch]


def _intervals(bits: Bits, blocks: Rows) -> Rows:
    """A row for each interval of the blocks that are as long as a whole number of them."""
    present = bits.codes(blocks["at"] + bits_of(layout.HEADER), PRESENT)
    parts = []
    for choice in np.unique(present).tolist():  # a herd's collars are mostly alike, so there are few
        optional = (field for place, field in enumerate(layout.OPTIONAL) if choice >> place & 1)
        fields = (layout.AGE, layout.COVERAGE, *optional)
        count, spare_bits = np.divmod(blocks["bits"] - 8 * HEADER_BYTES, bits_of(fields))
        chosen = np.flatnonzero((present == choice) & (spare_bits < 8))
        alike, count = blocks.take(chosen), count[chosen]
        block = np.repeat(np.arange(len(alike)), count)
        nth = np.arange(len(block)) - (np.cumsum(count) - count)[block]
        rows = _headers(bits, alike).take(block)
        rows.columns |= bits.record(alike["at"][block] + 8 * HEADER_BYTES + nth * bits_of(fields), fields)
        rows.time = rows.time - rows["age"] * rows["interval_s"]
        parts.append(rows)
    return Rows.concat(parts)


def _brief(bits: Bits, blocks: Rows) -> Rows:
    rows = _headers(bits, blocks)
    rows.columns |= bits.record(blocks["at"] + bits_of(layout.HEADER), layout.BRIEF)
    rows.columns["age"] = np.zeros(len(rows))
    return rows


def _headers(bits: Bits, blocks: Rows) -> Rows:
    """Timed at the start of the interval that each names, which is the latest that fits its number."""
    mark, model, interval, number = layout.HEADER
    at = blocks["at"] + bits_of((mark, model))
    interval_s = 60.0 * np.array(layout.INTERVALS_MIN)[bits.codes(at, interval)]
    written = bits.codes(at + interval.bits, number)
    latest = (blocks.time + AHEAD_S) // interval_s
    by_clock = latest - (latest - written) % layout.NUMBER_WRAP
    just_ended = (blocks.time + EARLY_S) // interval_s - 1
    by_arrival = just_ended - (written - layout.NUMBER_WRAP)
    start = interval_s * np.where(written < layout.NUMBER_WRAP, by_clock, by_arrival)
    return Rows(
        blocks.who, start, {"interval_s": interval_s, "model": bits.values(blocks["at"] + mark.bits, model)}
    )


def _is_possible(totals: Rows) -> Array:
    possible = np.isfinite(totals.time) & (totals["coverage"] <= 1 + ROUNDING)
    for share in layout.SHARES:
        possible &= ~(totals.get(share.name) > 1 + ROUNDING)
    return possible


def _totals(totals: Rows) -> list[Readings]:
    """A part for each model."""
    if not len(totals):
        return []
    columns = {name: column for name, column in totals.columns.items() if name not in ("age", "model")}
    for name in columns.keys() & {share.name for share in layout.SHARES}:
        columns[name] = columns[name] * totals["interval_s"] / 60
    everything = Readings(totals.who, totals.time, columns, kind="totals", collars=())
    models, which = np.unique(totals["model"], return_inverse=True)
    batch = []
    for number, model in enumerate(models.tolist()):
        part = everything if len(models) == 1 else everything.take(which == number)
        batch.append(replace(part, provenance=Provenance(counted_by=model_name(model))))
    return batch


def _status(now: Rows, totals: Rows, payloads: int) -> list[Readings]:
    """Her battery and what she is doing, with the temperature of the newest interval in the same payload."""
    temperature = np.full(payloads, np.nan)
    if len(totals):
        newest = totals["age"] == 0
        temperature[totals.who[newest]] = totals.get("temperature")[newest]
    columns = now.only(("battery_mv", "model", "behavior", "posture", "confidence", "window_s")).columns
    columns["temperature"] = temperature[now.who]
    status = Readings(now.who, now.time, columns, kind="status", collars=(), beside_totals=True)
    return [status] if len(status) else []


def _fixes(now: Rows) -> list[Readings]:
    time, place = now.time - 60 * now["fix_age_min"], now.only(("lat", "lon")).columns
    fixes = Readings(now.who, time, place, kind="fix", collars=(), beside_totals=True)
    fixes = fixes.take(np.isfinite(time) & is_position(now["lat"], now["lon"]))
    return [fixes] if len(fixes) else []
