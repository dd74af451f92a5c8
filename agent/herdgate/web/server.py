"""The server: its socket, its TLS and its limits."""

import asyncio
import logging
import socket
import ssl
import subprocess
import sys
from asyncio.sslproto import SSLProtocol
from pathlib import Path

import anyio
import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from herdgate.config import Config, WebSettings
from herdgate.service.systemd import notify
from herdgate.store.database import prepare
from herdgate.web.app import make_app
from herdgate.web.visit import Site
from herdgate_bridge.errors import InputError

MAX_CONNECTIONS = 200
KEEP_ALIVE_S = 20  # longer than a page waits between renewals, which spares each a TLS handshake
SILENT_S = 60
TLS_BUFFER_BYTES = 32 << 10  # for each connection; asyncio's own 256 kB would be 50 MB at the limit
TICKS_PER_S = 10  # uvicorn's

log = logging.getLogger(__name__)


class Connection(H11Protocol):
    """It is closed if no request comes, or half of one, as from a phone that has walked out of range.

    uvicorn times only the wait after a response, so such connections would fill the limit for good.
    """

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._timer = self.loop.call_later(SILENT_S, self._close_if_silent, None)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def shutdown(self) -> None:
        """TLS would wait for an idle phone to say goodbye, which holds up every stop and logs an error."""
        if self._is_idle() and not self.transport.get_write_buffer_size():
            self.transport.abort()
        else:
            super().shutdown()

    def _is_idle(self) -> bool:
        return self.cycle is None or self.cycle.response_complete

    def _close_if_silent(self, last_request: object) -> None:
        if self.cycle is last_request and self._is_idle():
            self.transport.close()
        else:
            self._timer = self.loop.call_later(SILENT_S, self._close_if_silent, self.cycle)


class PageServer(uvicorn.Server):
    """Serves one gateway's page. It raises InputError if it cannot have its port or its certificate."""

    def __init__(self, config: Config, config_path: Path | None) -> None:
        if config.role == "feeder":
            raise InputError("a feeder has no herd page; serve it on the hub")
        prepare(config.state_dir)
        settings = config.web or WebSettings()
        context = _tls_context(config.state_dir, settings) if settings.tls else None
        self._socket = _listen(settings)
        self._site = Site(config, config_path)
        self._site.source.farm()  # so that the first visitor does not wait for the book
        super().__init__(
            uvicorn.Config(
                make_app(self._site),
                http=Connection,
                ws="none",
                loop="asyncio",
                lifespan="off",
                log_config=None,
                log_level="warning",
                access_log=False,  # it would hold the secrets of invitations
                server_header=False,
                limit_concurrency=MAX_CONNECTIONS,
                timeout_keep_alive=KEEP_ALIVE_S,
                timeout_graceful_shutdown=3,
                ssl_context_factory=(lambda *_: context) if context else None,
            )
        )

    def serve_until_stopped(self) -> None:
        log.info("The herd page is at %s", self._site.settings.page_url)
        notify("READY=1")
        try:
            self.run([self._socket])
        finally:
            self._site.source.close()

    async def on_tick(self, counter: int) -> bool:
        if counter % TICKS_PER_S == 0:
            await anyio.to_thread.run_sync(self._site.source.look_at_files)
            notify("WATCHDOG=1")
        return await super().on_tick(counter)


def _listen(settings: WebSettings) -> socket.socket:
    host, _ = settings.address
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server(settings.address, family=family, dualstack_ipv6=host == "::")
    except OSError as error:
        raise InputError(f"cannot listen on {settings.listen}: {error.strerror}; change `listen`") from None
    # Connections inherit this. Without it, a page's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    return listener


def _tls_context(state_dir: Path, settings: WebSettings) -> ssl.SSLContext:
    path = settings.cert_file or _own_certificate(state_dir, settings)
    SSLProtocol.max_size = TLS_BUFFER_BYTES
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(path, settings.key_file, password="")
    except OSError as error:
        cure = "give `cert_file` and `key_file` as PEM files without a password, which this user can read"
        raise InputError(f"{path} or its key cannot be used ({error.strerror}); {cure}") from None
    return context


def _own_certificate(state_dir: Path, settings: WebSettings) -> Path:
    """Another process sees to it, since the library for that would keep 8 MB of this one's memory."""
    command = [sys.executable, "-P", "-m", "herdgate.web.certificate", str(state_dir), settings.page_url]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise InputError(f"no certificate can be made in {state_dir}: {done.stderr.strip()[-200:]}")
    return Path(done.stdout.removesuffix("\n"))
