"""A farm of any size for the herd page, written straight into a state directory, with no service.

Bella is ill, Daisy is in heat, Clover is out of her paddock and Dora is not heard. So is one in every 120 of
the others, in turn.
"""

import json
import time
from contextlib import closing

import numpy as np
from msgspec import Raw, msgpack

from herdgate.core.durations import DAY_S, HOUR_S
from herdgate.core.herd.lists.cow import Calendar
from herdgate.core.herd.lists.observed import Heat, Observed, ObservedAnimal
from herdgate.core.herd.records import Record
from herdgate.core.history import EpisodeRow, HistoryRows, NamedRows
from herdgate.core.live import LiveAlert, LiveAnimal, LiveView, RollCall, SensorUsuals
from herdgate.files.config_file import load_config
from herdgate.messages import ListedPaddock, RuleStatus, iso_time
from herdgate.store.history import own_history
from herdgate.store.live_files import LiveWriter
from herdgate.store.observed_file import write_observed
from herdgate.store.records import RecordStore

NAMED = ("Bella", "Daisy", "Clover", "Dora")
ILL, IN_HEAT, OUT, UNHEARD = range(4)
TROUBLES = {
    ILL: ("health", None, "rumination 45% below her usual for 18 h, eating 40% below her usual; herd normal"),
    IN_HEAT: ("heat", None, "activity 2.5 times her usual for 9 h; herd normal"),
    OUT: ("geofence", "outside", "120 m outside River"),
}
PADDOCKS, LATITUDE, LONGITUDE, SIDE = ("River", "Hill", "Long Acre"), 46.8, 7.1, 0.004
SIGNALS = ("activity", "ruminating_min", "grazing_min")
INTERVAL_S = 900


