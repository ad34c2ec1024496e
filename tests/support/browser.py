"""Playwright on the system's Chromium."""

import os
from contextlib import contextmanager
from unittest import mock

TIMEOUT_SECONDS = 20
OFFLINE_FLAGS = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


@contextmanager
def launch(executable):
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=TIMEOUT_SECONDS * 1000)
    with sync_playwright() as playwright, _orm_allowed():
        browser = playwright.chromium.launch(executable_path=executable, args=["--disable-gpu", *OFFLINE_FLAGS])
        yield browser
        browser.close()


def _orm_allowed():
    """Playwright keeps an event loop in this thread, which Django would mistake for async code."""
    return mock.patch.dict(os.environ, DJANGO_ALLOW_ASYNC_UNSAFE="true")
