"""Shares the compiling of a first start between two cores."""

import os
import subprocess
import threading

from evlive.drivers import Sensor
from evlive.drivers.compiled import Kernel
from evlive.models.motion import VirtualCamera
from evlive.models.pipeline import Pipeline

from .child_python import command_for

_one_camera_at_a_time = threading.Lock()


@Kernel
def _marker() -> None:
    """If this was in the cache, this installation has been started before."""


def precompile(pipeline: Pipeline) -> None:
    """Have a child put the kernels for motion into the cache, while this thread compiles the others.

    It returns at once if the cache is filled, or cannot be. What the child leaves undone is compiled later.
    """
    with _one_camera_at_a_time:
        if _marker.dispatcher.signatures or not pipeline.settings.stabilization.enabled:
            return
        _marker()
        if _marker.dispatcher.stats.cache_hits or not _marker.dispatcher.stats.cache_path:
            return
        with subprocess.Popen(
            command_for(__name__), stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, start_new_session=True
        ) as child:
            pipeline.warm_up(motion=False)
            child.wait()


def _end_with_the_daemon() -> None:
    os.read(0, 1)
    os._exit(1)


def main() -> None:
    """The child."""
    threading.Thread(target=_end_with_the_daemon, daemon=True).start()
    VirtualCamera(Sensor(64, 64)).warm_up()
