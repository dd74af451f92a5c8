"""The herd page: whether it is served, and whether anybody can get in."""

import socket
import time
from collections.abc import Iterator

from herdgate.commands.doctor.finding import Finding
from herdgate.commands.doctor.host import check_secret
from herdgate.config import Config, WebSettings
from herdgate.store.access import AccessStore
from herdgate.store.database import StoreError
from herdgate_bridge.errors import InputError

WAIT_S = 3
LOOPBACK_OF = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def check_page(config: Config) -> Iterator[Finding]:
    if not config.web:
        return
    if config.role == "feeder":
        yield Finding("warn", "page", "a feeder has no herd page", "move [web] to the hub's configuration")
        return
    yield _served(config.web)
    if config.web.key_file:
        yield from check_secret(config.web.key_file)
    yield _managed(AccessStore(config.state_dir))


def _served(settings: WebSettings) -> Finding:
    host, port = settings.address
    try:
        socket.create_connection((LOOPBACK_OF.get(host, host), port), WAIT_S).close()
    except OSError:
        cure = (
            "run `sudo systemctl enable --now herdgate-web`; `journalctl -u herdgate-web` tells what is wrong"
        )
        return Finding("FAIL", "page", f"nothing answers on {settings.listen}", cure)
    return Finding("ok", "page", f"{settings.listen} answers, and people open {settings.page_url}")


def _managed(access: AccessStore) -> Finding:
    cure = "run: sudo herdgate invite NAME --role manager"
    try:
        devices = access.devices() if access.path.exists() else []
        invitations = access.invitations(time.time()) if access.path.exists() else []
    except (StoreError, InputError) as error:
        return Finding("FAIL", "page", str(error), "mend the file, or move it away and invite people again")
    if any(each.role == "manager" for each in devices):
        return Finding("ok", "page", f"{len(devices)} device(s) are signed in")
    unused = any(each.role == "manager" for each in invitations)
    text = "no manager has signed in" + (", and the invitation is still unused" if unused else "")
    return Finding("warn", "page", text, cure)
