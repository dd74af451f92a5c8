import logging
import socket

from herdgate.service import systemd


def record(line, text="trouble"):
    return logging.LogRecord("herdgate", logging.WARNING, "links.py", line, text, None, None)


def test_a_noisy_place_is_quieted_and_the_rest_are_not(monkeypatch):
    limit = systemd.RateLimit()
    assert sum(limit.filter(record(1)) for _ in range(1000)) == systemd.BURST
    assert limit.filter(record(2))
    monkeypatch.setattr(systemd, "LINE_S", 1e-9)
    assert limit.filter(later := record(1, "100% lost"))
    assert later.getMessage() == f"100% lost ({1000 - systemd.BURST} more like this were left out)"


def test_each_line_for_the_journal_has_its_priority():
    assert systemd.Journal().format(record(1, "one\n<0>two")) == "<4>one\n<4><0>two"


def test_notes_reach_a_socket_with_a_path_and_its_absence_is_no_error(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NOTIFY_SOCKET", "notify")
    systemd.notify("READY=1")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind("notify")
        systemd.notify("RELOADING=1", "MONOTONIC_USEC=5")
        assert listener.recv(100) == b"RELOADING=1\nMONOTONIC_USEC=5"
