"""`evlive`, where a source is a saved clip that plays forwards and backwards without a seam.

`--loop` would clear the tracker at each lap, and a minute at 20 M events/s is too much to save.
"""

import itertools
from pathlib import Path

import numpy as np

from evlive.drivers import EVENT_DTYPE, Lens, Packet, Sensor, Source, make_events, make_imu


def make_endless(clip):
    """Save the clip and its reverse beside it, in a form that can be mapped into memory."""
    saved = np.load(clip)
    t, x, y, p, imu_t, gyro = (saved[name] for name in ("t", "x", "y", "p", "imu_t", "gyro"))
    lap_us = 2 * int(imu_t[-1])
    events = make_events(
        np.r_[t, lap_us - 1 - t[::-1]], np.r_[x, x[::-1]], np.r_[y, y[::-1]], np.r_[p, 1 - p[::-1]]
    )
    events.tofile(clip.with_suffix(".events"))
    imu = make_imu(np.r_[imu_t, lap_us - imu_t[-2:0:-1]], np.r_[gyro, -gyro[-2:0:-1]])
    np.savez(
        clip.with_suffix(".index.npz"),
        imu=imu,
        edges=events["t"].searchsorted(np.arange(0, lap_us + 1, 1000)),
    )
    return clip


def size_of(clip):
    return tuple(int(np.load(clip)[side]) for side in ("width", "height"))


def packets_of(clip, batch_ms, origin_us=0):
    index = np.load(Path(clip).with_suffix(".index.npz"))
    imu, edges = index["imu"], (index["edges"] * EVENT_DTYPE.itemsize).tolist()
    data = np.asarray(np.memmap(Path(clip).with_suffix(".events"), np.uint8, "r"))
    lap_ms = len(edges) - 1
    for start_ms in itertools.count(0, batch_ms):
        laps, first = divmod(start_ms, lap_ms)
        events = data[edges[first] : edges[first + batch_ms]].copy().view(EVENT_DTYPE)
        samples = np.take(imu, range(first + 1, first + batch_ms + 1), mode="wrap")
        events["t"] += origin_us + 1000 * laps * lap_ms
        samples["t"] = origin_us + 1000 * np.arange(start_ms + 1, start_ms + batch_ms + 1)
        yield Packet(events, samples, origin_us + 1000 * (start_ms + batch_ms))


class Endless(Source):
    format = "endless"
    simulated = True

    def __init__(self, name, settings):
        self.name, (width, height) = name, size_of(name)
        self.sensor = Sensor(width, height, True, Lens.centered(width, height, settings.focal_px))

    def __iter__(self):
        return packets_of(self.name, 10)


if __name__ == "__main__":
    from evlive.service.camera import reader
    from evlive.service.cli import main

    reader.open_source = Endless
    main()
