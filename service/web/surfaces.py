"""Pictures of the cameras' surfaces, made only when someone asks, and shared by all who do."""

import asyncio
import time
from typing import Any, NamedTuple

from ..camera import Camera
from ..messages import SurfaceHeader

MAX_SURFACE_HZ = 30
_FRESH_S = 0.9 / MAX_SURFACE_HZ
"""Under a period, or a subscriber whose timer is a little early would miss every other picture."""


class Picture(NamedTuple):
    header: dict[str, Any]
    data: bytes

    def frame(self) -> bytes:
        """The binary message that `SurfaceHeader` describes."""
        header = SurfaceHeader(**self.header).model_dump_json().encode()
        return b"".join([len(header).to_bytes(4, "little"), header, self.data])


class Surfaces:
    """However many ask, a camera is interrupted about `MAX_SURFACE_HZ` times a second at most, per format."""

    def __init__(self) -> None:
        self._recent: dict[tuple[str, str], tuple[float, asyncio.Task[Picture | None]]] = {}

    async def picture(self, camera: Camera, image_format: str) -> Picture | None:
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

    def develop() -> Picture:
        from ..pictures import encode, to_grey

        grey, scale = to_grey(surface)
        height, width = grey.shape
        header = {"camera": camera.id, "seq": result.seq, "t_us": result.t_us, "faces": result.faces}
        header |= {"width": width, "height": height, "format": image_format, "scale": scale}
        return Picture(header, encode(grey, image_format))

    return await asyncio.to_thread(develop)
