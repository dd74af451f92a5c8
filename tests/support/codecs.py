"""The payload's layout as C and as JavaScript: how `make codecs` writes them from the Python."""

import json
import re
from pathlib import Path

from herdgate_bridge.wire import compact, totals
from herdgate_bridge.wire import compact_layout as layout
from herdgate_bridge.wire.compact_layout import Field, bits_of

BRIDGE = Path(__file__).parents[2] / "firmware_bridge"
HEADER = BRIDGE / "arduino/herdgate/src/herdgate_layout.h"
CODEC = BRIDGE / "lorawan/codec.js"
RECORD = (layout.COVERAGE, *layout.OPTIONAL)
SCALED = ("battery_mv", "fix_age_min", "confidence", "window_s")  # those of NOW that the C rounds from floats


def header():
    numbers = {f"MARK_{name}": f"0x{mark:X}" for name, mark in layout.MARKS.items()}
    numbers |= {
        "BRIEF_BYTES": layout.BRIEF_BYTES,
        "NOW_BYTES": compact.NOW_BYTES,
        "HEADER_BLOCK_BYTES": compact.HEADER_BYTES,
        "RECORD_BYTES": -(-bits_of(RECORD) // 8),
        "BRIEF_FIELD_COUNT": len(layout.BRIEF),
        "NUMBER_WRAP": layout.NUMBER_WRAP,
        "MANTISSA_BITS": layout.MANTISSA_BITS,
        "DOING_OTHER": layout.DOINGS.index("other"),
    }
    named = (*layout.NOW, *layout.HEADER, layout.AGE, layout.COVERAGE)
    numbers |= {f"{field.name}_BITS": field.bits for field in named}
    lines = [
        "/* The compact payload's layout. `make codecs` writes this from compact_layout.py. */",
        "#ifndef HERDGATE_LAYOUT_H\n#define HERDGATE_LAYOUT_H\n\n#include <stdint.h>\n",
        *(f"#define HG_{name.upper()} {value}" for name, value in numbers.items()),
        f"\nstatic const uint8_t HG_INTERVALS_MIN[] = {{{', '.join(map(str, layout.INTERVALS_MIN))}}};\n",
        "typedef struct {\n    uint8_t bits, floating;\n    float step, low;\n} hg_field;\n",
        *(
            f"static const hg_field HG_{field.name.upper()}_FIELD = {_c_field(field)};"
            for field in layout.NOW
            if field.name in SCALED
        ),
        "\n/* The fields of an interval. */\nenum {",
        *(f"    HG_AT_{field.name.upper()}," for field in RECORD),
        "    HG_FIELD_COUNT\n};\nstatic const hg_field HG_FIELDS[HG_FIELD_COUNT] = {",
        *(f"    {_c_field(field)}, /* {field.name} */" for field in RECORD),
        "};\n\n#endif\n",
    ]
    return "\n".join(lines)


def _c_field(field):
    return f"{{{field.bits}, {field.floating:d}, {float(field.step):.9}f, {float(field.low)}f}}"


def codec():
    shares = [Field(name, 8, 1 / totals.WHOLE) for name in ("coverage", *totals.MINUTES)]
    plain = {
        "mark": totals.MARK,
        "bytes": totals.PAYLOAD.itemsize,
        "start_wrap_min": totals.START_WRAP_MIN,
        "sending_s": totals.SENDING_S,
        "totals": [
            shares[0],
            Field("activity", 16, 0.1),
            *shares[1:],
            Field("lying_bouts", 8),
            Field("distance_m", 16),
        ],
        "status": [Field("fix_age_min", 8), layout.TEMPERATURE, Field("battery_mv", 8, 20)],
    }
    names = "MARKS BRIEF_BYTES INTERVALS_MIN NUMBER_WRAP MANTISSA_BITS DOINGS POSTURES"
    names += " NOW HEADER AGE COVERAGE OPTIONAL BRIEF"
    table = {name.lower(): getattr(layout, name) for name in names.split()}
    table |= {"shares": [share.name for share in layout.SHARES], "plain": plain}
    table |= {"ahead_s": totals.AHEAD_S, "early_s": totals.EARLY_S}
    text = f"var LAYOUT = {_javascript(table)};\n"
    return re.sub(r"^var LAYOUT = \{\n.*?^\};\n", text, CODEC.read_text(), count=1, flags=re.M | re.S)


def _javascript(value, indent=""):
    """With a line for each field."""
    inner = indent + "  "
    if isinstance(value, Field):
        return f"{{ {', '.join(f'{name}: {json.dumps(each)}' for name, each in value._asdict().items())} }}"
    if isinstance(value, dict):
        lines = [f"{inner}{name}: {_javascript(each, inner)}" for name, each in value.items()]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list | tuple) and isinstance(value[0], Field):
        return "[\n" + ",\n".join(inner + _javascript(each) for each in value) + f"\n{indent}]"
    return json.dumps(value)


def files():
    return {HEADER: header(), CODEC: codec()}


if __name__ == "__main__":
    for path, text in files().items():
        path.write_text(text)
