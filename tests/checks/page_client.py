"""A manager's phone, for systemd-inside.sh. It trusts only the certificate that the gateway has made."""

import re
import ssl
import sys
import time
import zipfile
from http.cookiejar import LWPCookieJar
from io import BytesIO
from pathlib import Path
from urllib import request

ORIGIN = "https://localhost:8443"
BOUNDARY = "part"

cookies = LWPCookieJar("/root/cookies")
trust = ssl.create_default_context(cafile="/var/lib/herdgate/web/certificate.pem")
phone = request.build_opener(request.HTTPSHandler(context=trust), request.HTTPCookieProcessor(cookies))


def fetch(path, body=None, content_type="application/x-www-form-urlencoded"):
    headers = {"Origin": ORIGIN, "Content-Type": content_type}
    with phone.open(request.Request(ORIGIN + path, body, headers), timeout=120) as response:
        return response.read()


def join(path):
    fetch(path, b"")
    cookies.save(ignore_discard=True)


def work():
    """Each of these needs something else of the sandbox."""
    assert b"not watching" not in fetch("/")
    fetch("/animals/1")
    assert "state/history.db" in zipfile.ZipFile(BytesIO(fetch("/settings/backup", b""))).namelist()
    new = int(time.time())
    parts = {
        'name="kind"': "register",
        'name="file"; filename="herd.csv"': f"animal,group\nBella {new},dry\n",
    }
    form = "".join(
        f"--{BOUNDARY}\r\nContent-Disposition: form-data; {name}\r\n\r\n{content}\r\n"
        for name, content in parts.items()
    )
    form += f"--{BOUNDARY}--\r\n"
    preview = fetch("/settings/import", form.encode(), f"multipart/form-data; boundary={BOUNDARY}")
    fetch("/settings/import/confirm", b"token=" + re.search(rb'name="token" value="([^"]+)"', preview)[1])
    assert f"Bella {new}".encode() in Path("/var/lib/herdgate/records.db").read_bytes()


def stale():
    assert b"not watching" in fetch("/")
    fetch("/animals/1")


if sys.argv[1] != "join":
    cookies.load(ignore_discard=True)
{"join": join, "work": work, "stale": stale}[sys.argv[1]](*sys.argv[2:])
