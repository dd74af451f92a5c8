"""Episodes with their watches, snoozes, and what keeps each rule from judging an animal."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from herdgate.store.migrations.snapshot_v1.parts import OWN_SENSOR, NewSnapshot, OldSnapshot, checksum

ANIMAL_KINDS = ("heat", "health", "calving", "geofence", "device")
RULES = {
    "heat": ("rise in activity",),
    "health": (
        *("drop in activity", "drop in rumination", "drop in eating"),
        *("long stillness", "cow down", "change in temperature"),
    ),
    "calving": ("signs of calving",),
}
GROUP_RULES = ("activity", "rumination", "eating")
HINDRANCES = ("nothing", "unworn", "gap", "alone", "seldom", "unlearned")
STORAGE_REASON = "the gateway's storage has had trouble"  # version 1 did not keep its words

Fields = dict[str, Any]


def upgrade(old: OldSnapshot, new: NewSnapshot) -> None:
    new.column("alerts.snoozed_until", old["alerts.snoozed_until"], -np.inf, ANIMAL_KINDS)
    new.record("alerts.hindrances", words=HINDRANCES)
    signs = [sign for rules in RULES.values() for sign in rules]
    for sensor in old.scored_sensors:
        numbers = old[f"alerts.{sensor}.hindered"] + 1  # words are numbered from 1
        new.column(f"alerts.{sensor}.hindrances", numbers, np.uint8(0), signs)

    # Version 1 did not note when `alerts` and `attention` last changed, but they held when it was saved.
    saved_at = old.msgpack("service").get("time") or float(np.nanmax(old["last_heard"], initial=0))
    new.column("alerts.told_at", np.full(len(old.names), saved_at), 0.0)
    book = old.msgpack("alerts.episodes")
    new.record(
        "alerts.episodes",
        animals=_of_animals(old, book["animals"]),
        gateway=_of_gateway(old, book["gateway"]),
        attention_checksum=book["attention"],
        attention_time=saved_at,
    )


def _of_animals(old: OldSnapshot, book: dict[str, list[Fields]]) -> dict[str, list[Fields]]:
    watches, animals = old["alerts.watch"], {}
    for slot, name in enumerate(old.names):
        if name in book:
            animals[name] = [_episode(each) for each in book[name]]
            for episode in animals[name]:
                if (kind := episode["kind"]) in RULES and episode["cleared"] is None:
                    episode["watch"] = _watch(
                        old, watches[slot, list(RULES).index(kind)].tolist(), RULES[kind]
                    )
    return animals


def _of_gateway(old: OldSnapshot, book: list[Fields]) -> list[Fields]:
    episodes = [_episode(each) for each in book]
    for episode in episodes:
        if episode["kind"] == "herd":
            episode["watch"] = _watch(old, old.memory["group_watch"][episode["subject"]], GROUP_RULES)
    if (onset := old.msgpack("service").get("storage_onset")) is not None:
        finding = {"reason": STORAGE_REASON, "onset": onset, "figures": {}, "severity": "critical"}
        episodes.append({"kind": "device", "fault": "storage", "raised": onset, "finding": finding})
    return episodes


def _episode(old: Fields) -> Fields:
    kind, fault, _ = old["cause"]
    same = ("raised", "finding", "origin", "subject", "acknowledged", "verdict")
    cleared = None if old["is_open"] else old["raised"]  # only the history knows when it ended
    return {"kind": kind, "fault": fault, "cleared": cleared} | {name: old[name] for name in same}


def _watch(old: OldSnapshot, watch: list[float], rules: Sequence[str]) -> Fields:
    high_at, calm_h, rule, source = watch
    sensor = next((each for each in old.scored_sensors if checksum(each) == source), OWN_SENSOR)
    return {"sensor": sensor, "rule": rules[int(rule)], "high_at": high_at, "calm_h": int(calm_h)}
