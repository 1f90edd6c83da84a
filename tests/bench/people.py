"""What the people stage costs, beyond the front end."""

import time

from evlive.drivers.windows import cut_windows
from evlive.models import Pipeline
from tests.bench.timing import Row
from tests.models.people.walkers import Walker, film, people_settings

DURATION_S = 4


def rows():
    return [
        share("four people walk", 4, 346, 260, 30, "under 20%"),
        share("one person walks", 1, 346, 260, 30),
        share("nobody", 0, 346, 260, 30),
        share("four people walk", 4, 346, 260, 240),
        share("four people walk", 4, 1280, 720, 30),
    ]


def share(scene, people, width, height, rate_hz, target=""):
    starts = [0.05 + 0.18 * index for index in range(people)]
    walkers = [Walker([(0, "walk", x), (DURATION_S, "walk", x + 0.35)], 0.5) for x in starts]
    source = film(walkers, DURATION_S, width, height)
    windows, seconds = list(cut_windows(source, rate_hz)), []
    for enabled in (False, True):
        pipeline = Pipeline(source.sensor, people_settings(rate_hz=rate_hz, people={"enabled": enabled}))
        pipeline.warm_up()
        start = time.thread_time()
        for window in windows:
            pipeline.step(window)
        seconds.append(time.thread_time() - start)
    work = f"People: {scene}, {width}x{height}, {rate_hz} Hz"
    return Row(work, 100 * (seconds[1] - seconds[0]) / DURATION_S, "% of a core", target=target)
