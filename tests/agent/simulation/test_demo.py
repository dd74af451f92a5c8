import os
import re
import subprocess
from pathlib import Path

import httpx
import pytest

from herdgate.simulation.demo.farm import DemoFarm
from herdgate.simulation.traffic import START
from herdgate.store.history import read_history
from herdgate.store.live_files import LiveReader
from support.broker import wait_for
from support.clock import clock_at
from support.command import HERDGATE

STORY = {("Bella", "heat"), ("Clover", "health"), ("Daisy", "calving"), ("Fern", "geofence")}


@pytest.mark.parametrize("utc_hour", [4.2, 21.7])  # the first is during milking
def test_the_story_stands_at_any_hour_and_the_farm_goes_on(tmp_path, utc_hour):
    now = START + utc_hour * 3600
    with DemoFarm(tmp_path, cows=20, days=10, now=now).running() as config:
        live = LiveReader(config.state_dir)
        alerts = live.view().needing_a_look()
        assert {(each.animal, each.kind) for each in alerts} >= STORY
        assert next(each for each in alerts if each.animal == "Bella").breed_until
        assert [each.collar for each in live.view().spare_collars()] == ["60005"]
        assert 250 < sum(live.usual("Hazel")["imu"].own["ruminating_min"]) < 650
        wait_for(lambda: live.view().animals["Pip"].last_heard > now + 1)
    with read_history(config) as history:
        assert len(history.days_of("Hazel")) >= 9
        assert len(history.track_of("Hazel")) > 9 * 40


def test_the_demo_serves_its_page_shows_the_herd_and_leaves_nothing_behind(tmp_path):
    wanted = {"activity index 0.", "Fern  alert open: geofence", "  Pip  ", "gateway barn  online"}
    command = [*HERDGATE, "demo", "--cows", "12", "--seconds", "120"]
    environment = os.environ | clock_at(START + 12 * 3600, tmp_path) | {"TZ": "UTC"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as demo:
        try:
            said = ""
            for line in demo.stdout:
                said += line
                if not (wanted := {text for text in wanted if text not in line}):
                    break
            assert not wanted
            link = re.search(r"http://127.0.0.1:\d+/join/\S+", said)[0]
            assert httpx.get(link, trust_env=False, timeout=120).status_code == 200
        finally:
            demo.terminate()
            demo.communicate()
    assert demo.returncode == 0
    assert not Path(re.search(r"is (\S+farm.toml)", said)[1]).parent.exists()
    with pytest.raises(httpx.ConnectError):
        httpx.get(link, trust_env=False)
