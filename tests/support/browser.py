"""A real Chromium for the tests of pages. Import the `page` fixture, or call `open_page` for other settings."""

import shutil
from contextlib import contextmanager

import pytest

PROGRAMS = ("chromium", "chromium-browser", "google-chrome")
QUIET = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)


@contextmanager
def open_page(**settings):
    """A blank page. `settings` are Playwright's for a context, such as `viewport` and `color_scheme`.

    Playwright keeps an event loop running in this thread until the block ends, so it is never left open
    between tests, and `asyncio.run` does not work inside it.
    """
    playwright = pytest.importorskip("playwright.sync_api", reason="needs the playwright package")
    program = next(filter(None, map(shutil.which, PROGRAMS)), None)
    if program is None:
        pytest.skip("needs Chromium on PATH")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program, args=QUIET)
        try:
            yield browser.new_context(**settings).new_page()
        finally:
            browser.close()


@pytest.fixture
def page():
    with open_page() as opened:
        yield opened
