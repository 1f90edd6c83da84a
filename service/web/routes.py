"""The HTTP routes."""

import asyncio
import json
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse, PlainTextResponse
from fastapi.routing import APIRoute
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.requests import ClientDisconnect

from evlive.drivers import EvliveError

from ..camera import Camera
from ..messages import ResultMessage, Status
from ..settings import UnknownModelError
from . import alerts
from .page import dashboard_page
from .problems import problems
from .server import MAX_MESSAGE_BYTES
from .state import Web

router = APIRouter()


_SETTINGS_BODY = {"content": {"application/json": {"schema": {"$ref": "#/components/schemas/LiveSettings"}}}}


@router.get("/", response_class=HTMLResponse)
async def dashboard() -> Response:
    """The dashboard."""
    return dashboard_page()


@router.get("/status")
async def status(web: Web) -> Status:
    """The state and the counts of the daemon and of each camera."""
    return web.status()


@router.get("/healthz")
async def healthz() -> dict[str, bool]:
    """The process lives. Needs no token."""
    return {"ok": True}


@router.get("/readyz", responses=problems(503))
async def readyz(web: Web) -> dict[str, bool]:
    """Every camera streams. Needs no token."""
    if any(camera.state != "streaming" for camera in web.hub.cameras.values()):
        raise HTTPException(503, "not every camera is streaming; see /status")
    return {"ok": True}


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(web: Web) -> Response:
    """The same and the latency, for Prometheus."""
    return Response(web.metrics.text(), media_type=CONTENT_TYPE_LATEST)


@router.get("/cameras/{id:path}/result", response_model=ResultMessage, responses=problems(404, 422, 503))
async def latest_result(id: str, web: Web) -> Response:
    """The latest result. A camera that is lost or has failed has none."""
    camera = web.camera(id)
    if id not in web.hub.latest:
        raise _nothing_yet(camera, "result")
    return Response(web.hub.latest[id].json, media_type="application/json")


@router.get(
    "/cameras/{id:path}/surface.png",
    response_class=Response,
    responses={200: {"content": {"image/png": {}}}} | problems(404, 422, 503),
)
async def surface_png(id: str, web: Web) -> Response:
    """The latest surface: mid-grey is zero."""
    camera = web.camera(id)
    if (picture := await web.surfaces.picture(camera, "png")) is None:
        raise _nothing_yet(camera, "surface")
    return Response(picture.data, media_type="image/png")


@router.get("/cameras/{id:path}/settings", responses={200: _SETTINGS_BODY} | problems(404, 422))
async def read_settings(id: str, web: Web) -> Response:
    """The settings that can change while the camera runs."""
    return JSONResponse(web.camera(id).settings.live_values())


@router.patch(
    "/cameras/{id:path}/settings",
    responses={200: _SETTINGS_BODY} | problems(404, 413, 422),
    openapi_extra={"requestBody": _SETTINGS_BODY | {"required": True}},
)
async def change_settings(id: str, request: Request, web: Web) -> Response:
    """Change the fields that are given: all of them or, if one is wrong, none."""
    camera = web.camera(id)
    try:
        settings = await asyncio.to_thread(camera.change_settings, await _read_object(request))
    except EvliveError as error:
        raise HTTPException(404 if isinstance(error, UnknownModelError) else 422, str(error)) from None
    return JSONResponse(settings.live_values())


async def _read_object(request: Request) -> dict[str, Any]:
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_MESSAGE_BYTES:
                raise HTTPException(413, f"the body is over the limit of {MAX_MESSAGE_BYTES} bytes")
        values = json.loads(body, parse_float=_number)
    except ClientDisconnect:
        raise HTTPException(422, "the body was cut short") from None
    except (ValueError, RecursionError) as error:
        raise HTTPException(422, f"the body is not JSON: {error}") from None
    if not isinstance(values, dict):
        raise HTTPException(422, 'the body must be a JSON object, such as {"rate_hz": 240}')
    return values


def _number(text: str) -> float:
    """In JSON, 9.0 is an integer too."""
    number = float(text)
    return int(number) if number.is_integer() else number


async def refuse_method(request: Request, error: Exception) -> Response:
    """Starlette's own `Allow` has the methods of only the first route that matches."""
    routes = [route for route in (*router.routes, *alerts.router.routes) if isinstance(route, APIRoute)]
    matches = [route for route in routes if route.path_regex.match(request.scope["path"])]
    methods = {method for route in matches for method in route.methods or ()} or {"GET"}
    allowed = ", ".join(sorted(methods | {"HEAD"} if "GET" in methods else methods))
    return JSONResponse({"detail": f"the methods here are {allowed}"}, 405, {"Allow": allowed})


def _nothing_yet(camera: Camera, what: str) -> HTTPException:
    return HTTPException(503, f"camera {camera.id!r} has no {what} now; its state is {camera.state}")
