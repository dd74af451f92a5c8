from herdgate_deploy import installer

RELEASED = "# A long queue.\nmax_queued_messages 500000\npersistent_client_expiration 14d"


def test_an_upgrade_adds_the_new_broker_settings_and_keeps_the_farms_own(tmp_path, monkeypatch):
    (queues := tmp_path / "conf.d" / "herdgate-queues.conf").parent.mkdir()
    queues.write_text(RELEASED)
    (tmp_path / "mosquitto.conf").write_text(
        "persistence true\nmax_packet_size 1000\n# autosave_interval 1800\n"
    )
    commands = []
    monkeypatch.setattr(installer, "QUEUES", queues)
    monkeypatch.setattr(installer, "MOSQUITTO", tmp_path)
    monkeypatch.setattr(installer, "_run", lambda *command: commands.append(command))
    for _ in range(2):
        installer._provide_broker()
    assert [row for row in queues.read_text().splitlines() if row and row[0] != "#"] == [
        "max_queued_messages 500000",
        "persistent_client_expiration 14d",
        "autosave_interval 60",
    ]
    assert commands == [("systemctl", "try-reload-or-restart", "mosquitto")]
