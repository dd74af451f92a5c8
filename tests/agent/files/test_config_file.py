import pytest

from herdgate.files.config_file import load_config
from herdgate_bridge.errors import InputError

EXAMPLE = """farm = "hill"
timezone = "Europe/Zurich"
[[source]]
port = "/dev/ttyUSB0"
[models]
trusted_keys = ["farm.pub"]
"""


@pytest.mark.parametrize(
    "saved", [EXAMPLE, "\ufeff" + EXAMPLE, EXAMPLE.replace("\n", "\r\n"), EXAMPLE.replace("\n", "\r")]
)
def test_a_file_as_editors_save_it(tmp_path, saved):
    path = tmp_path / "gateway.toml"
    path.write_bytes(saved.encode())
    config = load_config(path)
    assert (config.farm, config.zone.key, config.source[0].format) == ("hill", "Europe/Zurich", "frames")
    assert config.models.trusted_keys == (tmp_path / "farm.pub",)


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ('\nfram = "hill"', "gateway.toml:2: unknown key `fram`; did you mean `farm`"),
        ('[mqtt]\nURL = "x"', "gateway.toml:2: unknown key `URL` in `mqtt`; did you mean `url`"),
        ("[[source]]\nport = 3", "gateway.toml:2: Expected `str`, got `int` in `source[0].port`"),
        ('timezone = "Mars"', "gateway.toml:1: `timezone` 'Mars' is unknown"),
        ("[activity]\nidle_below = 0.95", "idle_below must not be above active_from"),
        ("farm = “hill”", "line 1"),
        ('[web]\nregister = "a.csv"', "gateway.toml:2: unknown key `register` in `web`; move it to the top"),
        ("[models]\n[web]\n[models]", "(at line 3, column 8); the file has that already"),
        ('farm = "a"\nfarm = "b"\n', "the file has that already"),
    ],
)
def test_a_mistake_is_told_with_its_line(tmp_path, text, told):
    path = tmp_path / "gateway.toml"
    path.write_text(text)
    with pytest.raises(InputError) as error:
        load_config(path)
    assert told in str(error.value)
