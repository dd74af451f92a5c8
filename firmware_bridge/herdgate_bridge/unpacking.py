"""Packed files, and how far they may expand. Real tables unpack to between 3 and 30 times their size."""

import gzip
import io
import zipfile
from pathlib import Path
from typing import IO, Any

from herdgate_bridge.errors import InputError

MAX_RATIO = 100
FREE_BYTES = 4 << 20  # what any file may unpack to, however small it is


def max_unpacked_bytes(packed_bytes: int) -> int:
    return FREE_BYTES + MAX_RATIO * packed_bytes


def expands_too_far(path: Path) -> InputError:
    return InputError(
        f"{path} unpacks to over {MAX_RATIO} times its size, which no real table does; "
        "if it is one, save it as plain CSV"
    )


def open_unpacked(path: Path) -> IO[bytes]:
    """A file's bytes. One whose name ends in .gz is unpacked, and refused as soon as it expands too far."""
    if path.suffix.lower() == ".gz":
        return io.BufferedReader(_LimitedGzip(path), 1 << 16)
    return path.open("rb")


def open_zip(file: IO[bytes]) -> zipfile.ZipFile:
    """Only with the two usual methods can `zipfile` stop at a size. Any other raises BadZipFile."""
    archive = zipfile.ZipFile(file)
    if {member.compress_type for member in archive.infolist()} - {zipfile.ZIP_DEFLATED, zipfile.ZIP_STORED}:
        raise zipfile.BadZipFile("it is packed by another method")
    return archive


def read_member(archive: zipfile.ZipFile, name: str) -> bytes:
    """No more is unpacked than the size that the member states, which `ZipFile.read` does not promise."""
    with archive.open(name) as member:
        return member.read(archive.getinfo(name).file_size)


class _LimitedGzip(io.RawIOBase):
    """A gzip file that compares what it has unpacked with what it has read."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._packed = path.open("rb")
        self._unpacked = gzip.GzipFile(fileobj=self._packed)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._unpacked.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        count = self._unpacked.readinto1(buffer)
        if self._unpacked.tell() > max_unpacked_bytes(self._packed.tell()):
            raise expands_too_far(self._path)
        return count

    def close(self) -> None:
        if hasattr(self, "_packed"):  # it is absent if the file could not be opened
            self._packed.close()
        super().close()
