"""Compiles the front end's kernels into the cache from short-lived children.

LLVM never gives back the 200 MB that compiling them takes, and the daemon would keep that for good.
"""

import os
import subprocess
import sys
import threading

from evlive.drivers import Sensor
from evlive.drivers.compiled import Kernel
from evlive.models.frontend import FrontEnd, FrontEndSettings
from evlive.models.motion import StabilizationSettings

_LAUNCH = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import main; main(sys.argv[1])"
"""With the daemon's own path, so that no file in the working directory is imported."""
_one_camera_at_a_time = threading.Lock()


@Kernel
def _marker() -> None:
    """If this was in the cache, this installation has been started before."""


def precompile(stabilized: bool) -> None:
    """Returns at once if the cache is filled, or cannot be. What a child leaves undone is compiled later."""
    with _one_camera_at_a_time:
        if _marker.dispatcher.signatures:
            return
        _marker()
        if _marker.dispatcher.stats.cache_hits or not _marker.dispatcher.stats.cache_path:
            return
        # In two halves, so that neither child grows large.
        for half in ("surfaces", "motion")[: 1 + stabilized]:
            with subprocess.Popen(
                [sys.executable, "-c", _LAUNCH, half, *sys.path],
                stdin=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            ) as child:
                child.wait()


def _end_with_the_daemon() -> None:
    os.read(0, 1)
    os._exit(1)


def main(half: str) -> None:
    """The child."""
    threading.Thread(target=_end_with_the_daemon, daemon=True).start()
    stabilization = StabilizationSettings(enabled=half == "motion")
    FrontEnd(Sensor(64, 64), FrontEndSettings(stabilization=stabilization)).warm_up()
