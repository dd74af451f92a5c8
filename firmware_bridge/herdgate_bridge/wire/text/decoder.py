"""The decoder of lines. A line is good whole or not at all, and a bad one costs no other."""

import math
import re
from collections import Counter
from itertools import groupby
from operator import itemgetter

import numpy as np
from msgspec.structs import replace

from herdgate_bridge.columns.mapping import load_mapping
from herdgate_bridge.readings import Readings
from herdgate_bridge.wire.source import Source
from herdgate_bridge.wire.text.block import Block, BlockReader
from herdgate_bridge.wire.text.detect_layout import MAX_LINE, LayoutDetector
from herdgate_bridge.wire.text.layout import LineLayout

BLOCK_BYTES = (1 << 10, 1 << 18)  # small after a change of layout; at most what the processor's cache holds
MAX_BAD_LINES_IN_A_ROW = 32  # after which the layout is looked for again
LINE = re.compile(rb"[^\n]+")


class LineDecoder:
    """Cuts a stream into lines, finds their layout, and looks for it anew when they stop fitting."""

    def __init__(self, source: Source, fix_period_s: float, date_order: str | None = None) -> None:
        self.counts: Counter[str] = Counter()
        mapping = load_mapping(source.mapping)
        mapping = replace(mapping, date_order=date_order or mapping.date_order)
        self._detector, self._reader = (
            LayoutDetector(source, mapping),
            BlockReader(source, mapping, self.counts),
        )
        self._layout: LineLayout | None = None
        self._tail = self._last_line = b""
        self._bad_run = 0
        self._block_bytes = BLOCK_BYTES[0]
        self._arrival = math.nan

    def feed(self, data: bytes, arrival: float) -> list[Readings]:
        self._arrival = arrival
        text = self._tail + data.replace(b"\r", b"\n").replace(b'"', b"")
        end = text.rfind(b"\n") + 1
        # An endless line is cut, and marked as noise, so that a good one at its end may still be saved.
        self._tail = text[end:] if len(text) - end <= MAX_LINE else b"\0\0" + text[-MAX_LINE:]
        batch: list[Readings] = []
        blocks: list[Block] = []
        at = 0
        while at < end:
            if self._layout is None:
                at = self._detect(text, at, end)
                batch += self._readings(blocks, arrival) + self._catch_up()
            else:
                stop = text.find(b"\n", min(at + self._block_bytes, end - 1)) + 1
                at += self._decode(self._layout, text[at:stop], blocks)
        if whole := text[max(end - MAX_LINE, 0) : end].rstrip():
            self._last_line = whole[-MAX_LINE:]
        return batch + self._readings(blocks, arrival)

    def finish(self) -> list[Readings]:
        # A last line without its end is whole if its last cell is as long as the one above.
        cut, above = (len(re.split(rb"[,;\s]-?", each)[-1]) for each in (self._tail, self._last_line))
        batch = []
        if cut >= above:
            batch = self.feed(b"\n", self._arrival)
        elif self._tail:
            self.counts["bad_lines"] += 1
        self._tail = b""
        if self._layout is None:
            self._layout = self._detector.conclude()
            batch += self._catch_up()
            self.counts["bad_lines"] += len(self._detector.release())
        self._reader.finish()
        return batch

    @property
    def layout(self) -> LineLayout | None:
        return self._layout

    @property
    def tail(self) -> bytes:
        """What a new decoder needs to carry on: a device sends its header only when it starts."""
        return self._detector.header_line + self._tail

    def clock_stepped(self, by_s: float) -> None:
        self._detector.clock_stepped(by_s)
        self._reader.clock_stepped(by_s)

    def _detect(self, text: bytes, at: int, end: int) -> int:
        for line in LINE.finditer(text, at, end):
            if layout := self._detector.read(line[0], self._arrival):
                self._layout, self._bad_run, self._block_bytes = layout, 0, BLOCK_BYTES[0]
                return line.end()
        return end

    def _catch_up(self) -> list[Readings]:
        """Decode the lines that were held, each at its own arrival."""
        self.counts["bad_lines"] += self._detector.skipped
        self._detector.skipped, batch = 0, []
        if self._layout is not None:
            # An arrival may be NaN, which equals itself only as text.
            for _, group in groupby(self._detector.release(), lambda held: str(held[0])):
                held = [*group]
                block = self._reader.read(self._layout, b"\n".join(map(itemgetter(1), held)) + b"\n")
                self.counts["bad_lines"] += len(block.bad)
                batch += self._readings([block], held[0][0])
        return batch

    def _decode(self, layout: LineLayout, text: bytes, blocks: list[Block]) -> int:
        """Add these lines' block, up to any after which the layout may differ. Returns the bytes used."""
        block, used = self._reader.read(layout, text), len(text)
        self._block_bytes = min(2 * self._block_bytes, BLOCK_BYTES[1])
        before = -1
        for line in block.bad.tolist():
            self._bad_run = self._bad_run + 1 if line == before + 1 else 1
            before = line
            is_new_header = self._detector.read_header(block.lines[line])
            if is_new_header is None:
                self.counts["bad_lines"] += 1
            if is_new_header or self._bad_run >= MAX_BAD_LINES_IN_A_ROW:
                self._detector.forget_layout(block.lines[line])
                self._layout, used = None, block.lines.end(line)
                block.rows = block.rows.take(np.flatnonzero(block.rows["line"] < line))
                break
        if before != len(block.lines) - 1:  # the block ends in a good line
            self._bad_run = 0
        blocks.append(block)
        return used

    def _readings(self, blocks: list[Block], arrival: float) -> list[Readings]:
        batch = self._reader.readings(blocks, arrival) if blocks else []
        blocks.clear()
        return batch
