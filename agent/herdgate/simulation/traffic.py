"""A simulated herd's collars, as the frames that a receiver would pass on."""

import math
import time
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from herdgate.core.durations import DAY_S, HOUR_S
from herdgate.core.geo import LocalFrame
from herdgate.simulation import signals
from herdgate.simulation.events import Event
from herdgate.simulation.routine import PADDOCK_M, STEP_S, Routine
from herdgate_bridge.readings import Array
from herdgate_bridge.wire.frames import GNSS, IMU, IMU_HEADER, STATUS, STATUS_PAYLOAD, encode_frame
from herdgate_bridge.wire.nmea import KNOT_M_S

START = 1780272000  # 2026-06-01, midnight UTC
FARM = LocalFrame(46.85, 7.55)  # around the middle of the paddock
RANGE_G, RANGE_DPS = 4, 500
FIELD_UT = np.array([21, 0, -43], np.float32)
STATUS_PERIOD_S = 60
FEVER_C = 1.5
GPS_ERROR_M, GPS_DRIFT_S = 2.5, 120


class Simulator:
    """A herd whose collars, numbered from 1, send frames. The same arguments give the same bytes."""

    def __init__(
        self,
        cows: int = 12,
        *,
        start: int = START,
        seed: int = 0,
        rate_hz: int = 20,
        axes: int = 9,
        fix_period_s: int = 1,
        events: Sequence[Event] = (),
        first_collar: int = 1,
    ) -> None:
        """`rate_hz` or `fix_period_s` of 0 leaves that sensor out; `axes` is 3, 6 or 9."""
        self.cows, self.start, self.time = cows, start, start
        self._first_collar = first_collar
        self.history: list[Array] | None = None  # set to a list to collect what each cow did at each step
        self._rate_hz, self._sensors, self._fix_period_s = rate_hz, axes // 3, fix_period_s
        self._rng = rng = np.random.default_rng(seed)
        self._routine = Routine(cows, start, events, rng)
        self._loops = signals.loops(rate_hz or 1, rng)
        self._mountings = signals.mountings(cows, rng)
        self._offsets = rng.integers(signals.LOOP_S, size=cows)
        self._gps_error = np.zeros(cows, complex)
        self._sequences = [0] * cows
        self._seconds = self._run()

    def frames(self, seconds: int) -> bytes:
        """The whole herd's frames for the next `seconds`."""
        self.time += seconds
        return b"".join(islice(self._seconds, seconds))

    @staticmethod
    def paddock() -> dict[str, Any]:
        """The fence that the cows keep within, as GeoJSON."""
        corners = np.array([1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j, 1 + 1j])
        lat, lon = FARM.to_degrees(corners.real * PADDOCK_M[0], corners.imag * PADDOCK_M[1])
        geometry = {"type": "Polygon", "coordinates": [np.column_stack([lon, lat]).round(7).tolist()]}
        feature = {"type": "Feature", "properties": {"name": "home paddock"}, "geometry": geometry}
        return {"type": "FeatureCollection", "features": [feature]}

    def _run(self) -> Iterator[bytes]:
        for begin in range(self.start, 2**40, STEP_S):
            step = self._routine.step()
            if self.history is not None:
                self.history.append(step["doing"])
            fading = math.exp(-STEP_S / GPS_DRIFT_S)
            drift = self._rng.normal(0, GPS_ERROR_M * math.sqrt(1 - fading**2), (2, self.cows))
            error, self._gps_error = self._gps_error, fading * self._gps_error + drift[0] + 1j * drift[1]
            heard = np.flatnonzero(~step["silent"]).tolist()
            samples = self._samples(step, begin) if self._rate_hz else None
            for second in range(begin, begin + STEP_S):
                payloads = {}
                if samples is not None:
                    payloads[IMU] = [row.tobytes() for row in samples[second - begin]]
                if self._fix_period_s and second % self._fix_period_s == 0:
                    origin, way = step["place"] + error, step["goal"] - step["place"]
                    place = origin + (way + self._gps_error - error) * (second - begin) / STEP_S
                    payloads[GNSS] = _sentences(second, place, abs(way) / STEP_S)
                if second % STATUS_PERIOD_S == 0:
                    payloads[STATUS] = self._status(step, second)
                yield b"".join(self._frames(payloads, heard, second))

    def _frames(self, payloads: dict[int, list[bytes]], heard: list[int], second: int) -> Iterator[bytes]:
        for cow in heard:
            for kind, by_cow in payloads.items():
                self._sequences[cow] += 1
                yield encode_frame(
                    kind, self._first_collar + cow, second * 1000, by_cow[cow], self._sequences[cow]
                )

    def _samples(self, step: dict[str, Array], begin: int) -> Array:
        """The bytes of IMU payloads: (seconds, cows, bytes)."""
        seconds = (begin + np.arange(STEP_S) + self._offsets[:, None]) % signals.LOOP_S
        felt = self._loops[step["doing"][:, None], seconds]
        # The loops hold motion, rotation and gravity. A collar sends acceleration, rotation and the field.
        felt[..., 0, :] = felt[..., 0, :] * step["vigor"][:, None, None, None] + felt[..., 2, :]
        felt[..., 2, :] = FIELD_UT
        felt = felt[..., : self._sensors, :]
        felt *= np.array([32768 / RANGE_G, 32768 / RANGE_DPS, 10], np.float32)[: self._sensors, None]
        counts = (felt.reshape(self.cows, -1, 3) @ self._mountings).round().astype("<i2")
        body = counts.reshape(self.cows, STEP_S, -1).transpose(1, 0, 2).copy().view(np.uint8)
        fields = (round(1e6 / self._rate_hz), 2**self._sensors - 1, RANGE_G, RANGE_DPS)
        header = np.array([fields], IMU_HEADER).view(np.uint8)
        return np.concatenate([np.broadcast_to(header, (STEP_S, self.cows, len(header))), body], axis=2)

    def _status(self, step: dict[str, Array], second: int) -> list[bytes]:
        air = 14 - 6 * math.cos(2 * math.pi * (second % DAY_S / HOUR_S - 3) / 24)
        degrees = np.where(step["drop"], air, 27 + air / 3)
        degrees[step["sick"]] += FEVER_C
        degrees += self._rng.normal(0, 0.2, self.cows)
        status = np.empty(self.cows, STATUS_PAYLOAD)
        status["centidegrees"] = 100 * degrees
        status["battery_mv"] = np.where(step["battery"], 3150, 3950 - self._offsets // 2)
        return [each.tobytes() for each in status]


def _sentences(second: int, place: Array, speed_m_s: Array) -> list[bytes]:
    """Each cow's RMC and GGA."""
    clock, date = time.strftime("%H%M%S.00 %d%m%y", time.gmtime(second)).split()
    # NMEA writes whole degrees and then minutes, as one number.
    lat, lon = (degrees // 1 * 100 + degrees % 1 * 60 for degrees in FARM.to_degrees(place.real, place.imag))
    spots = [
        f"{north:010.5f},N,{east:011.5f},E" for north, east in zip(lat.tolist(), lon.tolist(), strict=True)
    ]
    knots = (speed_m_s / KNOT_M_S).tolist()
    rmc = [
        f"GNRMC,{clock},A,{spot},{speed:05.3f},,{date},,,A" for spot, speed in zip(spots, knots, strict=True)
    ]
    gga = [f"GNGGA,{clock},{spot},1,09,0.98,612.4,M,47.3,M,," for spot in spots]
    return [first + second for first, second in zip(_with_checksums(rmc), _with_checksums(gga), strict=True)]


def _with_checksums(bodies: list[str]) -> list[bytes]:
    text = np.array(bodies, "S")
    sums = np.bitwise_xor.reduce(text.view(np.uint8).reshape(len(text), -1), axis=1)
    return [b"$%s*%02X\r\n" % pair for pair in zip(text.tolist(), sums.tolist(), strict=True)]
