from datetime import time

import pytest

from herdgate.config import NotifySettings
from herdgate.files.config_file import load_config
from herdgate_bridge.errors import InputError
from support.phone import SECRET

URL = f'url = "json://127.0.0.1/{SECRET}"\n'


@pytest.mark.parametrize(
    ("hours", "quiet"),
    [("22:00-6:00", [0, 5, 22, 23]), ("12:00 – 22:00", [12, 21]), ("22:00-24:00", [22, 23]), (None, [])],
)
def test_quiet_hours_include_their_start_and_not_their_end(hours, quiet):
    settings = NotifySettings(credential="phone", quiet_hours=hours)
    assert [hour for hour in (0, 5, 6, 12, 21, 22, 23) if settings.is_quiet(time(hour))] == quiet


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ("", "exactly one of"),
        (URL + 'url_file = "phone.url"', "exactly one of"),
        (f'url = "{SECRET}"', "must look like"),
        (f'credential = "json://{SECRET}"', "credential"),
        (URL + 'kinds = ["sick"]', "may hold heat, health"),
        (URL + 'min_severity = "high"', "critical, warning, info"),
        (URL + 'quiet_hours = "22:00"', "22:00-06:00"),
        (URL + 'morning_list = "25:00"', "06:30"),
        (URL + 'quiet_hour = "22:00-06:00"', "did you mean `quiet_hours`"),
        (f'{URL}name = "a"\n[[notify]]\n{URL}name = "a"', "of its own"),
    ],
)
def test_a_mistake_is_named_without_the_secret(tmp_path, lines, words):
    (tmp_path / "farm.toml").write_text(f"[[notify]]\n{lines}\n")
    with pytest.raises(InputError, match=words) as caught:
        load_config(tmp_path / "farm.toml")
    assert SECRET not in str(caught.value)
