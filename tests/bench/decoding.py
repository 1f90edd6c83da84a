"""RAW decoding beside faery: open the file and take every event, from a warm cache.

The events are simulated: edges that sweep the sensor and fire short runs along rows, over uniform noise.
Where the real recordings are at hand, they are timed too.
"""

import tempfile
from pathlib import Path

import faery
import numpy as np

from evlive.drivers.files import open_file
from tests.bench.timing import Row, best_seconds
from tests.shared_data import SHARED_DATA

LOADS = [(640, 480, 0.3e6, 300_000), (640, 480, 3e6, 3_000_000), (1280, 720, 25e6, 10_000_000)]
"""Width, height, events a second, events."""

REAL = {"gen3_sparklers_evt2.raw": (640, 480), "gen41_driving_evt3.raw": (1280, 720)}


def _row_bursts(width, height, events_per_s, count):
    """Sensors read out a row at a time. A burst is a time, a row, a polarity and a mask of 32 pixels."""
    random = np.random.default_rng(0)
    bursts = count * 2 // 3
    t = np.sort(random.integers(0, count / events_per_s * 1e6, bursts))
    on_edge = random.random(bursts) < 0.8
    edge_x = t // 2000 + random.integers(0, 4, bursts) * width // 4 + random.integers(0, 8, bursts)
    x = np.where(on_edge, edge_x, random.integers(0, width, bursts)) % (width - 32)
    per_row = 1 + round(events_per_s / 10e6)
    first = np.arange(bursts) // per_row * per_row
    is_run = on_edge & (random.random(bursts) < 0.16)
    mask = np.where(is_run, random.integers(0, 256, bursts) | 1, 1)
    return t[first], x, random.integers(0, height, bursts)[first], random.integers(0, 2, bursts), mask


def _changes(values):
    return np.diff(values, prepend=-1) != 0


def _evt2_words(t, x, y, p, mask):
    event = p << 28 | (t & 63) << 22 | x << 11 | y
    slots = [(8 << 28 | t >> 6, _changes(t >> 4))]
    slots += [(event + (bit << 11), mask >> bit & 1 == 1) for bit in range(8)]
    return _interleave(slots, "<u4")


def _evt3_words(t, x, y, p, mask):
    is_vector = mask > 1
    slots = [
        (0x8000 | t >> 12 & 0xFFF, _changes(t >> 12)),
        (0x6000 | t & 0xFFF, _changes(t)),
        (y, _changes(y)),
        (np.where(is_vector, 0x3000, 0x2000) | p << 11 | x, mask > 0),
        (0x4000 | mask, is_vector),
        (np.full(len(t), 0x4000), is_vector),
        (np.full(len(t), 0x5000), is_vector),
    ]
    return _interleave(slots, "<u2")


def _interleave(slots, dtype):
    words = np.column_stack([words.astype(dtype) for words, _ in slots])
    return words[np.column_stack([present for _, present in slots])]


def _compare(work, path, size):
    def ours():
        with open_file(path) as source:
            return sum(len(packet.events) for packet in source)

    def peer():
        return sum(map(len, faery.events_stream_from_file(path, dimensions_fallback=size)))

    count = ours()
    assert count == peer()
    ours_s, peer_s = best_seconds(ours, peer, rounds=9)
    work = f"{work}, {count / 1e6:.1f} M events"
    return Row(work, count / ours_s / 1e6, "M events/s", "faery", count / peer_s / 1e6, "2x")


def rows() -> list[Row]:
    results = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "events.raw"
        for width, height, events_per_s, count in LOADS:
            bursts = _row_bursts(width, height, events_per_s, count)
            for name, encode in (("EVT2", _evt2_words), ("EVT3", _evt3_words)):
                header = f"% evt {name[-1]}.0\n% format {name};height={height};width={width}\n% end\n"
                path.write_bytes(header.encode() + encode(*bursts).tobytes())
                work = f"{name} decoding, simulated {width}x{height} at {events_per_s / 1e6:g} M events/s"
                results.append(_compare(work, path, (width, height)))
    for name, size in REAL.items():
        if (path := SHARED_DATA / "recordings" / name).exists():
            results.append(_compare(f"RAW decoding, {name}", path, size))
    return results
