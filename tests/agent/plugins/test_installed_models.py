import json

from herdgate.config import Config
from herdgate.plugins.model_updates.installed_models import InstalledModels

FORMAT_1 = {
    "stack": [],
    "serials": {"herdgate/farm/push/all": 7},
    "fate": {
        "push_status": "refused",
        "push_action": "push",
        "push_serial": 7,
        "push_model": "farm-12345678",
        "reason": "altered",
    },
    "crashes": None,
    "checking": [7, 1],
    "format": 1,
}


def test_a_record_of_format_1_is_read_and_written_back_whole(tmp_path):
    path = tmp_path / "models" / "record.json"
    path.parent.mkdir()
    path.write_text(json.dumps(FORMAT_1))
    installed = InstalledModels(Config(state_dir=tmp_path))
    assert (installed.record.serial, installed.record.outcome.reason) == (7, "altered")
    installed.save(installed.record)
    assert json.loads(path.read_text()) == FORMAT_1
