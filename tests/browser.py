"""Opening a page in headless Chromium, as someone without a network would."""

import shutil
from contextlib import contextmanager

import pytest


@contextmanager
def open_page(path, width_px=1280):
    """Yield the loaded Playwright page. Afterwards, fail if it logged an error, made a request or lost an image."""
    sync_api = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip("Chromium is not on PATH")
    address = path.resolve().as_uri()
    faults = []

    def refuse_others(route):
        if route.request.url == address:
            route.continue_()
        else:
            faults.append(f"request: {route.request.url}")
            route.abort()

    with sync_api.sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        page = browser.new_page(viewport={"width": width_px, "height": 900}, offline=True)
        page.set_default_timeout(30_000)
        page.route("**/*", refuse_others)
        page.on("console", lambda message: message.type == "error" and faults.append(f"console: {message.text}"))
        page.on("pageerror", lambda error: faults.append(f"script: {error}"))
        page.goto(address)
        yield page
        broken = page.evaluate("[...document.images].filter(i => i.src && i.complete && !i.naturalWidth).length")
    assert not faults, faults
    assert not broken, f"{broken} images do not decode"
