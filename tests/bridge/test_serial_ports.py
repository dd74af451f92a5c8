import select
import socket
import threading

import pytest

from herdgate_bridge import serial_ports
from herdgate_bridge.errors import InputError
from herdgate_bridge.serial_ports import Links, Port
from herdgate_bridge.wire.source import Source
from support.broker import wait_for
from support.gateway import Terminal


@pytest.fixture
def opened():
    opened = Links()
    yield opened
    opened.follow([])


def taken(link, size):
    wait_for(lambda: link.waiting >= size)
    return [(chunk.data, chunk.cut) for chunk in link.take(1 << 30)]


def test_bytes_that_came_before_the_port_was_opened_are_kept_and_none_go_back(tmp_path, opened):
    terminal, everything = Terminal(tmp_path / "port"), bytes(range(256))
    terminal.write(everything)
    opened.follow([Source(str(terminal.path))])
    (link,) = opened.values()
    wait_for(lambda: link.open)
    terminal.write(everything * 1000)
    assert taken(link, 256 * 1001) == [(everything * 1001, False)]
    assert not select.select([terminal.fd], [], [], 0)[0]


def test_an_unplug_is_a_cut_and_the_port_is_opened_again(tmp_path, opened):
    terminal = Terminal(tmp_path / "port")
    opened.follow([Source(str(terminal.path))])
    (link,) = opened.values()
    terminal.write(b"before")
    wait_for(lambda: link.received)
    terminal.unplug()
    wait_for(lambda: link.error)
    terminal.plug()
    terminal.write(b"after")
    assert taken(link, 11) == [(b"before", True), (b"after", False)]
    assert link.open and link.error is None


def test_a_glob_follows_ports_as_they_come_and_go(tmp_path, opened):
    sources = [Source(str(tmp_path / "usb-b"), "nmea"), Source(str(tmp_path / "usb-*"))]
    first, second = Terminal(tmp_path / "usb-a"), Terminal(tmp_path / "usb-b")
    opened.follow(sources)
    assert {port: link.source.format for port, link in opened.items()} == {
        str(first.path): "frames",
        str(second.path): "nmea",
    }
    first.write(b"last words")
    wait_for(lambda: opened[str(first.path)].received)
    first.unplug()
    assert [chunk.data for chunk in opened.follow(sources)] == [b"last words"]
    assert list(opened) == [str(second.path)]


def test_a_socket_url_is_read_from_its_first_byte_and_connected_again(opened):
    with socket.create_server(("127.0.0.1", 0)) as server:
        opened.follow([Source(f"socket://127.0.0.1:{server.getsockname()[1]}")])
        for word in b"one", b"two":
            with server.accept()[0] as connection:
                connection.sendall(word)
    (link,) = opened.values()
    wait_for(lambda: link.received == 6 and not link.open)
    assert [data for data, _ in taken(link, 6) if data] == [b"one", b"two"]


def test_a_full_buffer_pauses_reading_and_loses_nothing(tmp_path, opened, monkeypatch):
    monkeypatch.setattr(serial_ports, "MAX_WAITING_BYTES", 20_000)
    terminal, data, got = Terminal(tmp_path / "port"), bytes(range(250)) * 2000, bytearray()
    opened.follow([Source(str(terminal.path))])
    (link,) = opened.values()
    threading.Thread(target=terminal.write, args=[data], daemon=True).start()

    def finished():
        assert link.waiting <= 20_000 + (1 << 16)
        got.extend(b"".join(chunk.data for chunk in link.take(10_000)))
        return len(got) == len(data)

    wait_for(finished)
    assert got == data


def test_a_port_has_one_reader(tmp_path):
    source = Source(str(Terminal(tmp_path / "port").path))
    with Port(source), pytest.raises(OSError, match="lock"):
        Port(source)


@pytest.mark.parametrize("ports", [["carrier-pigeon://loft"], ["/dev/a", "/dev/a"]])
def test_what_could_never_work_is_refused(ports):
    with pytest.raises(InputError, match="`port`"):
        serial_ports.check([Source(port) for port in ports])
