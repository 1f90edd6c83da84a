"""Pictures of the cameras' surfaces, made only when someone asks, and shared by all who do."""

import asyncio
import time
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

from websockets.frames import Opcode

from evlive.models.results import Result, parts

from ..camera import Camera
from ..messages import SurfaceHeader
from ..outputs.subscribers import frame_of
from ..pictures import encode, to_grey

MAX_SURFACE_HZ = 30
_FRESH_S = 0.9 / MAX_SURFACE_HZ
"""Under a period, or a subscriber whose timer is a little early would miss every other picture."""


@dataclass(frozen=True)
class Picture:
    """An encoded surface, and the result of its window. A pixel's value is (byte - 128) * `scale`."""

    camera: str
    result: Result
    size_px: tuple[int, int]
    image_format: str
    scale: float
    data: bytes

    @cached_property
    def frame(self) -> bytes:
        """The binary message that `SurfaceHeader` describes."""
        header = SurfaceHeader(
            camera=self.camera,
            seq=self.result.seq,
            t_us=self.result.t_us,
            **parts(self.result),
            width=self.size_px[0],
            height=self.size_px[1],
            format=cast(Any, self.image_format),
            scale=self.scale,
        )
        text = header.model_dump_json().encode()
        return frame_of(b"".join([len(text).to_bytes(4, "little"), text, self.data]), Opcode.BINARY)


class SurfacePictures:
    """However many ask, a camera is interrupted about `MAX_SURFACE_HZ` times a second at most, per format."""

    def __init__(self) -> None:
        self._recent: dict[tuple[str, str], tuple[float, asyncio.Task[Picture | None]]] = {}

    async def picture(self, camera: Camera, image_format: str) -> Picture | None:
        """The camera's latest surface as `raw`, `jpeg` or `png`, or None if it has none now."""
        now_s = time.monotonic()
        asked_s, task = self._recent.get((camera.id, image_format), (0.0, None))
        if task is None or (task.done() and now_s - asked_s >= _FRESH_S):
            task = asyncio.create_task(_take_picture(camera, image_format))
            self._recent[camera.id, image_format] = (now_s, task)
        return await asyncio.shield(task)


async def _take_picture(camera: Camera, image_format: str) -> Picture | None:
    if camera.state not in ("streaming", "ended") or not (
        latest := await asyncio.wrap_future(camera.surface())
    ):
        return None
    result, surface = latest

    def render() -> Picture:
        grey, scale = to_grey(surface)
        height, width = grey.shape
        return Picture(camera.id, result, (width, height), image_format, scale, encode(grey, image_format))

    return await asyncio.to_thread(render)
