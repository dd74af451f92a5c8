"""Readings to features: the one path, which the agent and `train` share."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from herdgate.core.features.gps import GpsFeatures
from herdgate.core.features.imu import ImuFeatures
from herdgate.core.features.recipe import Recipe
from herdgate.core.features.tracks import Tracks
from herdgate.core.state import HerdState
from herdgate.core.streams import Progress, Streams
from herdgate_bridge.readings import Array, Readings, Rows

# Without samples for this long, and for so many of her periods, an animal's state comes from her position.
IMU_ABSENT_S, IMU_ABSENT_PERIODS = 120, 1.5


@dataclass
class Extract:
    """The windows, fixes and steps that some readings completed, each sorted by animal and time."""

    spans: Rows = field(default_factory=Rows)  # of motion, timed at their end
    windows: Rows = field(default_factory=Rows)  # IMU features, timed at their end
    fixes: Rows = field(default_factory=Rows)  # every believable fix
    track: Rows = field(default_factory=Rows)  # the fixes that tracks take, with the distance walked
    steps: Rows = field(default_factory=Rows)  # GPS metrics


class Extractor:
    """Turns the herd's samples and fixes into windows of IMU features and steps of GPS metrics."""

    def __init__(self, herd: HerdState, recipe: Recipe, *, every_step: bool) -> None:
        """Without `every_step`, GPS metrics are worked out only where no IMU tells what she does."""
        self._herd, self._every_step = herd, every_step
        self.imu_streams, self.fix_streams = Streams(herd, "imu"), Streams(herd, "fix")
        self.tracks = Tracks(herd)
        # This is set where no head can use her samples.
        self.imu_unfit = herd.column("imu.unfit", False, durable=True)
        self._accelerates = herd.column("imu.accelerates", False)
        self._imu, self._gps = ImuFeatures(herd, recipe.imu), GpsFeatures(herd, recipe.gps)
        self.imu_period_s = self._imu.period_s
        self.recipe = recipe

    def use(self, recipe: Recipe) -> None:
        """Change recipes. Samples and fixes in hand are kept for the new one."""
        self.recipe, self._gps.recipe = recipe, recipe.gps
        self._imu.use(recipe.imu)

    def feed(self, readings: Readings, now: float) -> Iterator[Extract]:
        """Take IMU readings or fixes that `Admission.admit` has given slots."""
        if readings.kind == "imu":
            samples = self._complete(readings.only((*self._imu.channels, "follows")))
            yield from map(self._from_samples, self.imu_streams.admit(samples, now, self._imu.open_s))
        elif readings.kind == "fix":
            for progress in self.fix_streams.admit(readings, now):
                if readings.beside_totals:  # her collar has counted her minutes and her distance itself
                    yield Extract(fixes=self.tracks.advance(progress)[0])
                else:
                    yield self._from_fixes(progress)

    def finish(self) -> Iterator[Extract]:
        """The recording is over: close what is open."""
        everyone = np.arange(len(self._herd))
        last_samples = self.imu_streams.latest[everyone]
        extract = self._from_samples(self.imu_streams.finish())
        self.imu_streams.latest[everyone] = last_samples  # the last steps still ask whether she had an IMU
        yield extract
        yield self._from_fixes(self.fix_streams.finish())

    def hears(self, who: Array) -> Array:
        """Whether each animal has ever sent samples or fixes."""
        return np.isfinite(np.maximum(self.imu_streams.heard[who], self.fix_streams.heard[who]))

    def lacks_imu(self, who: Array, time: Array) -> Array:
        absent_s = np.maximum(IMU_ABSENT_S, IMU_ABSENT_PERIODS * self.imu_period_s[who])
        return (self.imu_streams.latest[who] < time - absent_s) | self.imu_unfit[who]

    def _complete(self, samples: Rows) -> Rows:
        """The samples less those that lack the acceleration their collar usually sends.

        One such sample would make every feature of its window unknown.
        """
        whole = np.isfinite(samples["ax"] + samples["ay"] + samples["az"])
        if whole.all():
            self._accelerates[samples.who] = True
            return samples
        self._accelerates[samples.who[whole]] = True
        kept = whole | ~self._accelerates[samples.who]
        self._herd.counts["incomplete_samples"] += len(samples) - int(kept.sum())
        return samples.take(kept)

    def _from_samples(self, progress: Progress) -> Extract:
        spans, windows = self._imu.advance(progress)
        if self.recipe.mixed and len(windows):
            windows.columns |= self._gps.past(windows, len(self._herd))
        return Extract(spans=spans, windows=windows)

    def _from_fixes(self, progress: Progress) -> Extract:
        fixes, progress = self.tracks.advance(progress)
        track = progress.rows
        if not (self._every_step or self.recipe.mixed):
            progress.rows = track.take(self.lacks_imu(track.who, track.time))
        return Extract(fixes=fixes, track=track, steps=self._gps.advance(progress))
