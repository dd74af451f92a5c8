"""herdgate_recipe.h: the recipe, and the constants of the gateway's own features."""

from herdgate.core.behavior import classifier, familiarity
from herdgate.core.features import lone_samples, motion, mounting_free, quantiles
from herdgate.core.streams import JUMP_S
from herdgate_models.firmware.c_source import Header, c_float, c_string
from herdgate_models.firmware.collar import Collar

# A window that is stretched to the recipe's rate can come out this much longer than one taken at it.
SPARE_SAMPLES = 2


def recipe_header(collar: Collar) -> Header:
    recipe = collar.recipe
    header = Header("herdgate_recipe.h", "How samples are cut into windows, and the features' constants.")
    header.define(
        HG_CHANNELS=len(recipe.channels),
        HG_CHANNEL_NAMES=c_string(",".join(recipe.channels)),
        HG_SENSOR_HZ=c_float(collar.sensor_hz),
        HG_RATE_HZ=c_float(recipe.rate_hz),
        HG_WINDOW_MS=f"{round(1000 * recipe.window_s)}U",
        HG_HOP_MS=f"{round(1000 * recipe.hop_s)}U",
        HG_JUMP_MS=f"{1000 * JUMP_S}U",
        HG_LONE_GAP_MS=f"{1000 * lone_samples.USUAL_GAP_S}U",
        HG_MAX_SAMPLES=collar.max_samples,
        HG_FEWEST_SAMPLES=recipe.fewest_samples,
        HG_LEAST_COVER=c_float(recipe.least_cover),
        HG_MIN_CHANCE=c_float(classifier.MIN_CHANCE),
        HG_LEAST_DOUBT=c_float(familiarity.MIN_CHANCE),
    )
    # Samples are forgotten before they are four of the longest windows old, so 16 bits mostly tell their age.
    header.add(f"typedef uint{16 if 4000 * collar.longest_s < 2**16 else 32}_t hg_stamp;")
    header.table("HG_BELIEVABLE_G", motion.BELIEVABLE_G)
    if "mounting_free" in recipe.sets:
        _add_mounting_free(header, collar)
    if "quantiles" in recipe.sets:
        _add_quantiles(header, collar)
    return header


def _window_samples(collar: Collar) -> int:
    return round(collar.recipe.window_s * collar.recipe.rate_hz)


def _add_mounting_free(header: Header, collar: Collar) -> None:
    header.add("", "/* For herdgate_mounting_free.h */")
    header.define(
        HG_RATE_MILLIHERTZ=f"{round(1000 * collar.recipe.rate_hz)}U",
        HG_WINDOW_SAMPLES=_window_samples(collar),
        HG_MAX_RESAMPLED=_window_samples(collar) + SPARE_SAMPLES,
        HG_MIN_SAMPLES=mounting_free.MIN_SAMPLES,
        HG_MIN_RATE_SHARE=c_float(mounting_free.MIN_RATE_SHARE),
        HG_FLOOR_G2=c_float(mounting_free.FLOOR_G2),
        HG_LAG_STEP_S=c_float(mounting_free.LAGS_S[0]),
        HG_LAGS=len(mounting_free.LAGS_S),
        HG_SHORT_LAGS=mounting_free.SHORT_LAGS,
    )
    header.table("HG_BAND_EDGES_HZ", mounting_free.BAND_EDGES_HZ)
    header.table("HG_BROAD_EDGES_HZ", mounting_free.BROAD_EDGES_HZ)
    header.table("HG_RHYTHM_HZ", [mounting_free.DRIFT_HZ, mounting_free.BAND_EDGES_HZ[-1]])
    header.table("HG_SIZE_PERCENTS", mounting_free.QUANTILES, "uint16_t")


def _add_quantiles(header: Header, collar: Collar) -> None:
    header.add("", "/* For herdgate_quantiles.h */")
    has = set(collar.recipe.channels)
    header.table(
        "HG_SENSOR_NOISE", [noise for names, noise in quantiles.SENSORS.values() if set(names) <= has]
    )
    header.table("HG_LEVEL_PERCENTS", quantiles.QUANTILES)
