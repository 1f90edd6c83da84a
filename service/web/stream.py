"""The WebSocket at /stream."""

import asyncio
import time
from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException, Request, WebSocket
from pydantic import BaseModel, ConfigDict, Field

from evlive.drivers.errors import SettingsError

from ..camera import Camera
from ..messages import CameraStatus, HelloMessage
from ..outputs.subscribers import Subscriber, frame_of
from ..validation import validate
from .state import Web
from .stream_socket import StreamSocket
from .surfaces import MAX_SURFACE_HZ, SurfacePictures

router = APIRouter()


class StreamQuery(BaseModel):
    """The query parameters of /stream."""

    model_config = ConfigDict(allow_inf_nan=False)

    camera: list[str] = Field([], description="Only this camera; repeat it for several. By default all.")
    max_hz: Annotated[float, Field(ge=0.001)] | None = Field(
        None, description="Results a second, per camera."
    )
    imu: bool = Field(False, description="Also send every IMU sample.")
    changes: bool = Field(False, description="Also send every change and alert, whatever max_hz is.")
    surface_hz: float | None = Field(
        None, ge=0.001, le=MAX_SURFACE_HZ, description="Also send surfaces, this often."
    )
    surface_format: Literal["raw", "jpeg"] = "raw"
    token: str | None = Field(None, description="For browsers, which cannot set a WebSocket's headers.")


@router.websocket("/stream")
async def stream(socket: WebSocket, web: Web) -> None:
    """Send `hello`, and then what the query asks for until the client leaves.

    It refuses a wrong query with 422, an unknown camera with 404, and one subscriber too many with 503.
    """
    try:
        query = validate(
            StreamQuery, {**socket.query_params, "camera": socket.query_params.getlist("camera")}
        )
    except SettingsError as error:
        raise HTTPException(422, str(error)) from None
    cameras = {name: web.camera(name) for name in query.camera or web.hub.cameras}
    if len(web.subscribers.connected) >= (limit := web.settings.max_subscribers):
        raise HTTPException(503, f"the limit of {limit} subscribers is reached; raise max_subscribers")

    await socket.accept()
    connection = StreamSocket.beneath(socket)
    subscriber = Subscriber(connection, cameras, query.max_hz, query.imu, query.changes)
    if connection.has_room():
        connection.write(frame_of(_hello([each for each in web.hub.statuses() if each.id in cameras])))
    web.subscribers.connected.add(subscriber)
    tasks = []
    try:
        with connection.streaming(on_room=subscriber.flush):
            for camera in cameras.values():
                camera.play()
                tasks.append(asyncio.create_task(_send_surfaces(web.surfaces, camera, subscriber, query)))
            while (await socket.receive())["type"] != "websocket.disconnect":
                pass  # clients have nothing to say
    finally:
        web.subscribers.connected.remove(subscriber)
        for task in tasks:
            task.cancel()


def _hello(statuses: list[CameraStatus]) -> HelloMessage:
    labels = dict.fromkeys(label for status in statuses for label in status.action_labels)
    return HelloMessage(cameras=statuses, action_labels=tuple(labels))


async def _send_surfaces(
    surfaces: SurfacePictures, camera: Camera, subscriber: Subscriber, query: StreamQuery
) -> None:
    sent_seq = None
    while query.surface_hz:
        next_s = time.monotonic() + 1 / query.surface_hz
        if not subscriber.awaits_surface(camera.id):
            picture = await surfaces.picture(camera, query.surface_format)
            if picture and picture.result.seq != sent_seq:
                sent_seq = picture.result.seq
                subscriber.send_surface(camera.id, picture.frame)
        await asyncio.sleep(next_s - time.monotonic())


@router.get("/stream", include_in_schema=False)
async def stream_without_upgrade(request: Request) -> None:
    """Tell a plain HTTP client, with status 426, that this is a WebSocket."""
    if "sec-websocket-key" in request.headers:
        problem = "a proxy on the way dropped the WebSocket's Upgrade or Connection header; have it pass both"
    else:
        problem = "/stream is a WebSocket; try: evlive watch"
    raise HTTPException(426, problem, {"Upgrade": "websocket"})
