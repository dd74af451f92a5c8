"""What a model must be fed. A bundle carries its recipe, and the agent computes what it names."""

from typing import Annotated

from msgspec import Meta, Struct

from herdgate_bridge.readings import ACCELEROMETER

Seconds = Annotated[float, Meta(ge=0.5, le=3600)]


class ImuRecipe(Struct, frozen=True, forbid_unknown_fields=True):
    """How samples are cut into windows, and which features each window gets."""

    sets: tuple[str, ...] = ()  # names in `IMU_SETS`
    channels: tuple[str, ...] = ACCELEROMETER
    window_s: Seconds = 5
    hop_s: Seconds = 5
    rate_hz: Annotated[float, Meta(gt=0)] = 10  # spectra end at half of this, and need a collar this fast
    fewest_samples: Annotated[int, Meta(ge=2)] = 5
    least_cover: Annotated[float, Meta(ge=0, le=1)] = 0.5  # the share of a window that must have samples
    shifts: Annotated[int, Meta(ge=0, le=60)] = 0  # earlier windows whose features come along
    align_bursts: bool = True  # a collar that samples in bursts begins a window with each

    def __post_init__(self) -> None:
        if round(self.window_s / self.hop_s, 6) % 1:
            raise ValueError("window_s must be a whole number of hops")


class GpsRecipe(Struct, frozen=True, forbid_unknown_fields=True):
    """How a track is cut into steps, and which metrics each step gets."""

    sets: tuple[str, ...] = ()  # names in `GPS_SETS`
    step_s: Annotated[int, Meta(ge=20, le=3600)] = 60
    span_s: Annotated[int, Meta(ge=20, le=14400)] = 300  # how far the metrics look ahead, and so their delay
    past_s: Annotated[int, Meta(ge=0, le=14400)] = 0  # how far they look back, if further than that
    longest_gap_s: Annotated[int, Meta(ge=20, le=14400)] = 180  # fixes further apart are not bridged

    def __post_init__(self) -> None:
        if self.span_s % self.step_s:
            raise ValueError("span_s must be a whole number of steps")


class Recipe(Struct, frozen=True, forbid_unknown_fields=True):
    """All the features that a bundle's heads may ask for."""

    imu: ImuRecipe = ImuRecipe()
    gps: GpsRecipe = GpsRecipe()
    mixed: bool = False  # whether IMU windows also get the GPS metrics of past fixes
