"""A tab of a real browser for each test, and nodes whose leases survive the browser's load."""

import functools
import os
from pathlib import Path

import pytest
from chromium import Chromium


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    with Chromium(tmp_path_factory.mktemp("chromium")) as browser:
        yield browser


@pytest.fixture
def page(chromium, cluster):
    """Fails the test if a script throws, or the page breaks its content security policy."""
    chromium.new_tab()
    chromium.resize(1200, 900)
    chromium.prefer("light")
    yield chromium
    errors = chromium.errors()
    chromium.close_tab()
    assert errors == []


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
