"""The lines that come before a link's layout is known: they are held, and the layout is found from them."""

import math
import re
from contextlib import suppress

from herdgate_bridge.columns.mapping import Mapping
from herdgate_bridge.errors import InputError
from herdgate_bridge.wire.source import Source
from herdgate_bridge.wire.text.artemis import artemis_header, artemis_mapping
from herdgate_bridge.wire.text.cells import number
from herdgate_bridge.wire.text.headerless import MAX_LINES, infer_header
from herdgate_bridge.wire.text.layout import LineLayout, UndecidedError, has_readings, lay_out, split

NOISE = re.compile(rb".*(?:[\x00-\x08\x0b-\x1f\x7f\xf8-\xff]|\xef\xbb\xbf)", re.DOTALL)
MAX_HELD = 8 * MAX_LINES
MAX_LINE = 1000
MAX_CELLS = 64
MIN_LINES_OF_NEW_SHAPE = 32  # beside a header; fewer may be torn ones

Shape = tuple[bytes, int]  # a line's separator, and how many cells it has


class LayoutDetector:
    """Holds a link's first lines until a header, a mapping or the lines themselves give their layout."""

    def __init__(self, source: Source, mapping: Mapping) -> None:
        self._source, self._mapping = source, mapping
        self._artemis = artemis_mapping(mapping)
        self._headers: dict[Shape, list[str]] = {}
        self._layouts: dict[Shape, LineLayout] = {}
        self._lines: dict[Shape, list[list[bytes]]] = {}
        self._held: list[tuple[float, bytes]] = []
        self.skipped = 0
        self.header_line = b""

    def read_header(self, line: bytes) -> bool | None:
        """Whether the line is a new header, or None if it is no header at all."""
        separator, cells = split(NOISE.sub(b"", line, count=1).lstrip(b"# ") if len(line) < MAX_LINE else b"")
        if len(cells) < 2 or any(math.isfinite(number(cell)) for cell in cells):
            return None
        header, shape = [cell.decode(errors="replace") for cell in cells], (separator, len(cells))
        if self._headers.get(shape) == header:
            return False
        with suppress(InputError):
            if has_readings([*self._mapping_for(header).resolve(header)]):
                self._headers[shape], self.header_line = header, line + b"\n"
                self._layouts.pop(shape, None)
                self._skip_held()
                return True
        return None

    def read(self, line: bytes, arrival: float) -> LineLayout | None:
        """Take a line, and give the layout as soon as it is known."""
        if self.read_header(line) is not None:
            return None
        if len(self._held) == MAX_HELD:
            self._skip_held()
        line = line if len(line) < MAX_LINE else b"\0\0" + line[-MAX_LINE:]
        self._held.append((arrival, line))
        separator, cells = self._split(line)
        shape = separator, len(cells)
        if shape in self._layouts:
            return self._layouts[shape]
        if not 1 < len(cells) <= MAX_CELLS or not any(math.isfinite(number(cell)) for cell in cells):
            return None
        lines = self._lines.setdefault(shape, [])
        lines.append(cells)
        # Looking only when the lines have doubled keeps the cost in step with them.
        return self._detect(shape) if len(lines).bit_count() == 1 else None

    def conclude(self) -> LineLayout | None:
        """No more lines will come, so look once more at those of the commonest shape."""
        if not self._lines:
            return None
        shape = max(self._lines, key=lambda shape: len(self._lines[shape]))
        return self._detect(shape)

    def clock_stepped(self, by_s: float) -> None:
        self._held = [(arrival + by_s, line) for arrival, line in self._held]

    def forget_layout(self, line: bytes) -> None:
        """Lines like this one keep failing, so their layout is to be found anew."""
        separator, cells = self._split(line)
        self._layouts.pop((separator, len(cells)), None)

    def release(self) -> list[tuple[float, bytes]]:
        """Give up the held lines, each with its arrival."""
        held, self._held, self._lines = self._held, [], {}
        return held

    def _skip_held(self) -> None:
        self.skipped += len(self.release())

    def _split(self, line: bytes) -> tuple[bytes, list[bytes]]:
        """Whether a last separator ends an empty cell is for the header to say."""
        separator, cells = split(line)
        if line.rstrip(b" ").endswith(separator):
            for each in (cells, [*cells, b""] if cells[-1] else cells[:-1]):
                if (separator, len(each)) in self._headers or len(each) == len(self._mapping.order):
                    return separator, each
        return separator, cells

    def _detect(self, shape: Shape) -> LineLayout | None:
        lines = self._lines[shape]
        columns = [*zip(*lines, strict=True)]
        with suppress(UndecidedError):
            if header := self._header(shape, columns):
                layout = lay_out(shape[0], header, columns, self._mapping_for(header), self._held[-1][0])
                layout.is_inferred = not (
                    shape in self._headers or self._mapping.order or self._source.format == "artemis"
                )
                self._layouts[shape] = layout
                self._drop_torn_start(lines)
                return layout
            if len(lines) >= 2 * MIN_LINES_OF_NEW_SHAPE:
                lines.clear()
        if len(lines) >= 2 * MAX_LINES:
            lines.clear()
        return None

    def _header(self, shape: Shape, columns: list[tuple[bytes, ...]]) -> list[str] | None:
        if shape in self._headers:
            return self._headers[shape]
        if self._mapping.order:
            return [*self._mapping.order] if len(self._mapping.order) == len(columns) else None
        if self._source.format == "artemis":
            return artemis_header(columns)
        # Beside a header, lines of another shape are torn ones, unless they keep coming.
        if self._headers and len(columns[0]) < MIN_LINES_OF_NEW_SHAPE:
            raise UndecidedError
        return infer_header(columns, one_animal=self._source.animal is not None)

    def _mapping_for(self, header: list[str]) -> Mapping:
        is_artemis = self._source.format == "artemis" or "rtcTime" in header
        return self._artemis if is_artemis else self._mapping

    def _drop_torn_start(self, lines: list[list[bytes]]) -> None:
        """A port opens in the middle of a line, where 0.012 may have become 12."""
        first, *others = (cells[0] for cells in lines)
        torn = first.lstrip(b".").isdigit() and first != b"0" and self._held[0][1].startswith(first)
        if torn and others and all(re.match(rb"-?\d{1,5}\.", cell) for cell in others):
            del self._held[0]
            self.skipped += 1
