"""A page in headless Chromium that notes its requests and fails the test on any error of its own."""

import pytest

from tests.support import unavailable


@pytest.fixture
def page():
    from tools.browser import chromium
    from tools.debian import UnavailableError

    try:
        with chromium() as browser:
            opened = browser.new_page(viewport={"width": 1200, "height": 700})
            opened.requests, opened.errors = [], []
            opened.on("request", lambda request: request.url.startswith("data:") or opened.requests.append(request.url))
            opened.on("pageerror", opened.errors.append)
            opened.on("console", lambda message: message.type == "error" and opened.errors.append(message.text))
            yield opened
    except UnavailableError as error:
        unavailable(str(error))
    assert not [error for error in opened.errors if "net::ERR_" not in str(error)]  # a server that stopped
