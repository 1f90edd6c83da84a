"""The noise filter beside dv-processing's."""

from datetime import timedelta

import dv_processing as dv

from evlive.models.denoise import NoiseFilter
from tests.bench.scenes import moving_texture, split_windows
from tests.bench.timing import Row, best_seconds


def rows():
    return [compare(346, 260, 1e6), compare(640, 480, 3e6)]


def compare(width, height, events_per_s):
    windows = split_windows(moving_texture(width, height, events_per_s, 0.5), 240)
    stores = [dv.EventStore() for _ in windows]
    for store, window in zip(stores, windows, strict=True):
        for t_us, x, y, polarity in window.tolist():
            store.push_back(t_us, x, y, bool(polarity))

    def ours():
        noise_filter = NoiseFilter(width, height)
        for index, window in enumerate(windows):
            noise_filter.apply(window, index * 1_000_000 // 240, (index + 1) * 1_000_000 // 240)

    def peer():
        noise_filter = dv.noise.BackgroundActivityNoiseFilter((width, height), timedelta(milliseconds=2))
        for store in stores:
            noise_filter.accept(store)
            noise_filter.generateEvents()

    ours_ms, peer_ms = (1e3 * seconds / len(windows) for seconds in best_seconds(ours, peer))
    work = f"Noise filter, {width}x{height}, {events_per_s / 1e6:g} M events/s, 240 Hz"
    return Row(work, ours_ms, "ms a window", "dv-processing", peer_ms, "3x")
