"""Fixtures for every test, and the rule that CI skips nothing."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from tests.deploy.tools import program

settings.register_profile("quick", deadline=None, derandomize=True, max_examples=50)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets."""
    return Path(os.environ["WEARWATCH_DATA"]).resolve()


@pytest.fixture(scope="session")
def wearwatch():
    """Run the command line as a user would, and expect success unless `ok` is false."""

    def run(*arguments, ok=True, **options):
        command = [sys.executable, "-m", "wearwatch", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
        assert (done.returncode == 0) == ok, done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return run


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    path = program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Give one process all tests on Kafka, which mostly wait, and keep other files whole."""
    for item in items:
        group = "kafka" if item.get_closest_marker("needs_kafka") else item.path.stem
        item.add_marker(pytest.mark.xdist_group(group))


def pytest_make_parametrize_id(val, argname):
    """Keep bytes out of a test's name, which all processes must share. A zip holds the time."""
    return argname if isinstance(val, bytes) else None


def pytest_runtest_setup(item):
    if item.get_closest_marker("needs_data") and not os.environ.get("WEARWATCH_DATA"):
        pytest.skip("set WEARWATCH_DATA to the folder of public data sets")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"CI skips nothing: {report.longrepr[-1]}"
    return report
