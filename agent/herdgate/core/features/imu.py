"""Samples to the features of each window that closes."""

import math
from collections.abc import Callable

import numpy as np
from msgspec import Struct

from herdgate.core import grouped
from herdgate.core.features import motion
from herdgate.core.features.bursts import Bursts, stand_for_pauses
from herdgate.core.features.lone_samples import LoneSamples
from herdgate.core.features.moments import moments
from herdgate.core.features.mounting_free import mounting_free
from herdgate.core.features.quantiles import quantiles
from herdgate.core.features.recipe import ImuRecipe
from herdgate.core.features.windows import Block, Features, Windows, stand_for_themselves
from herdgate.core.state import HerdState
from herdgate.core.streams import Progress
from herdgate_bridge.readings import ACCELEROMETER, Rows

IMU_SETS: dict[str, Callable[[Block, ImuRecipe], Features]] = {
    "moments": moments,
    "mounting_free": mounting_free,
    "quantiles": quantiles,
}
# What a window's row has besides its features.
ABOUT_WINDOW = (
    *("samples", "seconds", "rate_hz", "activity", "gravity_g", "usable"),
    # In the totals, its `seconds` times its `weight` are spread over the time that it stands for.
    *("weight", "stands_for_s", "stands_until"),
    "leftover",  # the end of a burst, too short to classify
)


class MadeWith(Struct):
    """The recipe of the windows that are kept for their successors to look back on."""

    recipe: ImuRecipe | None = None


class ImuFeatures:
    """Keeps the samples of each animal's open windows, and gives the features of those that close."""

    def __init__(self, herd: HerdState, recipe: ImuRecipe) -> None:
        self._herd = herd
        self._samples = herd.buffer("samples")
        self._earlier = herd.buffer("earlier_windows")
        self._earlier_made = herd.record("earlier_windows", MadeWith)
        self._bursts, self._lone_samples = Bursts(herd), LoneSamples(herd)
        self.period_s = herd.column("imu.period_s", 0.0)  # what her last span of motion stood for
        self.use(recipe)

    def use(self, recipe: ImuRecipe) -> None:
        self.recipe = recipe
        self.channels = tuple(dict.fromkeys(ACCELEROMETER + recipe.channels))
        self.open_s = math.gcd(round(recipe.hop_s * 1000), motion.SPAN_S * 1000) / 1000

    def advance(self, progress: Progress) -> tuple[Rows, Rows]:
        """The closed spans of motion and the closed windows of the recipe, both timed at their end."""
        recipe = self.recipe
        progress, runs = self._bursts.align(progress, recipe.hop_s if recipe.align_bursts else None)
        self._samples.add(progress.rows.only(self.channels))
        wanted = progress.crossed(self.open_s)
        if not progress.ordered:
            wanted[progress.rows.who] = True
        samples = self._samples.pull(wanted)
        if not len(samples):
            return Rows(), Rows()
        if not progress.ordered:
            distinct = grouped.starts(grouped.key(samples.who, samples.time))
            self._herd.counts["repeated_readings"] += len(samples) - len(distinct)
            samples = samples.take(distinct)
        needed_from = np.minimum(
            np.floor(progress.until / motion.SPAN_S) * motion.SPAN_S,
            (np.floor(progress.until / recipe.hop_s) + 1) * recipe.hop_s - recipe.window_s,
        )
        self._samples.add(samples.take(np.flatnonzero(samples.time >= needed_from[samples.who])))

        windows = Windows(samples, progress, motion.SPAN_S, motion.SPAN_S)
        spans = about = _about(windows, runs, motion.SPAN_S, motion.SPAN_S)
        self._lone_samples.measure(spans, samples, windows.first)
        self.period_s[spans.who] = spans["stands_for_s"]
        if (recipe.window_s, recipe.hop_s) != (motion.SPAN_S, motion.SPAN_S):
            windows = Windows(samples, progress, recipe.window_s, recipe.hop_s)
            about = _about(windows, runs, recipe.window_s, recipe.hop_s)
        # The slack is for rounding in Unix seconds, which must not decide on a window that has just enough.
        enough = (windows.count >= recipe.fewest_samples) & (
            about["seconds"] >= (recipe.least_cover - 1e-5) * recipe.hop_s
        )
        about.columns["usable"] = enough & motion.believable(about["gravity_g"])
        about.columns["leftover"] = about["leftover"] & ~enough & recipe.align_bursts
        rows = windows.measure(self._features)
        if len(unusable := np.flatnonzero(~about["usable"])):
            for column in rows.columns.values():
                column[unusable] = np.nan
        rows.columns |= self._shifted(rows, progress) | about.only(ABOUT_WINDOW).columns
        return spans, rows

    def _features(self, block: Block) -> Features:
        return {
            name: value
            for each in self.recipe.sets
            for name, value in IMU_SETS[each](block, self.recipe).items()
        }

    def _shifted(self, rows: Rows, progress: Progress) -> Features:
        """The features of earlier windows, as `name@1` and so on. A missing one repeats the current."""
        shifts, window_s = self.recipe.shifts, self.recipe.window_s
        if not shifts:
            return {}
        if self._earlier_made.recipe not in (None, self.recipe):  # another recipe's windows are of no use
            self._earlier.pull(np.ones(len(self._herd), bool))
        self._earlier_made.recipe = self.recipe
        self._earlier.add(rows.only(rows.columns))
        earlier = self._earlier.pull(progress.crossed(self.open_s))
        self._earlier.add(earlier.take(earlier.time > progress.until[earlier.who] - (shifts + 1) * window_s))
        times = rows.time - window_s * np.arange(1, shifts + 1)[:, None]
        index = grouped.find(grouped.key(earlier.who, earlier.time), grouped.key(rows.who, times))
        shifted: Features = {}
        for name, current in rows.columns.items():
            values = np.append(earlier.get(name), np.float32("nan"))[index]
            values = np.where(np.isnan(values), current, values)
            shifted |= {f"{name}@{shift + 1}": values[shift] for shift in range(shifts)}
        return shifted


def _about(windows: Windows, runs: Rows | None, length_s: float, hop_s: float) -> Rows:
    """Each window's motion, and the `seconds` of its hop that count as observed."""
    rows = windows.measure(motion.motion)  # without columns, if no window has samples enough
    rows.columns = {name: rows.get(name) for name in ("activity", "gravity_g", "rate_hz")}
    # One sample short is still a whole window: the rate need not divide its length.
    cover = np.nan_to_num(windows.count / rows["rate_hz"] / length_s)
    whole = (windows.count + 1) >= rows["rate_hz"] * length_s + 1e-3
    rows.columns |= {"samples": windows.count, "seconds": hop_s * np.where(whole, 1, cover)}
    stand_for_themselves(rows, hop_s)
    if runs is not None:
        stand_for_pauses(rows, runs, hop_s)
    return rows
