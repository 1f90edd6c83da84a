from dataclasses import replace

import numpy as np
import pytest

from evlive.drivers.demo.body import ARMS, LEGS
from evlive.drivers.demo.body_moves import MOVES, skeleton
from evlive.drivers.packets import join_events
from evlive.drivers.simulator import Pixels, Shake
from evlive.drivers.simulator.pixels import PixelArray
from evlive.training.scenes.avatars import retarget
from evlive.training.scenes.faults import Faults
from evlive.training.scenes.filming import Film
from evlive.training.scenes.library import Library
from evlive.training.scenes.meshes import unit
from evlive.training.scenes.sampler import Plan, sample_scene
from tests.training.scenes.small_library import make_library

SMALL = Plan("one", 160, 120, duration_s=1, frame_hz=30, focal_px=150, person_share=0.6)
QUIET = Pixels(noise_hz=0, hot_pixels=0)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder = make_library(tmp_path_factory.mktemp("data"))
    return Library(folder, "test", folder / "cache")


def scene_of(library, seed, **changes):
    return sample_scene(np.random.default_rng(seed), library, replace(SMALL, **changes))


def test_an_avatars_limbs_point_as_the_recorded_ones_do(library):
    joints = np.array([skeleton(move.at(1.0), heading) for heading, move in enumerate(MOVES.values())])
    _, points = retarget(library.avatar(np.random.default_rng(0)), joints, np.eye(3))
    for limb, first in zip((*ARMS, *LEGS), (1, 2, 7, 8), strict=True):
        found = unit(np.diff(points[:, first : first + 5 : 2], axis=1))
        assert found == pytest.approx(unit(np.diff(joints[:, list(limb[:3])], axis=1)), abs=1e-3)


@pytest.mark.parametrize(
    "changes", [{}, {"travelling": True}, {"shake": Shake(80)}], ids=["still", "travelling", "shaking"]
)
def test_the_labels_fit_what_is_drawn(library, changes):
    for seed in range(5):
        scene = scene_of(library, seed, routine="stand", **changes)
        scene.props = []
        [person] = scene.people(15)
        y, x = np.nonzero(person.mask)
        assert person.box == pytest.approx([x.min(), y.min(), x.max() + 1, y.max() + 1], abs=3)
        in_view = ((person.joints >= 0) & (person.joints < (160, 120))).all(axis=1)
        assert person.seen[in_view].mean() > 0.9
        assert np.linalg.norm(person.eyes - person.joints[0], axis=1).max() < 8


@pytest.mark.parametrize(
    ("routine", "posture", "action"),
    [
        ("walk", "standing", "walk"),
        ("seated", "sitting", "other"),
        ("sit and stand", "sitting", "stand_up"),
        ("lie", "lying", "lie_down"),
    ],
)
def test_a_routine_has_its_postures_and_actions(library, routine, posture, action):
    t_s = np.arange(0, 4, 0.1)
    performances = [library.repertoire.solo(np.random.default_rng(seed), t_s, routine) for seed in range(8)]
    assert np.mean([name == posture for each in performances for name in each.postures()]) > 0.25
    assert any(action in each.actions for each in performances)


def test_a_seed_gives_the_same_film_every_time(library):
    first, second = (
        join_events([p.events for p in Film(scene_of(library, 3, cast="pair"), Pixels())]) for _ in range(2)
    )
    assert len(first) > 1000
    assert np.array_equal(first, second)


def test_faults_add_events_and_keep_them_in_order_and_on_the_sensor(library):
    faults = Faults(readout_s=0.1, echoes=0.5, patches=(np.array([0.99, 0.5, 0.05, 0.05, 1000, 1.0]),))
    clean, spoiled = (
        join_events([p.events for p in Film(scene_of(library, 1, routine="walk"), QUIET, faults=each)])
        for each in (None, faults)
    )
    assert len(spoiled) == pytest.approx(1.5 * len(clean) + 580, rel=0.1)
    assert (np.diff(spoiled["t"]) >= 0).all()
    assert (spoiled["x"].max(), spoiled["y"].max() < 120) == (159, True)


def brighten(pixels, before, after):
    array = PixelArray(32, 32, pixels, np.random.default_rng(0))
    array.expose(np.full((32, 32), before, np.float32), 0, 0)
    return array.expose(np.full((32, 32), after, np.float32), 0, 10_000)


def test_a_blind_pixel_loses_events_and_a_dark_one_lags():
    def share_left(pixels, before):
        return len(brighten(pixels, before, 4 * before)) / len(brighten(QUIET, before, 4 * before))

    assert share_left(replace(QUIET, refractory_us=3000), 0.2) < 0.4
    slow = replace(QUIET, lag_us=10_000)
    assert share_left(slow, 0.04) < 0.5 * share_left(slow, 0.25) < 0.5


def test_shadows_are_noisier_and_leaks_say_brighter():
    noisy = replace(QUIET, shadow_noise_hz=200, noise_on_share=0.9)
    black, grey = brighten(noisy, 0, 0), brighten(noisy, 0.5, 0.5)
    assert (len(black), 16 * len(grey), black["p"].mean()) == pytest.approx((2048, 2048, 0.9), rel=0.2)
