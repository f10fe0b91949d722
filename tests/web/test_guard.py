"""The guard, on a real server: every route, Streamlit's own included, and the websocket."""

import http.client
import sys

import psutil
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from dugong_core import Project
from dugong_core.files import APP_FOLDER
from dugong_core.web.routes import ROUTES
from tests.browser.driver import running_app

OWN = [route.path.replace("{", "").replace("}", "") for route in ROUTES]
STREAMLIT = ["/", "/review", "/_stcore/health", "/_stcore/host-config", "/_stcore/metrics"]
STREAMLIT += ["/_stcore/upload_file/a/b", "/media/a", "/static/a", "/favicon.png"]
ASSET = "/dugong/assets/app.css"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Started by Streamlit's own command, from another folder, with no flags for safety."""
    folder = Project.create(tmp_path_factory.mktemp("project")).folder
    words = ["run", str(APP_FOLDER / "app.py"), "--server.port=0", "--server.headless=true"]
    command = [sys.executable, "-m", "streamlit", *words, str(folder)]
    with running_app(command=command, cwd=folder) as running:
        yield running


@pytest.fixture
def cookie(server):
    return {"Cookie": f"dugong-{server.port}={server.token}"}


def ask(server, path, headers=(), method="GET"):
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)
    connection.request(method, path, headers=dict(headers))
    response = connection.getresponse()
    response.read()
    connection.close()
    return response


def test_it_listens_on_loopback_only(server):
    sockets = psutil.Process(server.process.pid).net_connections()
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}


@pytest.mark.parametrize("path", OWN + STREAMLIT)
def test_every_route_needs_token_host_and_origin(server, cookie, path):
    assert ask(server, path, cookie).status != 403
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


def test_routes_take_no_paths(server, cookie):
    assert ask(server, ASSET, cookie).status == 200
    for path in ("assets/../app.py", "assets/%2e%2e/app.py", "download/app.py", "a/video/b"):
        assert ask(server, f"/dugong/{path}", cookie).status in (400, 404)
