"""Model bundles on disk, and the one that herdgate ships."""

from pathlib import Path

from herdgate.core.behavior.bundle import MAX_BYTES, Bundle

DEFAULT_BUNDLE = Path(__file__).with_name("default.bundle")


def load_bundle(path: Path | None = None) -> Bundle:
    """The bundle in a file, or the default one."""
    path = path or DEFAULT_BUNDLE
    with path.open("rb") as file:
        return Bundle(file.read(MAX_BYTES + 1), str(path))
