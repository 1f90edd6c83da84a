"""Puts the web application together."""

from functools import cache, partial

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from ..hub import Hub
from ..messages import VERSION
from ..settings import ServerSettings
from . import alerts, routes, stream
from .access import TOKEN_HEADER, AccessControl
from .problems import refuse_query
from .schema import describe
from .state import WebState


def create_app(hub: Hub, settings: ServerSettings, token: str | None) -> ASGIApp:
    """The routes, behind the checks of access. With a `token`, only the two probes answer without it."""
    # FastAPI's two documentation pages would load scripts from the internet.
    summary = "Faces, people and actions from event cameras."
    app = FastAPI(
        title="evlive",
        version=VERSION,
        summary=summary,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
    )
    app.state.web = WebState(hub, settings)
    app.include_router(routes.router)
    app.include_router(alerts.router)
    app.include_router(stream.router)
    app.add_exception_handler(405, routes.refuse_method)
    app.add_exception_handler(RequestValidationError, refuse_query)
    app.openapi = cache(partial(describe, app))  # type: ignore[method-assign]
    # Outermost, because a browser's preflight request carries no token.
    return CORSMiddleware(
        _ignoring_final_slash(AccessControl(app, settings, token)),
        allow_origins=settings.allow_origins,
        allow_methods=["GET", "PATCH", "POST"],
        allow_headers=["Authorization", TOKEN_HEADER],
    )


def _ignoring_final_slash(app: ASGIApp) -> ASGIApp:
    """A redirect would lead out of the prefix, and the scheme, under which a proxy serves us."""

    async def tolerant_app(scope: Scope, receive: Receive, send: Send) -> None:
        await app({**scope, "path": scope["path"].rstrip("/") or "/"}, receive, send)

    return tolerant_app
