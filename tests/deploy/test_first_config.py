import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from herdgate.files.config_file import load_config
from herdgate_bridge.errors import InputError
from herdgate_deploy.first_config import InstallOptions
from herdgate_deploy.keys import generate


def written(options, folder):
    for name, (content, _) in options.files().items():
        (folder / name).write_bytes(content)
    return load_config(folder / "herdgate.toml")


def test_with_no_options_it_uses_a_local_broker_and_trusts_no_key(tmp_path):
    config = written(InstallOptions(), tmp_path)
    assert (config.mqtt.address, config.models.trusted_keys, config.source) == (("127.0.0.1", 1883), (), ())


def test_the_same_options_can_be_given_again_and_others_are_named(tmp_path):
    secret, (_, public) = tmp_path / "secret", generate(tmp_path / "key")
    secret.write_text("hunter2")
    options = InstallOptions(
        "hill", "barn", ("/dev/a", "/dev/b"), "nmea", "mqtts://hub", "me", secret, public, public, True
    )
    config = written(options, tmp_path)
    assert options.unmet_by(config) == InstallOptions().unmet_by(config) == ""
    assert InstallOptions(farm="dale", ports=("/dev/a",)).unmet_by(config) == "--farm, --port"
    assert options.files()["mqtt-password"] == (b"hunter2", 0o640)
    assert b"hunter2" not in options.files()["herdgate.toml"][0]


@given(st.text(st.characters(exclude_categories=["Cs", "Cc"]), min_size=1, max_size=50))
def test_any_name_stays_text(tmp_path_factory, name):
    assert written(InstallOptions(farm=name), tmp_path_factory.mktemp("etc")).farm == name


def test_a_bad_broker_is_refused_before_anything_is_written():
    with pytest.raises(InputError, match="mqtt://host:1883"):
        InstallOptions(broker="barn.local").files()


def test_the_wheel_holds_what_install_needs(tmp_path):
    repo = Path(__file__).parents[2]
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=repo, check=True
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        for path in "systemd/herdgate.service", "deploy/install.sh", "deploy/mosquitto/queues.conf":
            assert wheel.read(f"herdgate_deploy/files/{Path(path).name}") == (repo / path).read_bytes()


def test_a_first_configuration_serves_the_page_by_tls_unless_told_not_to(tmp_path):
    config = written(InstallOptions(), tmp_path)
    assert (config.web.listen, config.web.tls) == ("0.0.0.0:8443", True)
    assert InstallOptions(web=False).unmet_by(config) == "--no-web"
    without = written(InstallOptions(web=False), tmp_path)
    assert (without.web, InstallOptions(web=True).unmet_by(without)) == (None, "")
