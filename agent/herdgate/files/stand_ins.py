"""Stand-ins for mappings, fits, bundles and keys, so that a spoiled one cannot keep a gateway down."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from herdgate.config import Config
from herdgate.files.bundle_file import load_bundle
from herdgate.files.fits_file import read_fits
from herdgate.files.key_file import load_public_key
from herdgate.files.last_good import LastGood
from herdgate_bridge.columns.mapping import load_mapping
from herdgate_bridge.errors import InputError
from herdgate_bridge.wire.formats import FORMATS
from herdgate_bridge.wire.source import Source

UNTIL_MENDED = "Until it is mended and the service is reloaded"


class StandIns:
    """A configuration in which each file has given way to its last good copy, or is left out for lack of one.

    Saved fits and a bundle have defaults to fall back on. A port or an uplink whose mapping is lost is left
    out, since without its units and names it would be read wrongly. A trusted key is never copied, since
    deleting it is a way to withdraw the trust.
    """

    def __init__(self, config: Config, last_good: LastGood, *, strict: bool) -> None:
        """If `strict`, a spoiled file with no copy raises InputError or OSError."""
        self._last_good, self._strict = last_good, strict
        self.problems: dict[Path, str] = {}
        sources, uplinks = [], []
        for source in config.source:
            mapping = self._usable(source.mapping, partial(_open_decoder, source), "its port is not read")
            if mapping or not source.mapping:
                sources.append(replace(source, mapping=mapping))
        for uplink in config.uplink:
            mapping = self._usable(uplink.mapping, load_mapping, "its uplinks are not read")
            if mapping or not uplink.mapping:
                uplinks.append(replace(uplink, mapping=mapping))
        fit = self._usable(config.activity.fit, read_fits, "the gateway learns its own fit")
        bundle = self._usable(config.models.bundle, load_bundle, "the built-in model stands in for it")
        keys = tuple(path for path in config.models.trusted_keys if self._is_key(path))
        self.config = replace(
            config,
            source=tuple(sources),
            uplink=tuple(uplinks),
            activity=replace(config.activity, fit=fit),
            models=replace(config.models, bundle=bundle, trusted_keys=keys),
        )

    def _is_key(self, path: Path) -> bool:
        try:
            load_public_key(path)
        except InputError as error:
            if self._strict:
                raise
            self.problems[path] = f"{error}. {UNTIL_MENDED}, pushes that it signs are refused"
            return False
        return True

    def _usable(self, path: Path | None, read: Callable[[Path], object], without_it: str) -> Path | None:
        if path is None:
            return None
        copy = self._last_good.copy_of(path)
        try:
            read(path)
            # A mapping is read again when a port is plugged in, by which time the file may be spoiled.
            return copy if self._last_good.keep_copy(path) else path
        except (InputError, OSError) as error:
            problem = f"{error}. {UNTIL_MENDED},"
            if _can_read(copy, read):
                self.problems[path] = f"{problem} its last good copy is used"
                return copy
            if self._strict:
                raise
            self.problems[path] = f"{problem} {without_it}"
            return None


def _open_decoder(source: Source, mapping: Path) -> None:
    FORMATS[source.format](replace(source, mapping=mapping), 0)


def _can_read(path: Path, read: Callable[[Path], object]) -> bool:
    try:
        read(path)
    except (InputError, OSError):
        return False
    return True
