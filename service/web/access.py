"""Keeps out other machines that have no token, and web pages that the user merely happens to visit."""

import ipaddress
import secrets
import socket
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..settings import ServerSettings
from .page import dashboard_page

OPEN_PATHS = ("/healthz", "/readyz")
TOKEN_HEADER = "Evlive-Token"
"""For when a proxy's own login takes up `Authorization`."""
_PROTECTIVE_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",  # an <img> sends no Origin
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class AccessControl:
    """ASGI middleware that checks Host, Origin and the token, for HTTP and WebSocket alike."""

    def __init__(self, app: ASGIApp, settings: ServerSettings, token: str | None) -> None:
        self._app = app
        self._token = token
        self._origins = settings.allow_origins
        machine = socket.gethostname()
        own_names = ("localhost", machine, f"{machine.partition('.')[0]}.local", settings.host)
        self._host_names = {_host_name(name) for name in (*own_names, *settings.allow_hosts)} - {""}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Answer with 401 or 403, or else pass the request on."""

        async def send_protected(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_PROTECTIVE_HEADERS)
            await send(message)

        answer = self._refusal(HTTPConnection(scope)) or self._app
        await answer(scope, receive, send_protected if scope["type"] == "http" else send)

    def _refusal(self, request: HTTPConnection) -> Response | None:
        path = request.scope["path"]
        if path in OPEN_PATHS:
            return None
        host, origin = request.headers.get("host", "").lower(), request.headers.get("origin")
        if not self._is_own_host(_host_name(host)):
            return _problem(403, f"this daemon does not go by the name {host!r}; admit it with --allow-host")
        if origin is not None and origin not in (*self._origins, f"http://{host}", f"https://{host}"):
            return _problem(403, f"pages from {origin!r} are refused; admit them with --allow-origin")
        if self._token is None or self._has_token(request, self._token):
            return None
        # The page holds no data, and asks its reader for the token.
        wants_page = path == "/" and "text/html" in request.headers.get("accept", "")
        hint = "a valid token is needed: send 'Authorization: Bearer TOKEN', or add ?token=TOKEN"
        refusal = dashboard_page(401) if wants_page else _problem(401, hint)
        refusal.headers["WWW-Authenticate"] = "Bearer"
        return refusal

    def _is_own_host(self, name: str) -> bool:
        """An address is always ours: DNS rebinding, which this check is against, needs a name."""
        try:
            ipaddress.ip_address(name)
        except ValueError:
            return name in self._host_names
        return True

    @staticmethod
    def _has_token(request: HTTPConnection, token: str) -> bool:
        scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
        offers = (
            credentials.strip() if scheme.lower() == "bearer" else "",
            request.headers.get(TOKEN_HEADER, ""),
            request.query_params.get("token", ""),
        )
        return any(secrets.compare_digest(offer.encode(), token.encode()) for offer in offers)


def _host_name(host: str) -> str:
    try:
        return (urlsplit(host if "//" in host else f"//{host}").hostname or "").rstrip(".")
    except ValueError:
        return ""


def _problem(status: int, detail: str) -> Response:
    return JSONResponse({"detail": detail}, status)