class PageFarm:
    """All have quarter hours for the last `fine_days`. Before that, `fine` have, and the rest 4 h."""

    def __init__(self, folder, cows=30, days=40, now=None):
        self.folder, self.days, self.now = folder, days, now or time.time()
        self._clock_offset_s = self.now - time.time()
        self.names = [*NAMED, *(str(100 + number) for number in range(len(NAMED), cows))]
        self.trouble = np.arange(cows) % 120
        self.config_path = folder / "farm.toml"
        self._random = np.random.default_rng(0)

    def write(self, fine=(), fine_days=2, position_days=1):
        self.folder.mkdir(parents=True, exist_ok=True)
        self.config_path.write_text(
            'farm = "hill"\ntimezone = "Europe/Zurich"\nstate_dir = "state"\nregister = "herd.csv"\n'
            'alerts.fences = "paddocks.geojson"\n'
        )
        rows = [f"{n + 1},{name},{'dry' if n % 8 == 7 else 'milkers'}\n" for n, name in enumerate(self.names)]
        (self.folder / "herd.csv").write_text("".join(["collar,animal,group\n", *rows]))
        features = [_paddock(number, name) for number, name in enumerate(PADDOCKS)]
        (self.folder / "paddocks.geojson").write_text(
            json.dumps({"type": "FeatureCollection", "features": features})
        )
        config = load_config(self.config_path)
        config.state_dir.mkdir()
        RecordStore(config.state_dir).add(self._records())
        RecordStore(config.state_dir).note_heard(self.names)
        history = own_history(config)
        with closing(history.database):
            history.add_past(self._history(Calendar(self.now, config.zone), fine, fine_days, position_days))
        write_observed(config.state_dir, self._observed())
        return self

    def share(self, ahead_s=0, **changes):
        """Write the live view, which is good for 30 s. Its alerts are as yet unanswered."""
        config, written_at = load_config(self.config_path), time.time() + ahead_s
        now = written_at + self._clock_offset_s
        unheard = [self.names[cow] for cow in np.flatnonzero(self.trouble == UNHEARD)]
        fields = {
            "animals": {name: self._live(cow, now) for cow, name in enumerate(self.names)},
            "alerts": [
                self._alert(cow) for trouble in TROUBLES for cow in np.flatnonzero(self.trouble == trouble)
            ],
            "roll_call": RollCall(len(self.names), unheard),
        }
        offset_s = Calendar(self.now, config.zone).midnight(0) % DAY_S
        day = _rates(offset_s + (np.arange(24) + 0.5) * HOUR_S)
        usual = np.column_stack([day[name] for name in SIGNALS]).astype(np.float32).tobytes()
        writer = LiveWriter(config.state_dir)
        writer.write_view(LiveView(now, written_at, running=True, **fields | changes))
        writer.write_usuals({"imu": SensorUsuals(list(SIGNALS), dict.fromkeys(self.names, ("", usual)), {})})
        writer.close()
        return self

    def _records(self):
        """About ten a cow and year. Daisy has calved long enough ago to be bred."""
        life = {0: "calved", 3: "treated", 30: "heat", 75: "inseminated", 96: "heat", 97: "inseminated"}
        life |= {135: "pregnant", 200: "note", 250: "treated", 320: "dried_off"}
        for cow, name in enumerate(self.names):
            in_milk = 60 if self.trouble[cow] == IN_HEAT else (cow * 37 + 12) % 378
            for day, event in [*((day - 380, event) for day, event in life.items()), *life.items()]:
                if -self.days < day - in_milk < 0 or 0 <= day < in_milk:
                    note = "Hoof trimmed" if event == "note" else ""
                    moment = self.now - (in_milk - day) * DAY_S
                    yield Record(
                        time=moment, event=event, animal=name, note=note, made_by="Manager", made_at=moment
                    )

    def _history(self, calendar, fine, fine_days, position_days):
        everyone, is_fine = np.arange(len(self.names)), np.isin(self.names, fine)
        last = self.now // DAY_S * DAY_S
        for back in range(self.days, -1, -1):
            start = last - back * DAY_S
            is_quartered = is_fine | (back <= fine_days)
            rows = HistoryRows()
            for cows, interval_s in (
                (everyone[is_quartered], INTERVAL_S),
                (everyone[~is_quartered], 4 * HOUR_S),
            ):
                starts = np.arange(start, min(start + DAY_S, self.now - interval_s), interval_s)
                rows.totals.append(self._totals(cows, starts, interval_s))
            if back:
                day = self._totals(everyone, np.array([calendar.midnight(-back)]), DAY_S)
                del day.columns["interval_s"], day.columns["activity_index"]
                rows.days.append(day)
            if back <= position_days:
                rows.positions.append(self._positions(np.arange(start, min(start + DAY_S, self.now), 600)))
            rows.episodes = [self._episode(cow, start) for cow in everyone[back % 60 :: 60] if back > 2]
            yield rows
        troubled = np.flatnonzero(np.isin(self.trouble, list(TROUBLES)))
        yield HistoryRows(episodes=[self._episode(cow) for cow in troubled])

    def _totals(self, cows, starts, interval_s):
        who, times = np.repeat(cows, len(starts)), np.tile(starts, len(cows))
        rates, hours = _rates(times + interval_s / 2, flat=interval_s == DAY_S), interval_s / HOUR_S
        is_ill = (self.trouble[who] == ILL) & (times > self.now - 20 * HOUR_S)
        is_restless = (self.trouble[who] == IN_HEAT) & (times > self.now - 14 * HOUR_S)
        spread = 0.05 if interval_s == DAY_S else 0.2
        rates = {name: rate * self._random.lognormal(0, spread, len(who)) for name, rate in rates.items()}
        columns = {
            name: np.minimum(rates[name] * np.where(is_ill, 0.55, 1), 50) * hours for name in SIGNALS[1:]
        }
        columns["resting_min"] = np.maximum(60 * hours - sum(columns.values()), 0)
        columns["activity"] = rates["activity"] * np.where(is_restless, 2.5, 1)
        columns["activity_index"] = np.minimum(columns["activity"] / 160, 1)
        columns |= {"interval_s": np.full(len(who), interval_s), "coverage": np.ones(len(who))}
        return NamedRows([self.names[cow] for cow in who], times, columns, "imu")

    def _positions(self, times):
        count = len(self.names) * len(times)
        place = {
            "lat": LATITUDE + self._random.random(count) * SIDE,
            "lon": LONGITUDE + self._random.random(count) * SIDE,
        }
        return NamedRows(np.repeat(self.names, len(times)).tolist(), np.tile(times, len(self.names)), place)

    def _episode(self, cow, raised=None):
        """Her open one, or else a heat that is over."""
        kind, fault, reason = TROUBLES[IN_HEAT if raised else self.trouble[cow]]
        start = raised or self.now // 60 * 60 - 8 * HOUR_S
        return EpisodeRow(
            animal=self.names[cow],
            episode=f"{kind}/{iso_time(start)}",
            kind=kind,
            fault=fault,
            subject=None,
            severity="warning",
            reason=reason,
            figures={},
            onset=start - 8 * HOUR_S,
            raised=start,
            cleared=raised and raised + DAY_S,
        )

    def _alert(self, cow):
        episode = self._episode(cow)
        same = {
            name: getattr(episode, name)
            for name in ("animal", "episode", "kind", "fault", "severity", "reason")
        }
        times = {"raised": episode.raised, "onset": episode.onset}
        if episode.kind == "heat":
            times |= {"breed_from": self.now - HOUR_S, "breed_until": self.now + 16 * HOUR_S}
        times = {name: iso_time(moment) for name, moment in times.items()}
        return LiveAlert(**same, **times, verdict=None, trend="worse" if episode.kind == "health" else None)

    def _live(self, cow, now):
        heard = now - (5 * HOUR_S if self.trouble[cow] == UNHEARD else 60 + cow % 600)
        rules = {kind: RuleStatus("active", None, None) for kind in ("heat", "health", "geofence", "device")}
        rules["calving"] = RuleStatus("unavailable", None, "she is not near a due date")
        return LiveAnimal(
            self.names[cow],
            collar=str(cow + 1),
            is_in_book=True,
            last_heard=heard,
            behavior=("grazing", "ruminating", "resting")[cow % 3],
            mostly_over_s=INTERVAL_S,
            position_at=heard,
            latitude=LATITUDE + SIDE * (1.3 if self.trouble[cow] == OUT else cow * 0.37 % 1),
            longitude=LONGITUDE + SIDE * (cow * 0.113 % 1),
            paddock=None if self.trouble[cow] == OUT else PADDOCKS[0],
            activity_index=cow * 0.61 % 1,
            sensor="imu",
            battery_mv=3600.0 + cow * 7 % 500,
            packed_rules=Raw(msgpack.encode(rules)),
        )

    def _observed(self):
        heat = Heat(self.now - 16 * HOUR_S, self.now - HOUR_S, self.now + 16 * HOUR_S)
        animals = {
            name: ObservedAnimal(
                heats=(heat,) if trouble == IN_HEAT else (),
                rumination_min=(470,) * 35,
                rumination_day=int(self.now // DAY_S) + 719_162,
            )
            for name, trouble in zip(self.names, self.trouble, strict=True)
        }
        use = {"animal_hours": 900.0, "grazing_hours": 300.0, "rest_days": 0, "last_at_water": {}}
        return Observed(
            self.now, animals, [ListedPaddock(paddock="River", groups=["milkers"], animals=self.names, **use)]
        )


def _rates(times, flat=False):
    """A cow's usual at these times, for an hour: she grazes in the morning and the evening."""
    grazing = np.full(len(times), 0.5) if flat else np.sin((times / HOUR_S - 1) * np.pi / 12) ** 2
    return {"activity": 30 + 80 * grazing, "ruminating_min": 33 - 26 * grazing, "grazing_min": 42 * grazing}


def _paddock(number, name):
    west = LONGITUDE + number * SIDE
    ring = [[west + x * SIDE, LATITUDE + y * SIDE] for x, y in ((0, 0), (1, 0), (1, 1), (0, 1), (0, 0))]
    return {
        "type": "Feature",
        "properties": {"name": name},
        "geometry": {"type": "Polygon", "coordinates": [ring]},
    }
