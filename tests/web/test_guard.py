"""The guard, on a real server: every route, Streamlit's own included, and the websocket."""

import http.client
import runpy
import sys
from unittest.mock import patch
from urllib.parse import quote

import psutil
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from dugong_core import Project
from dugong_core.files import APP_FOLDER
from dugong_core.project import user
from dugong_core.web import api, session
from tests.browser.driver import running_app
from tests.clips import Clip

with patch("streamlit.App", lambda main, **settings: settings):
    ROUTES = runpy.run_path(str(APP_FOLDER / "app.py"))["app"]["routes"]
CALLS = [
    (module.removeprefix("dugong_core.web."), name)
    for module in sorted(api._modules())
    for name in api._calls(module)
]
STREAMLIT = ["/", "/review", "/_stcore/health", "/_stcore/host-config", "/_stcore/metrics"]
STREAMLIT += ["/_stcore/upload_file/a/b", "/media/a", "/static/a", "/favicon.png", "/a/b/c"]
ASSET = "/dugong/assets/app.css"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project.create(tmp_path_factory.mktemp("project"))
    project.add(Clip(audio_seconds=1).write(project.folder / "a.mp4"))
    project.trust()
    user.remember_project(project.folder, session.project_key(project))
    return project


@pytest.fixture(scope="module")
def server(project):
    """Started by Streamlit's own command, from another folder, with no flags for safety."""
    folder = project.folder
    words = ["run", str(APP_FOLDER / "app.py"), "--server.port=0", "--server.headless=true"]
    command = [sys.executable, "-m", "streamlit", *words, str(folder)]
    with running_app(command=command, cwd=folder) as running:
        yield running


@pytest.fixture
def cookie(server):
    return {"Cookie": f"dugong-{server.port}={server.token}"}


def ask(server, path, headers=(), method="GET", body=None):
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)
    connection.request(method, path, body, dict(headers))
    response = connection.getresponse()
    response.read()
    connection.close()
    return response


def test_it_listens_on_loopback_only(server):
    sockets = psutil.Process(server.process.pid).net_connections()
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}


@pytest.mark.parametrize("route", ROUTES, ids=lambda route: route.path)
def test_each_own_route_is_guarded_and_holds_only_ids(server, cookie, project, route):
    ids = {"project": session.project_key(project), "recording": project.recordings[0].id}
    ids |= {"key": session.question_key(project), "part": "prior", "name": "recordings"}
    ids |= {"number": 0, "frame": 1, "start": 1, "stop": 3}
    path = ASSET if route.path == "/dugong/assets" else route.path_format.format(**ids)
    assert ":path}" not in route.path
    method = "POST" if "POST" in getattr(route, "methods", ()) else "GET"
    response = ask(server, path, cookie, method, "{}" if method == "POST" else None)
    if "/download/" in path:  # No page has given out this key.
        assert response.status == 404
    else:
        assert response.status == 200
        assert path == ASSET or response.getheader("Cache-Control") == "no-store"
    check_refusals(server, cookie, path)


def test_each_call_is_guarded(server, cookie, project):
    assert ("review", "heat") in CALLS
    for part, name in CALLS:
        check_refusals(server, cookie, f"{api.api_url(project)}/{part}/{name}")


@pytest.mark.parametrize("path", STREAMLIT)
def test_each_of_streamlits_routes_is_guarded(server, cookie, path):
    assert ask(server, path, cookie).status != 403
    check_refusals(server, cookie, path)


def check_refusals(server, cookie, path):
    for headers in (
        {},
        {"Cookie": f"dugong-{server.port}=wrong"},
        {**cookie, "Host": f"rebound.example:{server.port}"},
        {**cookie, "Host": f"localhost.rebound.example:{server.port}"},
        {**cookie, "Origin": "http://127.0.0.1:1"},
        {**cookie, "Origin": "null"},
        {**cookie, "Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "video"},
    ):
        for method in ("GET", "POST"):
            assert ask(server, path, headers, method).status == 403, headers
    assert ask(server, f"{path}?token=wrong%C3%A9").status == 403


def test_the_token_moves_from_the_address_to_a_cookie(server):
    visit = ask(server, f"/review?frame=3&token={server.token}", {"Sec-Fetch-Dest": "document"})
    assert visit.getheader("Location") == f"http://127.0.0.1:{server.port}/review?frame=3"
    assert "HttpOnly" in visit.getheader("Set-Cookie")
    page = ask(server, "/review", {"Cookie": visit.getheader("Set-Cookie").split(";")[0]})
    assert page.status == 200
    assert "default-src 'self'" in page.getheader("Content-Security-Policy")


def test_the_websocket_is_guarded(server, cookie):
    def open_socket(origin, headers):
        address = f"ws://127.0.0.1:{server.port}/_stcore/stream"
        with connect(address, origin=origin, additional_headers=headers, proxy=None) as socket:
            return socket.response.status_code

    own = f"http://127.0.0.1:{server.port}"
    assert open_socket(own, cookie) == 101
    for origin, headers in ((own, {}), ("http://127.0.0.1:1", cookie)):
        with pytest.raises(InvalidStatus, match="403"):
            open_socket(origin, headers)


def test_routes_take_no_paths(server, cookie, project):
    for path in ("assets/../app.py", "assets/%2e%2e/app.py", "download/app.py", "a/video/b"):
        assert ask(server, f"/dugong/{path}", cookie).status in (400, 404)
    for name in ("..%2Fa.mp4", quote(str(project.folder / "a.mp4"), safe="")):
        path = f"/dugong/{session.project_key(project)}/video/{name}/piece/0"
        assert ask(server, path, cookie).getheader("Content-Type") != "video/mp4"
