"""What action recognition costs, on the demo while its camera shakes."""

import time

import numpy as np

from evlive.drivers.demo.scene import SHAKES_S, open_demo
from evlive.drivers.windows import cut_windows
from evlive.models.actions import ActionSettings
from evlive.models.actions.frames import POINTS, FrameHistory
from evlive.models.actions.recognizer import FEWEST_FRAMES, Recognizer
from evlive.models.frontend import FrontEnd
from tests.bench.timing import Row

RATE_HZ, PEOPLE = 240, 4
PERIOD_S = 1 / ActionSettings().decisions_hz


def rows():
    start_s, end_s = SHAKES_S[0]
    demo = open_demo(end_s)
    front_end = FrontEnd(demo.sensor)
    history, recognizer = FrameHistory(front_end.camera.width, front_end.camera.height), Recognizer()
    observing, deciding = [], []
    # What a decision costs does not depend on who is in the boxes.
    shape = np.random.default_rng(0).uniform((0, 60), (100, 340), (POINTS, 2))
    shape[-2:] = (0, 60), (100, 340)
    bodies = {person: np.add(shape, (120 * person, 0)) for person in range(PEOPLE)}
    for window in cut_windows(demo, RATE_HZ):
        observing.append(cpu_seconds(history.observe, window, front_end.step(window).view, bodies.copy))
        if window.index % round(PERIOD_S * RATE_HZ) == 0 and len(history.frames) >= FEWEST_FRAMES + 2:
            deciding.append(cpu_seconds(recognizer.decide, list(history.frames), 0))
    observe_s = np.mean(observing[round(start_s * RATE_HZ) :])
    decide_s = np.median(deciding)
    share = observe_s * RATE_HZ + decide_s / PERIOD_S
    return [
        Row("Actions: gathering frames, 480x360, shaking, 240 Hz", 1e3 * observe_s, "ms a window"),
        Row("Actions: one decision on four people, on the worker", 1e3 * decide_s, "ms"),
        Row("Actions: both, at five decisions a second", 100 * share, "% of a core", target="under 25%"),
    ]


def cpu_seconds(work, *arguments):
    start = time.thread_time()
    work(*arguments)
    return time.thread_time() - start
