"""The library's files: the collar's usual headers and examples, the C that classifies, and the model."""

import json
from dataclasses import dataclass
from pathlib import Path

from herdgate_bridge.atomic_write import write_atomically
from herdgate_bridge.errors import InputError
from herdgate_models.firmware.collar import Collar
from herdgate_models.firmware.golden_header import golden_header
from herdgate_models.firmware.model_header import model_header
from herdgate_models.firmware.recipe_header import recipe_header
from herdgate_models.firmware.size import CODE_BYTES_BY_SET, Size

HERE = Path(__file__).parent
# A wheel has the Arduino library of firmware_bridge/ here, and a checkout has it in its own place.
ARDUINO = (
    HERE / "arduino" if (HERE / "arduino").is_dir() else HERE.parents[2] / "firmware_bridge/arduino/herdgate"
)
SETS_IN_C = tuple(CODE_BYTES_BY_SET)
SUMMARY = "Cattle behavior and interval totals on the collar, for the herdgate gateway."


@dataclass
class Library:
    """The files of a library by their paths in it, and about how much of a board it takes."""

    files: dict[str, bytes]
    size: Size

    def write(self, folder: Path) -> list[str]:
        """Write the files, and give the examples that were left alone because someone has changed them."""
        differing = [
            name
            for name, content in self.files.items()
            if (folder / name).exists() and (folder / name).read_bytes() != content
        ]
        if differing and not (folder / "src/herdgate_model.h").exists():
            raise InputError(f"{folder / differing[0]} would be overwritten; give --out a new folder")
        kept = [name for name in differing if name.startswith("examples/")]
        for name, content in self.files.items():
            if name not in kept:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                write_atomically(folder / name, content)
        return kept


def make_library(collar: Collar) -> Library:
    if lacking := set(collar.recipe.sets) - set(SETS_IN_C):
        raise InputError(f"a collar lacks the features {min(lacking)}; train on {', '.join(SETS_IN_C)}")
    model = model_header(collar)
    headers = [recipe_header(collar), model.header, golden_header(collar)]
    files = _files_in(ARDUINO) | _files_in(HERE / "library")
    files |= _descriptions(files["library.properties"].decode())
    files |= {f"src/{header.name}": header.text().encode() for header in headers}
    table_bytes = sum(header.table_bytes for header in headers)
    return Library(files, Size(collar, table_bytes, model.header.has_trees, model.ram_floats))


def _files_in(folder: Path) -> dict[str, bytes]:
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def _descriptions(plain_properties: str) -> dict[str, bytes]:
    """What Arduino and PlatformIO each read about a library, made from that of the one without a model."""
    properties = dict(line.split("=", 1) for line in plain_properties.splitlines())
    properties |= {
        "sentence": SUMMARY,
        "paragraph": "The model is built in.",
        "includes": "herdgate_monitor.h",
    }
    manifest = {key: properties[key] for key in ("name", "version")}
    manifest |= {
        "description": SUMMARY,
        "headers": properties["includes"],
        "frameworks": "*",
        "platforms": "*",
    }
    return {
        "library.properties": "".join(f"{key}={value}\n" for key, value in properties.items()).encode(),
        "library.json": f"{json.dumps(manifest, indent=2)}\n".encode(),
    }
