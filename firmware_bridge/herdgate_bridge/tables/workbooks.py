"""Excel and OpenDocument workbooks as lines of text cells."""

import io
import subprocess
import sys
import zipfile
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

import msgspec

from herdgate_bridge.errors import InputError
from herdgate_bridge.tables import workbook_process
from herdgate_bridge.tables.header import TOP_LINES, Header, NumberedLine, find_header
from herdgate_bridge.unpacking import expands_too_far, max_unpacked_bytes

MAX_BYTES = 256 << 20


def best_sheet(
    path: Path, file: IO[bytes], expected: Collection[str], order: Sequence[str]
) -> tuple[Header, list[NumberedLine]]:
    """The sheet whose header has the most known names."""
    file.seek(0)
    sheets = _read_sheets(path, file.read(MAX_BYTES + 1))
    if not sheets:
        raise InputError(f"{path} has no sheets; save it again as xlsx")
    headers = {name: find_header(lines[:TOP_LINES], expected, order) for name, lines in sheets.items()}
    best = max(headers, key=lambda name: (headers[name].score[0], bool(headers[name].sample)))
    alike = [name for name, other in headers.items() if other.sample and other.names == headers[best].names]
    if len(alike) > 1:
        raise InputError(f"{path}: the sheets {', '.join(alike)} have the same columns; save each as a file")
    return headers[best], sheets[best]


def _read_sheets(path: Path, data: bytes) -> dict[str, list[NumberedLine]]:
    if len(data) > MAX_BYTES:
        raise InputError(f"{path} is over {MAX_BYTES >> 20} MB, too large for a workbook; save it as CSV")
    max_bytes = max_unpacked_bytes(path.stat().st_size)
    # An old Excel file is no archive, and the workbook library says best what is wrong with a broken one.
    with (
        suppress(zipfile.BadZipFile, ValueError, NotImplementedError),
        zipfile.ZipFile(io.BytesIO(data)) as archive,
    ):
        if sum(member.file_size for member in archive.infolist()) > max_bytes:
            raise expands_too_far(path)
    command = [sys.executable, "-P", workbook_process.__file__, str(max_bytes)]
    done = subprocess.run(command, input=data, capture_output=True, check=False)
    if done.returncode == workbook_process.REFUSED:
        raise InputError(f"{path} {msgspec.json.decode(done.stdout)}")
    if done.returncode:
        raise InputError(
            f"{path} cannot be read within the memory that a workbook may take, as when it is damaged or has "
            f"a stray cell far from the rest; {workbook_process.STRAY_CELL_CURE}"
        )
    return msgspec.json.decode(done.stdout, type=dict[str, list[NumberedLine]])
