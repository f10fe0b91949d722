import os
from contextlib import ExitStack
from dataclasses import replace
from urllib.parse import urlsplit

import pytest

from dugong_core.project import Project, user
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


@pytest.fixture(scope="package")
def shared_app(tmp_path_factory):
    """`shared_app(folder)` opens a project in one app for all tests, as another tab would.

    The app starts on an empty project, so an address that forgets to name its own always fails.
    """
    empty, servers = Project.create(tmp_path_factory.mktemp("empty")).folder, []

    def open_project(folder):
        if not servers or servers[-1].process.poll() is not None:  # A test may kill it.
            servers.append(stack.enter_context(running_app(empty)))
        project = Project.open(folder)
        key = user.project_key(project.folder, project.id)
        user.remember_project(project.folder, key)
        return replace(servers[-1], project_key=key)

    with ExitStack() as stack:
        yield open_project


@pytest.fixture
def serve(shared_app, user_home):
    """`serve(folder)` serves a project.

    With an option of `running_app`, or another DUGONG_HOME, the test gets an app of its own, which
    takes several seconds.
    """

    def start(folder=None, **options):
        if folder and not options and os.environ["DUGONG_HOME"] == str(user_home):
            return shared_app(folder)
        return stack.enter_context(running_app(folder, **options))

    with ExitStack() as stack:
        yield start
