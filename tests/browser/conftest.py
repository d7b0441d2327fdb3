"""A tab of a real browser for each test, and nodes whose leases survive the browser's load."""

import functools
import os
from pathlib import Path

import pytest
from chromium import Chromium
from firefox import Firefox

BROWSER = {"chromium": Chromium, "firefox": Firefox}[os.getenv("PGBATON_TEST_BROWSER", "chromium")]

# A browser costs more to start than most tests cost to run, so it lasts while browser tests follow.
running = []


@pytest.hookimpl(trylast=True)
def pytest_runtest_teardown(nextitem):
    if nextitem is None or "page" not in nextitem.fixturenames:
        pytest_unconfigure()


def pytest_unconfigure():
    while running:
        running.pop().close()


@pytest.fixture
def chromium_only():
    if BROWSER is not Chromium:
        pytest.skip("it needs Chromium's emulation")


@pytest.fixture
def page(tmp_path_factory, new_cluster):
    """In Chromium, it fails the test if a script throws, or the page breaks its content security
    policy."""
    if not running:
        running.append(BROWSER(tmp_path_factory.mktemp("browser")))
    browser = running[0]
    is_chromium = BROWSER is Chromium
    browser.new_tab()
    browser.resize(1200, 900)
    if is_chromium:
        browser.prefer("light")
    yield browser
    errors = browser.errors() if is_chromium else []
    while len(browser.tabs) > 1:
        browser.close_tab()
    assert errors == []


@pytest.fixture
def slow_job(cluster):
    """slow_job(ID, GROUP) starts a leader whose work outlasts SIGTERM, until its finish()."""

    def start(id, group, **options):
        flag = cluster.folder / f"finish-{id}"
        script = f"trap '' TERM; echo started; until [ -e {flag} ]; do sleep 0.2; done"
        options |= {"lease": "20s", "stop_timeout": "5m"}
        node = cluster.run(id, group, ["sh", "-c", script], **options)
        node.wait_lines(1)
        node.finish = flag.touch
        return node

    return start


@pytest.fixture
def serve(cluster):
    return functools.partial(cluster.serve, lease="20s")


@pytest.fixture
def shoot(page):
    """shoot(NAME) saves a screenshot, if PGBATON_SCREENSHOTS names a folder."""

    def save(name):
        if folder := os.environ.get("PGBATON_SCREENSHOTS"):
            Path(folder).mkdir(parents=True, exist_ok=True)
            Path(folder, f"{name}.png").write_bytes(page.screenshot())

    return save
