"""A copy of the source gets a total, a signal and a rule, and carries on from what this source stored."""

import csv
import io
import os
import shutil
import time
from pathlib import Path

import numpy as np
import pytest

from herdgate.messages import iso_time
from support.broker import Subscriber, wait_for
from support.command import herdgate, payloads
from support.gateway import Gateway
from support.totals import DAY, HOUR, herd_totals, write_csv

ROOT = Path(__file__).parents[2]
NEW_TOTAL = '    "drinking_min": Total("Observed minutes of drinking"),\n'
NEW_RULE = '''"""She drinks far less than usual."""

from herdgate.core.alerts.measures import Comparison, Rule, beyond
from herdgate.core.alerts.signals import Measure, Signal
from herdgate_bridge.readings import Array

DRINKING = Measure("drinking", Signal("drinking_min", "drinking"), 24, "ratio", 0.1)
MIN_DROP = 0.5


def score(cows: Comparison) -> Array:
    own, departure, _ = cows.of(DRINKING)
    return beyond(-own, -departure, MIN_DROP)


RULE = Rule("health", "drop in drinking", score, (DRINKING,))
'''


def edit(path, old, new):
    text = path.read_text()
    assert text.count(old) == 1, old
    path.write_text(text.replace(old, new))


def last_interval(messages):
    return max((each["time"] for each in payloads(messages, "8/activity")), default=None)


@pytest.fixture
def extended(tmp_path):
    """The environment in which the copy runs. The new rows come first, so that every old place moves."""
    source = tmp_path / "source"
    agent = shutil.copytree(ROOT / "agent" / "herdgate", source / "herdgate")
    bridge = shutil.copytree(ROOT / "firmware_bridge" / "herdgate_bridge", source / "herdgate_bridge")
    rules = agent / "core" / "alerts" / "rules"
    edit(bridge / "readings.py", "\nTOTALS = {\n", "\nTOTALS = {\n" + NEW_TOTAL)
    (rules / "thirst.py").write_text(NEW_RULE)
    edit(
        rules / "table.py",
        "\nRULES = (\n",
        "from herdgate.core.alerts.rules import thirst\n\nRULES = (\n    thirst.RULE,\n",
    )
    # Neither of these is needed for the above. They must lose nothing either.
    edit(rules / "table.py", "\nMEASURES = ", "RULES = RULES[:1] + RULES[:0:-1]\nMEASURES = ")
    edit(agent / "alert_kinds.py", '"device", "fallen_off"', '"device", "dropped"')
    return {"PYTHONPATH": os.pathsep.join([str(source), *os.environ.get("PYTHONPATH", "").split(os.pathsep)])}


def test_a_new_total_signal_and_rule_lose_nothing_and_work(tmp_path, broker, extended):
    start = (time.time() // DAY - 17) * DAY
    totals = herd_totals(days=16, interval_s=HOUR, start=start)
    hour, cow = (totals.time - start) / HOUR, totals.who + 1
    totals["activity"][(cow == 1) & (hour >= 152) & (hour < 166)] *= 2.5  # in heat when the code changes
    totals["activity"][(cow == 3) & (hour >= 174) & (hour < 200)] *= 0.3  # ill just after
    for name in ("activity", "ruminating_min", "grazing_min"):
        totals[name][(cow == 2) & (hour >= 100) & (hour < 170)] = 0  # her collar is off
    before = totals.take(hour < 164)
    totals.columns["drinking_min"] = np.where((cow == 4) & (hour >= 340), 0.25, 2.0)
    after = totals.take(hour >= 164)

    with Subscriber(broker) as seen:
        for rows, environment in (before, {}), (after, extended):
            with Gateway(tmp_path, broker, 'timezone = "UTC"', 'format = "csv"', env=environment) as service:
                service.write(write_csv(rows, tmp_path / "totals.csv").read_bytes() + b"\n")
                wait_for(lambda rows=rows: last_interval(seen.messages) == iso_time(rows.time[-1]))
        wait_for(lambda: len({each["id"] for each in payloads(seen.messages, "daily")}) == 8 * 16)
    assert "set aside" not in service.log

    alerts = {each["id"]: each for each in payloads(seen.messages, "alert")}.values()
    assert sorted((each["animal"], each["fault"] or each["kind"], each["status"]) for each in alerts) == [
        *(("1", "heat", "cleared"), ("1", "heat", "raised")),
        *(("2", "dropped", "cleared"), ("2", "dropped", "raised")),
        *(("2", "fallen_off", "cleared"), ("2", "fallen_off", "raised")),
        *(("3", "health", "cleared"), ("3", "health", "raised")),  # so her baselines were kept
        ("4", "health", "raised"),
    ]
    assert payloads(seen.messages, "4/alert")[0]["reason"].startswith("drinking 88% below her usual")
    assert payloads(seen.messages, "5/activity")[-1]["drinking_min"] == 2

    days = list({each["date"]: each for each in payloads(seen.messages, "5/daily")}.values())
    assert [each.get("drinking_min") for each in days] == [None] * 6 + [8] + [48] * 9
    grazing = totals["grazing_min"][cow == 5].reshape(16, 24).sum(axis=1)
    assert [each["grazing_min"] for each in days] == pytest.approx(grazing, abs=0.05)

    herdgate("export", "--config", service.config, "--out", tmp_path, env=os.environ | extended)
    exported = csv.DictReader(io.StringIO((tmp_path / "totals.csv").read_text()))
    rows = [row for row in exported if row["animal"] == "5"]
    assert [row["drinking_min"] for row in rows] == [""] * 164 + ["2.0"] * 220
    assert [float(row["activity"]) for row in rows] == pytest.approx(totals["activity"][cow == 5], abs=0.001)
