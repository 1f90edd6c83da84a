"""Starts the cameras, the outputs and the web server, and stops them again."""

import asyncio
import contextlib
import logging
import os
import signal
import socket
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import uvloop

from evlive.drivers import EvliveError

from .alerts.store import AlertStore
from .config import Config
from .hub import Hub
from .logs import suppress_repeated_messages
from .outputs import configured_outputs
from .settings import ServerSettings
from .signals import stop_signals
from .web.app import create_app
from .web.server import Server, address_of, bind, is_loopback
from .web.token import find_token

logger = logging.getLogger(__name__)

_STOP_TIMEOUT_S = 1.0
_CLIPS_TIMEOUT_S = 5.0
_DEMO_CLIPS_MB = 200
_SWITCH_INTERVAL_S = 0.0005
"""Python's usual 5 ms would let a busy thread keep a finished result waiting for longer than a window."""


def run_daemon(config: Config) -> int:
    """Serve until a signal says to stop, and return the exit status: 1 if a recording lacks something.

    Raises `EvliveError` if no camera can be opened or waited for.
    """
    if any(camera.loop for camera in config.cameras.values()):
        suppress_repeated_messages()
    sys.setswitchinterval(_SWITCH_INTERVAL_S)
    with (
        bind(config.server) as listener,
        _open_store(config) as store,
        contextlib.closing(uvloop.new_event_loop()) as loop,
    ):
        token = find_token(config.server, needed=not is_loopback(listener))
        hub = Hub(config.cameras, store, loop)
        app = create_app(hub, config.server, token)
        server = Server(app, config.server, on_ready=lambda: _go_live(hub, config.server, listener))
        for stop_signal in stop_signals():
            signal.signal(stop_signal, server.handle_exit)
        try:
            loop.run_until_complete(_serve(hub, server, config.server, listener))
        finally:
            clips_finished = loop.run_until_complete(hub.finish_clips(_CLIPS_TIMEOUT_S))
            for output in hub.outputs:
                output.close()
            all_stopped = hub.stop_cameras(_STOP_TIMEOUT_S)
            exit_status = 0 if hub.finish_recordings() else 1
    if not (all_stopped and clips_finished):
        # A thread inside the compiler, a driver, a model or the disk could crash or hold up Python's exit.
        os._exit(exit_status)
    return exit_status


@contextlib.contextmanager
def _open_store(config: Config) -> Iterator[AlertStore]:
    """A look at the demo leaves no files behind, and one at a recording prunes no other run's clips."""
    settings, cameras = config.server, config.cameras.values()
    given = settings.model_fields_set & {"clips_dir", "clips_megabytes", "clips_days"}
    if "clips_dir" in given or not all(each.is_demo_without_rules for each in cameras):
        is_preview = not (given or any(each.alerts for each in cameras))
        folder = settings.clips_dir.expanduser()
        yield AlertStore(folder, settings.clips_megabytes, settings.clips_days, spare_earlier=is_preview)
    else:
        with tempfile.TemporaryDirectory(prefix="evlive-", ignore_cleanup_errors=True) as name:
            yield AlertStore(Path(name), min(settings.clips_megabytes, _DEMO_CLIPS_MB), settings.clips_days)


async def _serve(hub: Hub, server: Server, settings: ServerSettings, listener: socket.socket) -> None:
    cameras = hub.cameras.values()
    for camera in cameras:
        camera.start()
    while not (server.should_exit or any(camera.is_viable for camera in cameras)):
        if all(camera.state == "failed" and not camera.is_viable for camera in cameras):
            raise EvliveError(next(iter(cameras)).error)
        await asyncio.sleep(0.01)
    if not server.should_exit:
        rules = {name: alerts.rules for name, alerts in hub.alerts.items()}
        hub.outputs += configured_outputs(settings, hub.statuses(), rules)
        watching = asyncio.create_task(hub.watch())
        try:
            await server.serve([listener])
        finally:
            watching.cancel()


def _go_live(hub: Hub, settings: ServerSettings, listener: socket.socket) -> None:
    secure = "s" if settings.tls_cert else ""
    address = address_of(listener)
    logger.info("dashboard on http%s://%s/", secure, address)
    logger.info("subscribe at ws%s://%s/stream", secure, address)
    hub.log_states()
    for camera in hub.cameras.values():
        if camera.live or not settings.hold:
            camera.play()
