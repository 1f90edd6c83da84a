"""Each surface beside event-lads."""

from evlive.models.surfaces import Surface
from tests.bench.scenes import moving_texture, split_windows
from tests.bench.timing import Row, best_seconds
from tests.models.lads_peer import make_peer

CASES = {
    "Histogram": ("4x", {"method": "histogram"}),
    "Global decay": ("4x", {"method": "global", "tau": 0.05}),
    "Rate surface": ("20x", {"method": "rate", "tau": 0.05, "reference_rate": 16}),
    "LoG surface": ("20x", {"method": "log", "tau": 12.5, "falloff": 0.25}),
    "FFT surface": ("20x", {"method": "fft", "recursive": False, "patch_size": 60}),
    "Recursive FFT surface": (
        "20x",
        {"method": "fft", "recursive": True, "patch_size": 120, "threshold": 0.5},
    ),
}


def rows():
    events = moving_texture(480, 360, 2.8e6, 0.5)
    return [compare(name, split_windows(events, rate_hz), rate_hz) for name in CASES for rate_hz in (30, 240)]


def compare(name, windows, rate_hz):
    target, keywords = CASES[name]
    keywords = {**keywords, "radius": 0.25 if rate_hz == 30 else 0.05}

    def through(update):
        def run():
            for window in windows:
                update(window, 1 / rate_hz)

        return run

    seconds = best_seconds(
        through(Surface(480, 360, **keywords).update),
        through(make_peer(480, 360, **keywords).integrateEvents),
    )
    ours_ms, peer_ms = (1e3 * total / len(windows) for total in seconds)
    return Row(
        f"{name}, 480x360, 2.8 M events/s, {rate_hz} Hz",
        ours_ms,
        "ms a window",
        "event-lads",
        peer_ms,
        target,
    )
