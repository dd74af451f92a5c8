"""Which encoding a table's bytes are in."""

import re

import chardet

BETWEEN_WORDS = re.compile(rb"[\d,;.:\n-]+")


def encoding_of(start: bytes) -> str:
    """The library judges by language, so it is shown each word once, and none of the numbers."""
    words = b" ".join(dict.fromkeys(BETWEEN_WORDS.split(start)))
    found = chardet.detect(words, encoding_era=chardet.EncodingEra.MODERN_WEB, compat_names=False)["encoding"]
    return "utf-8" if found in (None, "ascii", "utf-8-sig") else found
