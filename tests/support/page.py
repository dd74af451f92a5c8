"""The herd page on a real server, and in a real browser."""

import re
import shutil
import threading
import time
from contextlib import ExitStack

import httpx
from axe_playwright_python.base import AXE_SCRIPT
from msgspec.structs import replace

from herdgate.config import WebSettings
from herdgate.files.config_file import load_config
from herdgate.store.access import AccessStore
from herdgate.store.records import RecordStore
from herdgate.web.guards import COOKIE
from herdgate.web.server import PageServer
from support.broker import free_port
from support.browser import FLAGS

PHONE, LAPTOP = 375, 1280
PEOPLE = {"viewer": "Vet", "worker": "Milker", "manager": "Manager"}


class Site:
    """The page of the farm with this configuration, served from a thread on a port of its own."""

    def __init__(self, config_path, **web):
        self.config_path = config_path
        settings = WebSettings(**{"listen": f"127.0.0.1:{free_port()}"} | web)
        self.config = replace(load_config(config_path), web=settings)
        self.url = f"{'https' if settings.tls else 'http'}://127.0.0.1:{settings.address[1]}"
        self.access, self.records = AccessStore(self.config.state_dir), RecordStore(self.config.state_dir)
        self._stack = ExitStack()

    def __enter__(self):
        self._server = PageServer(self.config, self.config_path)
        self._thread = threading.Thread(target=self._server.serve_until_stopped, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stack.close()
        self.stop()

    def stop(self):
        self._server.should_exit = True
        self._thread.join()

    def token(self, role):
        return self.access.issue_token(PEOPLE[role], role, time.time())

    def client(self, role=None, verify=False):
        headers = {"Authorization": f"Bearer {self.token(role)}"} if role else {}
        client = httpx.Client(base_url=self.url, headers=headers, timeout=120, trust_env=False, verify=verify)
        self._stack.callback(client.close)
        return client

    def add(self, records):
        return self.records.add(records)

    def standing(self):
        return self.records.read().standing()


def launch(playwright):
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "chromium is not installed; run: make programs"
    return playwright.chromium.launch(executable_path=program, args=FLAGS)


def open_tab(browser, site, role="manager", width=PHONE, dark=False):
    """Its `problems` are the errors on its console, and its requests to other hosts, which are not sent."""
    context = browser.new_context(
        base_url=site.url,
        viewport={"width": width, "height": 740 if width == PHONE else 800},
        has_touch=width == PHONE,
        color_scheme="dark" if dark else "light",
    )
    context.set_default_timeout(60_000)
    if role:
        context.add_cookies([{"name": COOKIE, "value": site.token(role), "url": site.url}])
    tab = context.new_page()
    tab.problems = []

    def refuse(route):
        tab.problems.append(f"a request to {route.request.url}")
        route.abort()

    # Playwright matches a pattern by itself. A function would hold up every request while the test sleeps.
    context.route(re.compile(f"^(?!{re.escape(site.url)}/)"), refuse)
    tab.on("console", lambda message: message.type == "error" and tab.problems.append(message.text))
    tab.on("pageerror", lambda error: tab.problems.append(str(error)))
    return tab


def check_page(tab):
    """Fails on a serious finding of axe's, or if the page is wider than the screen."""
    tab.wait_for_load_state()
    tab.evaluate(AXE_SCRIPT)
    found = tab.evaluate("axe.run({resultTypes: ['violations'], preload: false}).then(all => all.violations)")
    serious = [
        f"{each['id']}: {node['html'][:200]}: {node['failureSummary']}"
        for each in found
        if each["impact"] in ("serious", "critical")
        for node in each["nodes"][:3]
    ]
    assert not serious, "\n".join([tab.url, *serious])
    assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth"), f"{tab.url} scrolls sideways"
