"""One cow's story: calving, cycling, insemination, checks, illness, and what became of her collar."""

import math

import numpy as np

from herdgate.core.durations import DAY_S, HOUR_S
from herdgate.core.herd.records import Record
from herdgate.simulation.farm.season import DRY, MILKERS, Happening, Season, Written

YEAR_S = 365 * DAY_S
WAIT_DAYS, CHECK_DAYS, DRY_FROM_DAYS, GIVE_UP_DAYS = 50, 32, 223, 300
# Chances.
LATE_TO_CYCLE, FIRST_HEAT_SILENT, HEAT_SILENT = 0.15, 0.6, 0.1
HEAT_NOTICED, HEAT_RECORDED = 0.8, 0.3
HOLDS, EMBRYO_LOST, ABORTS = 0.42, 0.15, 0.05
ILL_WHEN_FRESH, TREATED = 0.25, 0.8
# Times a year.
ILLNESSES, ESCAPES = 0.6, 0.15
COLLAR_FAULTS = {"low_battery": 0.15, "silent": 0.12, "fallen_off": 0.06}
SIRES = ("Atlas", "Borealis", "Comet")


class Life:
    """She is followed from long before the season, so that the herd starts in every stage of lactation."""

    def __init__(self, name: str, spare_collar: int, season: Season, rng: np.random.Generator) -> None:
        self.name, self._season, self._rng = name, season, rng
        self.happenings: list[Happening] = []
        self.written: list[Written] = []
        self.left_at = -math.inf
        while self.left_at <= season.start:  # a cow who was sold before the season is not in it
            self.happenings, self.written, self.left_at = [], [], math.inf
            calving = season.start - rng.uniform(1.2, 2.3) * YEAR_S
            while calving < season.end:
                calving = self._lactation(calving)
        self._mishaps(spare_collar)
        self._forget_other_times()

    def records_of(self, event: str) -> list[Record]:
        return [each.record for each in self.written if each.record.event == event]

    def _lactation(self, calved: float) -> float:
        """Returns when she next calves; never, if she is sold."""
        rng, found = self._rng, self._season.next_milking(calved + 2 * HOUR_S)
        self._happen("calving", calved, 0, rng.lognormal(0, 0.35))
        self._write("calved", calved, found=found)
        self._move(MILKERS, self._season.next_milking(found + HOUR_S))
        if rng.random() < ILL_WHEN_FRESH:
            self._fall_ill(calved + self._days(2, 12))
        late = rng.random() < LATE_TO_CYCLE
        heat = calved + (self._days(70, 130) if late else rng.lognormal(math.log(28), 0.3) * DAY_S)
        silent_chance, check = FIRST_HEAT_SILENT, math.inf
        while heat < calved + GIVE_UP_DAYS * DAY_S:
            noticed, silent_chance = self._heat(heat, silent_chance), HEAT_SILENT
            served = self._season.next_milking(heat + 8 * HOUR_S) + 2 * HOUR_S
            is_served = noticed and heat >= calved + WAIT_DAYS * DAY_S
            if check < (served if is_served else heat):
                self._check("open", check)
                check = math.inf
            heat += rng.normal(21.5, 1.6) * DAY_S
            if not is_served:
                continue
            self._write("inseminated", served, str(rng.choice(SIRES)))
            check = self._season.next_vet_visit(served + CHECK_DAYS * DAY_S)
            if rng.random() >= HOLDS:
                heat += self._days(8, 28) if rng.random() < EMBRYO_LOST else 0
                continue
            self._check("pregnant", check)
            if rng.random() >= ABORTS:
                return self._carry(served)
            heat, check = self._abort(served + self._days(60, 160)), math.inf
        self.left_at = self._season.next_milking(heat)
        self._write("left", self.left_at, "sold")
        return math.inf

    def _heat(self, time: float, silent_chance: float) -> bool:
        """Returns whether anybody noticed it."""
        rng = self._rng
        if rng.random() < silent_chance:
            self._happen("silent_heat", time, 8 * HOUR_S, rng.uniform(0, 0.2))
            return False
        hours = float(np.clip(rng.normal(14, 4), 5, 26))
        self._happen("heat", time, hours * HOUR_S, rng.lognormal(math.log(1.1), 0.45))
        noticed = rng.random() < HEAT_NOTICED
        if noticed and rng.random() < HEAT_RECORDED:
            self._write("heat", self._season.next_milking(time))
        return noticed

    def _check(self, result: str, time: float) -> None:
        self._write(result, time)
        self._happen("handled", time, 3 * HOUR_S)

    def _carry(self, served: float) -> float:
        dried_off = self._season.next_milking(served + DRY_FROM_DAYS * DAY_S) + 2 * HOUR_S
        self._write("dried_off", dried_off)
        self._move(DRY, dried_off)
        return served + self._rng.normal(281, 5) * DAY_S

    def _abort(self, time: float) -> float:
        """Returns her next heat. Half of all abortions are found only when she is seen in heat."""
        self._happen("abortion", time, DAY_S)
        heat = time + self._days(10, 30)
        if self._rng.random() < 0.5:
            self._write("aborted", self._season.next_milking(time))
            return heat
        self._heat(heat, silent_chance=0)
        self._check("open", self._season.next_vet_visit(heat))
        return heat + 21.5 * DAY_S

    def _fall_ill(self, time: float) -> None:
        strength = self._rng.uniform(0.1, 0.7)
        self._happen("illness", time, self._days(2, 7), strength)
        if strength > 0.2 and self._rng.random() < TREATED:
            treated = self._season.next_milking(time + self._days(0.5, 1.5)) + HOUR_S
            self._write("treated", treated, "antibiotic")
            self._happen("handled", treated, 5 * HOUR_S)

    def _move(self, group: str, time: float) -> None:
        self._write("moved", time, group)
        self._happen("handled", time, 8 * HOUR_S)

    def _mishaps(self, spare_collar: int) -> None:
        for time in self._by_chance(ILLNESSES):
            self._fall_ill(time)
        for time in self._by_chance(ESCAPES):
            self._happen("escape", time, min(self._season.next_milking(time) - time, 6 * HOUR_S))
        faults = [(time, fault) for fault, rate in COLLAR_FAULTS.items() for time in self._by_chance(rate)]
        if faults:
            time, fault = min(faults)
            swapped = self._season.next_milking(time + self._days(1, 5)) + HOUR_S
            self._happen(fault, time, swapped - time)
            self._write("collar", swapped, str(spare_collar))

    def _forget_other_times(self) -> None:
        """The farm's book begins with her last calving before the season."""
        start, end = self._season.start, min(self._season.end, self.left_at)
        first = max(each.time for each in self.records_of("calved") if each.time < start)
        self.written = sorted(
            (each for each in self.written if first <= each.record.time <= end),
            key=lambda each: each.record.time,
        )
        # A calving shows for some days beforehand.
        self.happenings = [each for each in self.happenings if first <= each.start < end + 3 * DAY_S]

    def _by_chance(self, times_a_year: float) -> list[float]:
        count = self._rng.poisson(times_a_year * self._season.days / 365)
        return self._rng.uniform(self._season.start, self._season.end, count).tolist()

    def _days(self, least: float, most: float) -> float:
        """In seconds."""
        return self._rng.uniform(least, most) * DAY_S

    def _happen(self, event: str, start: float, length_s: float, strength: float = 1) -> None:
        self.happenings.append(Happening(event, round(start), round(start + length_s), self.name, strength))

    def _write(self, event: str, time: float, value: str = "", found: float = -math.inf) -> None:
        record = Record(animal=self.name, event=event, time=time // 60 * 60, value=value)
        self.written.append(Written(max(time, found) + self._rng.uniform(0, 3) * HOUR_S, record))
