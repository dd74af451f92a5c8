"""The names that columns usually go by."""

import re
import unicodedata
from functools import lru_cache
from typing import Literal, NamedTuple

from herdgate_bridge.columns.units import GROUPS, UNITS, unit_key
from herdgate_bridge.readings import TOTALS


def _axes(letter: str, stems: str) -> dict[str, str]:
    return {letter + axis: " ".join(f"{stem}{axis} {axis}{stem}" for stem in stems.split()) for axis in "xyz"}


def _sides(letters: str, stems: str) -> str:
    endings = ("dir", "direction", "hem", "hemisphere", "ref")
    named = (stem + ending for stem in stems.split() for ending in endings)
    return " ".join([letters, f"{letters}indicator", stems.split()[0] + letters, *named])


# Each standard name, then its other spellings as `key` gives them. Of two in one file, the earlier is taken.
USUAL = {
    "time": "datetime dateandtime timestamp isotime fixtime acquisitiontime acqtime gpstime rtctime "
    "unixtime unix epoch epochtime timeofday hour ts t millis micros",
    "date": "fixdate gpsdate rtcdate day",
    "day_zero": "",
    "start": "starttime begin from",
    "end": "endtime stop stoptime until to",
    "animal": "animalid animalname animalnumber animalno cow cowid cowname cownumber cowno individual "
    "individualid individuallocalidentifier subject eartag collar collarid collarnumber collarno tagid "
    "device deviceid idanimal idcow idcollar idtag iddevice taglocalidentifier id",
    "behavior": "behaviour label",
    "posture": "",
    "sequence": "",
    "sensor": "",
    "model": "",
    **_axes("a", "acc accel acceleration accelerometer accelerationraw"),
    **_axes("g", "gyr gyro gyroscope angularvelocity"),
    **_axes("m", "mag magnet magnetometer magneticfield"),
    "temperature": "temp externaltemperature imudegc",
    "battery_mv": "",
    "lat": "latitude latitudens locationlat gpslat gpslatitude",
    "lon": "longitude longitudeew lng long locationlong locationlon gpslon gpslong gpslng gpslongitude",
    "north_south": _sides("ns", "lat latitude"),
    "east_west": _sides("ew", "lon long lng longitude"),
    "hdop": "gpshdop dop gpsdop",
    "satellites": "sats sat nsat numsats satcount gpssatellitecount",
    "speed_m_s": "",
    "altitude_m": "altitude alt altmsl elevation ele",
    **dict.fromkeys(TOTALS, ""),
    "activity": "motionindex activitycount activitycounts odba",
    "grazing_min": "grazing grazingtime eating eatingtime feeding feedingtime",
    "ruminating_min": "ruminating rumination ruminationtime ruminatingtime rawrumination rawruminationdata",
    "resting_min": "resting restingtime",
    "walking_min": "walking walkingtime",
    "lying_min": "lying lyingtime",
    "interval_s": "",
    "coverage": "",
    "gravity_g": "",
}
# A column of names under one of these holds collars' ids, which are never taken for animals' names.
COLLAR_WORDS = re.compile(
    r"(id)?(collar|device|dev|logger|sensor|node|serial|product)(id|no|nr|number|name|eui|serial)?"
    r"|tagid|idtag|taglocalidentifier|eui"
)
# These mean too many things to be taken without a unit.
WITH_UNIT = {"speed": "speed_m_s", "battery": "battery_mv", "interval": "interval_s"}
ZONED_RANKS_AHEAD = 100  # a time that names its zone is taken before any that does not
OWN_UNIT = {"millis": "ms", "micros": "us", "hour": "h"}

ZONE = re.compile(
    r"(?<![a-z])(?:(?:utc|gmt)(?:\s*[+-]\s*\d\d?(?::?\d\d)?)?|local|[cew]es?t|a?[ecmp][sd]t|nz[sd]t)(?![a-z])"
    r"|(?:africa|america|asia|atlantic|australia|etc|europe|indian|pacific)/[\w/+-]+",
    re.IGNORECASE,
)
BRACKETS = re.compile(r"[(\[]([^)\]]*)[)\]]")


@lru_cache(4096)
def key(text: str) -> str:
    """What is left of a name without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", text).casefold())


@lru_cache(4096)
def bare_key(header: str) -> str:
    """The `key` of a header without what it has in brackets."""
    return key(BRACKETS.sub("", unicodedata.normalize("NFKC", header)))


_SPELLINGS = {
    spelling: (name, rank)
    for name, others in USUAL.items()
    for rank, spelling in enumerate([key(name), *others.split()])
}


class Heading(NamedTuple):
    """What a header cell says."""

    name: str | None = None  # the standard name
    rank: int = 0
    unit: str = ""
    zone: str = ""


@lru_cache(4096)
def heading(header: str) -> Heading:
    text = re.sub(r"(?<=[a-z])(?=[A-Z]{2})", " ", unicodedata.normalize("NFKC", header).strip())
    if zone := ZONE.search(text):
        rest = heading(ZONE.sub("", text) if key(text) != key(zone[0]) else "time")
        if rest.name in ("time", "date", "start", "end"):
            # Loggers that write both give UTC and local time.
            if zone[0].lower() == "local":
                return rest._replace(zone="")
            return rest._replace(rank=rest.rank - ZONED_RANKS_AHEAD, zone=zone[0])
    unit = next((inside.strip() for inside in BRACKETS.findall(text) if inside.strip()), "")
    stem = BRACKETS.sub("", text).strip()
    readings = [(key(stem), unit)]
    readings += [(key(stem[: cut.start()]), stem[cut.end() :]) for cut in re.finditer(r"[ _./-]+", stem)]
    for nth, (spelling, unit) in enumerate(readings):
        name, rank = _SPELLINGS.get(spelling) or (WITH_UNIT.get(spelling), 1)
        has_unit = unit_key(unit) in UNITS.get(GROUPS.get(name or "", ""), ())
        if name and (has_unit or (nth == 0 and spelling not in WITH_UNIT)):
            return Heading(name, rank, unit or OWN_UNIT.get(spelling, ""))
    return Heading(unit=readings[0][1])


def standard_name(header: str) -> str | None:
    return heading(header).name


def whose_names(header: str) -> Literal["collars", "either"]:
    """What a column of names holds, as `Provenance.names` says it."""
    return "collars" if COLLAR_WORDS.fullmatch(bare_key(header)) else "either"
