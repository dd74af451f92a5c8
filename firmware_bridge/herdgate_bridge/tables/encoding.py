"""Which encoding a table's bytes are in."""

import re

import chardet

HEAD_BYTES = 2048
BETWEEN_WORDS = re.compile(rb"[\d,;.:\n-]+")


def encoding_of(start: bytes) -> str:
    """The library judges by language, so it is shown each word once, and none of the numbers."""
    if start[HEAD_BYTES:].isascii():  # then the rest tells nothing more
        start = start[:HEAD_BYTES]
    words = b" ".join(dict.fromkeys(BETWEEN_WORDS.split(start)))
    found = chardet.detect(words, encoding_era=chardet.EncodingEra.MODERN_WEB, compat_names=False)["encoding"]
    return "utf-8" if found in (None, "ascii", "utf-8-sig") else found
