"""The access guard. The app runs typed Python beside patient data, so only its user may call."""

import re
import secrets
from urllib.parse import quote

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

LOCAL_HOST = re.compile(r"(?:127\.0\.0\.1|localhost|\[::1\])(?::(\d+))?", re.IGNORECASE)

HEADERS = {
    # The browser itself refuses to load from, or send to, any other address.
    "Content-Security-Policy": "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'; "
    "frame-ancestors 'none'; form-action 'self'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

REFUSAL = (
    "This page is private to whoever started Dugong.\n"
    "Open the address that Dugong printed in its terminal: it ends in ?token=..."
)


class Guard:
    """The guard is ASGI middleware that checks Host, Origin and the launch token.

    The token arrives once as `?token=`, and then lives in a cookie.
    """

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app = app
        self._token = token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        request = HTTPConnection(scope)
        host = LOCAL_HOST.fullmatch(request.headers.get("host", ""))
        # Browsers share cookies between ports, so two running apps need two names.
        cookie = f"dugong-{host[1] if host else ''}"
        in_address = _same(request.query_params.get("token"), self._token)
        in_cookie = _same(request.cookies.get(cookie), quote(self._token, safe=""))
        if not (host and _is_from_own_page(request) and (in_address or in_cookie)):
            refuse = (
                PlainTextResponse(REFUSAL, 403) if scope["type"] == "http" else WebSocketClose()
            )
            return await refuse(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(HEADERS)
                if in_address:
                    value = quote(self._token, safe="")
                    headers.append(
                        "Set-Cookie", f"{cookie}={value}; Path=/; HttpOnly; SameSite=Lax"
                    )
            await send(message)

        app = self._app
        if in_address and _is_visit(request):
            app = RedirectResponse(request.url.remove_query_params("token"), 303)
        return await app(scope, receive, send_with_headers)


def _same(given: str | None, expected: str) -> bool:
    return given is not None and secrets.compare_digest(given.encode(), expected.encode())


def _is_visit(request: HTTPConnection) -> bool:
    """Say whether the browser is opening this address as a whole page."""
    return request.scope.get("method") == "GET" and (
        request.headers.get("sec-fetch-dest") == "document"
    )


def _is_from_own_page(request: HTTPConnection) -> bool:
    """Say whether Dugong's own page sent a request.

    Pages on other local ports get the cookie too, and send no Origin for a <video> or <img>.
    """
    host, origin = request.headers["host"], request.headers.get("origin")
    if origin is not None:
        return origin in (f"http://{host}", f"https://{host}")
    site = request.headers.get("sec-fetch-site", "none")
    return site in ("same-origin", "none") or _is_visit(request)
