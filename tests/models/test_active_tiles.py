"""When and where a search is worth making."""

import numpy as np
import pytest

from evlive.drivers import Packet, Sensor, make_events
from evlive.models.active_tiles import ActiveTiles
from evlive.models.frontend import FrontEnd

WIDTH, HEIGHT = 320, 240
EVERYWHERE = (0, 0, WIDTH, HEIGHT)


def searches(*patches, duration_s=4.0):
    """Each patch is a box, its events per pixel and second, and when it begins. Turns come at 10 Hz."""
    random, parts = np.random.default_rng(0), [make_events([0, round(duration_s * 1e6)], 0, 0, 1)]
    for (left, top, width, height), rate_hz, start_s in patches:
        count = round(rate_hz * width * height * (duration_s - start_s))
        t_us = random.uniform(start_s * 1e6, duration_s * 1e6, count)
        x, y = left + random.integers(width, size=count), top + random.integers(height, size=count)
        parts.append(make_events(t_us, x, y, random.integers(2, size=count)))
    events = np.concatenate(parts)
    tiles, found = ActiveTiles(), {}
    for seen in FrontEnd(Sensor(WIDTH, HEIGHT)).run([Packet(events[events["t"].argsort()])]):
        tiles.watch(seen)
        if seen.window.index % 3 == 2 and (area := tiles.area_to_search(seen)):
            found[round(seen.window.end_us / 1e6, 1)] = area
    return found


def holds(area, box):
    return (
        np.less_equal(area[:2], box[:2]).all()
        and (np.add(area[:2], area[2:]) >= np.add(box[:2], box[2:])).all()
    )


@pytest.mark.parametrize("noise_hz", [0, 0.05, 0.1, 0.5, 3])
def test_noise_is_not_searched_once_it_has_been_measured(noise_hz):
    assert [t_s for t_s in searches((EVERYWHERE, noise_hz, 0)) if t_s > 1] == []


@pytest.mark.parametrize("noise_hz", [0, 0.5])
def test_what_enters_a_sleeping_scene_is_searched_at_the_next_turn_and_only_there(noise_hz):
    found = searches((EVERYWHERE, noise_hz, 0), ((200, 100, 40, 60), 10, 2.0))
    assert [t_s for t_s in found if t_s > 1][:3] == [2.1, 2.2, 2.3]
    assert holds(found[2.1], (200, 100, 40, 60))
    assert holds((180, 80, 80, 100), found[2.1])


def test_a_steady_mover_is_searched_less_often_until_something_else_comes():
    found = searches(((20, 20, 40, 40), 20, 0), ((200, 100, 40, 60), 10, 3.0))
    np.testing.assert_allclose(np.diff([t_s for t_s in found if 1 < t_s <= 3]), 0.3)
    assert {3.1, 3.2, 3.3} <= found.keys()
    assert holds(found[3.1], (20, 20, 220, 140))


def test_a_faint_movement_is_searched_in_time():
    found = searches(((100, 100, 30, 30), 0.6, 1.0))
    assert min(found) <= 1.7
