import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.calling import PATIENCE
from tests.support.needs import missing


@pytest.fixture(scope="module")
def browser():
    """Playwright holds this thread's event loop, so it must not outlive the module."""
    if (program := shutil.which("chromium") or shutil.which("chromium-browser")) is None:
        missing("chromium is not on PATH")
    expect.set_options(timeout=PATIENCE * 1000)
    # Chromium's own services find no host, so it talks to the gateway only.
    flags = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=flags)


@pytest.fixture(scope="module")
def tab(browser):
    """One for all tests, as it is slow to start."""
    tab = browser.new_page()
    tab.set_default_timeout(PATIENCE * 1000)
    return tab


@pytest.fixture
def page(tab, start):
    """Fails the test on a script error, a breach of the page's policy, or a request to another server."""
    faults, servers = [], set()

    def on_console(message):
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            faults.append(message.text)

    listeners = {
        "console": on_console,
        "pageerror": lambda error: faults.append(error.stack),
        "request": lambda request: servers.add(request.url.split("/")[2]),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)
    tab.set_viewport_size({"width": 1280, "height": 800})
    tab.emulate_media(color_scheme="light")
    yield tab
    if tab.url != "about:blank":
        tab.evaluate("sessionStorage.clear(), localStorage.clear()")
    tab.goto("about:blank")
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert faults == []
    assert len(servers) <= 1
