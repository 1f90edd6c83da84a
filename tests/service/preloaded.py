"""What `forking` imports once. Nothing here may start a thread, which a fork would lack."""

import os

# As the command sets them, before the libraries load.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")

import evlive.service.cli
import evlive.service.daemon  # noqa: F401
from evlive.drivers import make_events
from evlive.drivers.files.event_words import as_words, keep_on_sensor

keep_on_sensor(as_words(make_events()), 1, 1)  # numba sets itself up at its first kernel
