import threading

import numpy as np
import pytest

from evlive.drivers import Packet, make_events
from evlive.service.camera.ring import Arrival, Ring


def numbered(first, count):
    return Arrival(Packet(make_events(np.arange(first, first + count), 0, 0, 1)), 0.0)


def times_in(items):
    return [t for item in items if isinstance(item, Arrival) for t in item.packet.events["t"].tolist()]


@pytest.mark.parametrize("seed", range(10))
def test_overwriting_drops_only_the_oldest_packets_and_counts_their_events(seed):
    random = np.random.default_rng(seed)
    ring, taken, notices, events_in = Ring(max_events=200, max_items=12), [], [], 0
    for step in range(500):
        choice = random.random()
        if choice < 0.05:
            notices.append(f"notice {step}")
            ring.overwrite(notices[-1])
        elif choice < 0.75:
            count = int(random.integers(0, 80))
            ring.overwrite(numbered(events_in, count))
            events_in += count
        else:
            taken.append(ring.take())
    ring.overwrite(numbered(events_in, 1))
    held = list(iter(ring.take, None))

    assert times_in(held) == list(range(events_in + 1 - len(times_in(held)), events_in + 1))
    assert 0 < len(times_in(held)) <= 200
    times = times_in(taken + held)
    assert times == sorted(set(times))
    assert ring.events_dropped == events_in + 1 - len(times) > 0
    assert [item for item in taken + held if isinstance(item, str)] == notices


def test_a_packet_larger_than_the_ring_still_passes():
    ring = Ring(max_events=10, max_items=4)
    ring.overwrite(numbered(0, 50))
    assert len(ring.take().packet.events) == 50


@pytest.mark.parametrize("seed", range(3))
def test_putting_waits_for_room_and_loses_nothing(seed):
    ring, counts = Ring(max_events=100, max_items=4), np.random.default_rng(seed).integers(0, 150, 300)

    def produce():
        for first, count in zip(np.cumsum(counts) - counts, counts, strict=True):
            ring.put(numbered(first, count))
        ring.put("end")

    threading.Thread(target=produce, daemon=True).start()
    taken = [None]
    while taken[-1] != "end":
        ring.wait(30, for_items=True)
        taken.append(ring.take())
    assert times_in(taken) == list(range(counts.sum()))


def test_closing_releases_a_waiting_producer():
    ring = Ring(max_events=1, max_items=1)
    producer = threading.Thread(target=ring.put, args=[numbered(0, 5)], daemon=True)
    producer.start()
    producer.join(0.05)
    assert producer.is_alive()
    ring.close()
    producer.join(30)
    assert not producer.is_alive()
