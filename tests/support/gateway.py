"""A real `herdgate run`, reading a real pty."""

import os
import pty
import re
import select
import signal
import socket
import subprocess
import threading
import tty

from support.broker import wait_for
from support.command import HERDGATE


class Terminal:
    """A pty under a name that stays the same when it is plugged in again, as in /dev/serial/by-id."""

    def __init__(self, path):
        self.path, self.fd = path, None
        self.plug()

    def plug(self):
        self.fd, self._device = pty.openpty()
        tty.setraw(self._device)
        self.path.symlink_to(os.ttyname(self._device))

    def unplug(self):
        """What has not been read yet is lost, so `drain` first to lose nothing."""
        if self.fd is not None:
            self.path.unlink()
            os.close(self.fd)
            os.close(self._device)
            self.fd = None

    def write(self, data):
        view = memoryview(data)
        while view:
            view = view[os.write(self.fd, view) :]

    def drain(self):
        """Wait until all that was written has been read."""
        poll = select.poll()
        poll.register(self._device, select.POLLIN)
        wait_for(lambda: not poll.poll(0))


class Gateway:
    """`settings` follows the top-level keys; `mqtt` and `source` are more lines for those tables."""

    def __init__(self, folder, broker, settings="", source="", *, name="barn", mqtt="", **options):
        self.folder = folder / name
        self.folder.mkdir(parents=True, exist_ok=True)
        self.config, self.state_dir = self.folder / "herdgate.toml", self.folder / "state"
        self.terminal = Terminal(self.folder / "receiver")
        self.write, self.drain = self.terminal.write, self.terminal.drain
        self.plug, self.unplug = self.terminal.plug, self.terminal.unplug
        self.process, self._options, self._notes = None, options, []
        self.config.write_text(
            f'farm = "hill"\ngateway = "{name}"\nstate_dir = "state"\n{settings}\n'
            f'[mqtt]\nurl = "{getattr(broker, "url", broker)}"\n{mqtt}\n'
            + ("" if source is None else f'[[source]]\nport = "{self.terminal.path}"\n{source}\n')
        )
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._socket.bind("")  # the kernel picks an abstract name
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def __enter__(self):
        return self.start()

    def __exit__(self, kind, *_):
        try:
            if self.process.poll() is None:
                self.kill() if kind else self.stop()
        finally:
            self.unplug()
            self._socket.shutdown(socket.SHUT_RDWR)
            self._listener.join()
            if kind:
                print(self.log)

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def notified(self, line):
        """How many times systemd would have been told this."""
        return self._notes.count(line)

    def start(self):
        environment = os.environ | {"NOTIFY_SOCKET": "@" + self._socket.getsockname()[1:].decode()}
        options = self._options | {"env": environment | self._options.get("env", {})}
        ready = self.notified("READY=1")
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(
                [*HERDGATE, "run", "--config", self.config], stderr=log, **options
            )
        self._wait("READY=1", ready)
        return self

    def stop(self):
        self.process.terminate()
        assert self.process.wait(60) == 0, self.log
        assert "Traceback" not in self.log, self.log

    def kill(self):
        self.process.kill()
        self.process.wait()

    def reload(self):
        ready = self.notified("READY=1")
        self.process.send_signal(signal.SIGHUP)
        self._wait("READY=1", ready)

    def settle(self, turns=3):
        """Wait until what was written has been through the pipeline."""
        self.drain()
        self._wait("WATCHDOG=1", self.notified("WATCHDOG=1") + turns - 1)

    def wait_until_connected(self):
        """It is ready before it has a broker. This waits until it has one, and has dealt with what waited."""
        news = "Connected to|Lost .*; connecting again|Gateway .* of farm"
        wait_for(lambda: re.findall(news, self.log)[-1] == "Connected to")
        self.settle()

    def _wait(self, line, before):
        wait_for(lambda: self.notified(line) > before or self.process.poll() is not None)
        assert self.process.poll() is None, self.log

    def _listen(self):
        with self._socket:
            while note := self._socket.recv(4096):
                self._notes += note.decode().splitlines()
