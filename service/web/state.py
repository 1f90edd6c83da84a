"""What the routes share."""

import secrets
import time
from typing import Annotated, TypeAlias, cast

from fastapi import Depends, HTTPException
from starlette.requests import HTTPConnection

from ..camera import Camera
from ..hub import Hub
from ..messages import Status
from ..outputs.metrics import Metrics
from ..outputs.subscribers import Subscribers
from ..settings import ServerSettings
from .surfaces import SurfacePictures


class WebState:
    """The hub, and the two outputs that the web server adds to it."""

    def __init__(self, hub: Hub, settings: ServerSettings) -> None:
        self.hub, self.settings = hub, settings
        self.subscribers = Subscribers()
        self.metrics = Metrics(self.status)
        self.surfaces = SurfacePictures()
        self._run_id, self._started_s = secrets.token_hex(8), time.monotonic()
        hub.outputs += [self.subscribers, self.metrics]

    def status(self) -> Status:
        """The answer to /status."""
        uptime_s = round(time.monotonic() - self._started_s, 3)
        return Status(
            run_id=self._run_id,
            max_subscribers=self.settings.max_subscribers,
            uptime_s=uptime_s,
            subscribers=len(self.subscribers.connected),
            cameras=self.hub.statuses(),
        )

    def camera(self, camera_id: str) -> Camera:
        """The camera with this id, or else an `HTTPException` with status 404."""
        if camera_id not in self.hub.cameras:
            known = ", ".join(map(repr, self.hub.cameras))
            raise HTTPException(404, f"there is no camera {camera_id[:100]!r}; there are: {known}")
        return self.hub.cameras[camera_id]


async def _web_state(connection: HTTPConnection) -> WebState:
    return cast(WebState, connection.app.state.web)


Web: TypeAlias = Annotated[WebState, Depends(_web_state)]
