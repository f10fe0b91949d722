from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest

from tests.browser.driver import chromium, new_page, running_app


@pytest.fixture(scope="package")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def page(browser):
    """A fresh tab. The test fails if it asks another host for anything, or a script throws."""
    tab = new_page(browser)
    hosts, errors = set(), []
    tab.context.on("request", lambda request: hosts.add(urlsplit(request.url).hostname))
    tab.on("pageerror", errors.append)
    yield tab
    tab.context.close()
    assert hosts <= {"127.0.0.1", None}
    assert not errors


@pytest.fixture
def serve():
    """`serve(folder)` starts the app on a project, until the test ends."""
    with ExitStack() as stack:
        yield lambda *args, **kwargs: stack.enter_context(running_app(*args, **kwargs))
