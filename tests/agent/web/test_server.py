"""`herdgate web` and `herdgate invite`, as people run them."""

import re
import socket
import ssl
import subprocess
import time
from contextlib import suppress

import httpx
import pytest
from click.testing import CliRunner

from herdgate.backup.restoring import restore_backup
from herdgate.backup.saving import save_backup
from herdgate.cli import herdgate
from herdgate.config import WebSettings
from herdgate.store.access import AccessStore
from herdgate.web.certificate import fingerprint, own_certificate
from support.broker import free_port, wait_for
from support.command import HERDGATE
from support.page import Site


def configured(folder, text):
    (folder / "farm.toml").write_text(f'state_dir = "state"\n{text}\n')
    return folder / "farm.toml"


def run(*words):
    return CliRunner().invoke(herdgate, [str(word) for word in words])


def test_the_page_runs_by_itself_and_lets_in_whom_invite_names(tmp_path):
    config = configured(tmp_path, f'[web]\nlisten = "127.0.0.1:{free_port()}"')
    printed = run("invite", "Anna", "--role", "manager", "--config", config).stdout
    link, token = (
        re.search(r"http\S+", printed)[0],
        run("invite", "Script", "--token", "--config", config).stdout,
    )
    assert "█" in printed
    with subprocess.Popen(
        [*HERDGATE, "web", "--config", config], stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            client = httpx.Client(trust_env=False, follow_redirects=True, timeout=60)

            def is_up():
                with suppress(httpx.ConnectError):
                    return client.get(link)

            wait_for(is_up, 120)
            assert "The gateway has not started yet" in client.post(link).text
            as_script = {"Authorization": f"Bearer {token.strip()}"}
            answer = client.get(link.partition("/join")[0] + "/api/animals", headers=as_script)
            assert answer.json() == {"time": None, "watching": False, "count": 0, "animals": []}
        finally:
            server.terminate()
        assert link.rpartition("/")[2] not in server.stderr.read()
    assert server.returncode == 0


@pytest.mark.parametrize(
    ("listen", "tls"),
    [("127.0.0.1:80", False), ("localhost:80", False), ("[::1]:80", False)]
    + [(f"{host}:80", True) for host in ("0.0.0.0", "[::]", "192.0.2.1", "barn", "localhost.example", "0")],
)
def test_only_loopback_goes_without_tls(listen, tls):
    settings = WebSettings(listen)
    assert (settings.tls, settings.page_url.startswith("https://")) == (tls, tls)


def test_the_gateways_own_certificate_is_kept_private_and_serves(tmp_path, monkeypatch):
    monkeypatch.setattr(WebSettings, "tls", True)  # as off loopback, where a test must not listen
    with Site(configured(tmp_path, "")) as site:
        path = tmp_path / "state" / "web" / "certificate.pem"
        first = fingerprint(path)
        assert path.stat().st_mode & 0o777 == 0o600
        assert first in run("invite", "Vet", "--config", site.config_path).stdout
        client = site.client(verify=ssl.create_default_context(cafile=path))
        joined = client.post(f"/join/{site.access.invite('Vet', 'viewer', time.time())}")
        assert "Secure" in joined.headers["Set-Cookie"]
        assert client.get("/").status_code == 200
    renamed = WebSettings("0.0.0.0:8443", url="https://herd.example")
    assert fingerprint(own_certificate(tmp_path / "state", renamed)) != first


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('[web]\nlisten = "8443"', "a host and a port"),
        ('[web]\nurl = "https://herd.example/page"', "without a path"),
        ('[web]\ncert_file = "farm.toml"', "PEM files"),
        ('role = "feeder"', "serve it on the hub"),
    ],
)
def test_a_mistake_is_told_in_a_line(tmp_path, text, words):
    done = subprocess.run(
        [*HERDGATE, "web", "--config", configured(tmp_path, text)], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert words in done.stderr


def test_a_phone_that_keeps_its_connection_does_not_hold_up_a_stop(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(WebSettings, "tls", True)
    with Site(configured(tmp_path, "")) as site:
        assert site.client("viewer").get("/").status_code == 200
        site.stop()
    assert "timeout" not in caplog.text


def test_people_stay_signed_in_through_a_restore(site, tmp_path):
    token = site.token("worker")
    save_backup(tmp_path / "backup.zip", site.config_path, with_secrets=False)
    restore_backup(tmp_path / "backup.zip", tmp_path / "new" / "farm.toml", replace_newer=False)
    assert AccessStore(tmp_path / "new" / "state").device(token).role == "worker"


@pytest.mark.parametrize("sent", [b"", b"GET / HTTP/1.1\r\nHo"])
def test_a_phone_that_falls_silent_does_not_keep_its_connection(site, monkeypatch, sent):
    monkeypatch.setattr("herdgate.web.server.SILENT_S", 0.5)
    with socket.create_connection(site.config.web.address, timeout=60) as phone:
        phone.sendall(sent)
        assert phone.recv(1) == b""
