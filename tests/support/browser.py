"""Pages as headless Chromium shows them."""

import html
import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--hide-scrollbars",
    "--allow-file-access-from-files",
    *(["--no-sandbox"] if os.geteuid() == 0 else []),
]

# Reports forbid scripts, so the page is looked at from a frame around it.
FRAME = """<!doctype html><meta charset="utf-8"><pre></pre><iframe width="1100" src="{url}" onload="
const page = this.contentDocument, all = selector => [...page.querySelectorAll(selector)];
document.querySelector('pre').textContent = JSON.stringify({{
  title: page.title,
  text: page.body.innerText,
  headings: all('h2').map(each => each.innerText),
  tags: [...new Set(all('*').map(each => each.localName))],
  plots: all('img').filter(each => each.naturalWidth).length,
  broken: all('img').filter(each => !each.naturalWidth).length,
  outside: all('[src], [href]').map(each => each.getAttribute('src') ?? each.getAttribute('href'))
    .filter(link => !/^(data:|#)/.test(link)),
  height: page.documentElement.scrollHeight,
}})"></iframe>"""


def _chromium(profile, *arguments):
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "chromium is not installed; run: make programs"
    command = [program, *FLAGS, f"--user-data-dir={profile}/profile", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=300).stdout


def open_page(path):
    """What a reader sees: `title`, `text`, `headings`, `tags`, the number of `plots`, and `height`.

    Fails unless every plot is drawn and the page needs no other file.
    """
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        frame = Path(folder, "frame.html")
        frame.write_text(FRAME.format(url=Path(path).resolve().as_uri()))
        dump = _chromium(folder, "--dump-dom", frame.as_uri())
    page = SimpleNamespace(**json.loads(html.unescape(re.search("<pre>(.*?)</pre>", dump, re.DOTALL)[1])))
    assert not page.broken, f"{page.broken} plots could not be drawn"
    assert not page.outside, f"the page needs {page.outside}"
    return page


def screenshot(path, png, height=None):
    size = f"--window-size=1100,{height or open_page(path).height + 100}"
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        _chromium(folder, size, f"--screenshot={png}", Path(path).resolve().as_uri())
