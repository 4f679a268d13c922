import shutil
import subprocess
import sys

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.console.browser import CONSOLE, Console
from tests.support.server import running_server

expect.set_options(timeout=20_000)


@pytest.fixture(scope="session")
def bundle():
    subprocess.run([sys.executable, CONSOLE / "bundle.py"], check=True)


# Playwright keeps an event loop running in this thread, so it must end before other modules' async tests.
@pytest.fixture(scope="module")
def browser(bundle):
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not program:
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        # No name resolves, so not even a faulty page reaches beyond this machine.
        rules = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=program, args=[rules, "--disable-gpu"])


@pytest.fixture(scope="session")
def console_server(bundle, cluster, shared_model):
    settings = {"secret_key": "0123456789abcdef" * 4, "allow_hosts": "127.0.0.1"}
    with running_server(
        database_url=cluster.migrated_database(), model_url=shared_model.url, **settings
    ) as server:
        yield server


@pytest.fixture
def server(console_server, model):
    """Its tools may reach the servers that a test starts."""
    return console_server


@pytest.fixture
def console(browser, server):
    with browser.new_context(viewport={"width": 1360, "height": 850}, reduced_motion="reduce") as context:
        console = Console(context.new_page(), server)
        yield console
    assert console.problems == []


@pytest.fixture
def page(console):
    return console.page
