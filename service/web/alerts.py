"""The routes of alerts and clips."""

import asyncio
import os
import stat
import time
from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Response
from fastapi.responses import FileResponse

from ..alerts.store import MAX_ALERTS
from ..messages import Alert
from .problems import problems
from .state import Web

router = APIRouter()

_PATIENCE_S = 8.0
"""For a clip that is being saved. A POST's connection is dropped after ten seconds."""
_MEDIA_TYPES = {"aedat4": "application/octet-stream", "mp4": "video/mp4"}


@router.get("/alerts", responses=problems(422))
async def list_alerts(
    web: Web, camera: str | None = None, limit: Annotated[int, Query(ge=1, le=MAX_ALERTS)] = 100
) -> list[Alert]:
    """Recent alerts, newest first."""
    return web.hub.store.newest(limit, camera)


@router.post("/cameras/{id:path}/clips", responses=problems(404, 422, 503))
async def save_clip(id: str, web: Web) -> Alert:
    """Save the last ten seconds. The answer comes once the events are on the disk; the video follows."""
    alerts, store = web.hub.alerts[web.camera(id).id], web.hub.store
    if why := alerts.why_no_clip():
        raise HTTPException(503, f"no clip can be saved now: {why}")
    alert_id = alerts.save_clip()
    await _wait_while(lambda: _is_coming(store.get(alert_id), "aedat4"))
    if (alert := store.get(alert_id)) is None or alert.clip is None:
        raise HTTPException(503, f"the clip was not saved: {alert and alert.clip_problem}")
    return alert


@router.get(
    "/clips/{name}",
    response_class=Response,
    responses={200: {"content": {kind: {} for kind in _MEDIA_TYPES.values()}}} | problems(404, 422, 503),
)
async def read_clip(name: str, web: Web) -> Response:
    """An alert's `clip` or `video`. One that is still being saved is waited for, and then gives a 503."""
    store, (alert_id, _, suffix) = web.hub.store, name.partition(".")
    if await _wait_while(lambda: _is_coming(store.get(alert_id), suffix)):
        raise HTTPException(503, "it is still being saved; ask again", {"Retry-After": "1"})
    if (alert := store.get(alert_id)) and name in (alert.clip, alert.video):
        try:
            found = await asyncio.to_thread(os.lstat, store.folder / name)
        except OSError:
            found = None
        if found and stat.S_ISREG(found.st_mode):  # a link could lead out of the folder
            return FileResponse(store.folder / name, media_type=_MEDIA_TYPES[suffix], stat_result=found)
    raise HTTPException(404, "there is no such clip; /alerts lists those that are kept")


def _is_coming(alert: Alert | None, suffix: str) -> bool:
    return bool(alert and alert.saving and (suffix == "mp4" or alert.clip_before_s is None))


async def _wait_while(condition: Callable[[], bool]) -> bool:
    """True if it still holds."""
    deadline_s = time.monotonic() + _PATIENCE_S
    while condition() and time.monotonic() < deadline_s:
        await asyncio.sleep(0.05)
    return condition()
