import numpy as np
import pytest

from evlive.drivers.demo.body import ARMS, HEAD, HIPS, LEGS
from evlive.drivers.demo.body_moves import pose, skeleton
from evlive.training.actions.encounters import written_encounter
from evlive.training.actions.footage import Footage, read_shard, write_shard
from evlive.training.actions.moves import KEYED, walk
from evlive.training.actions.puppet import animate
from evlive.training.actions.ragdoll import fall
from evlive.training.actions.routines import Routine
from evlive.training.actions.spans import Spans


def length(joints, one, other):
    return np.linalg.norm(joints[:, one] - joints[:, other], axis=1)


@pytest.mark.parametrize("label", KEYED)
def test_a_written_move_keeps_its_bones_and_never_leaps(label):
    rng = np.random.default_rng(0)
    joints = animate(rng, KEYED[label](rng))
    assert np.median(length(joints, *ARMS[1][:2])) == pytest.approx(0.28)
    assert np.linalg.norm(np.diff(joints, axis=0), axis=2).max() < 0.45


def test_a_walker_travels_and_always_has_a_foot_at_rest():
    joints = walk(np.random.default_rng(0), 3)
    speeds = np.linalg.norm(np.diff(joints[:, [leg[2] for leg in LEGS]], axis=0), axis=2)
    assert joints[0, HIPS, 2] - joints[-1, HIPS, 2] > 1.2
    assert np.median(speeds.min(axis=1)) < 0.005


def test_a_ragdoll_lands_whole_and_in_every_direction():
    rng, standing = np.random.default_rng(0), np.array([skeleton(pose())] * 2)
    ends = np.array([fall(rng, standing, False)[-1] for _ in range(24)])
    assert np.quantile(ends[:, HEAD, 1], 0.9) < 0.45
    assert np.allclose(length(ends, *LEGS[0][:2]), 0.42, atol=0.03)
    assert len({tuple(np.sign(end[HEAD, ::2])) for end in ends}) == 4


def test_hands_meet_in_a_handshake():
    first, second = (
        take.joints[:, ARMS[1][3]] for take in written_encounter(np.random.default_rng(0), "handshake")
    )
    assert np.linalg.norm(first - second, axis=1).min() < 0.2


def test_a_routine_goes_on_from_where_it_was_and_a_label_comes_late_and_lingers():
    rng, routine = np.random.default_rng(0), Routine()
    routine.add(walk(rng, 2, 90), "walk")
    routine.add(animate(rng, KEYED["wave"](rng)), "wave")
    assert np.linalg.norm(np.diff(routine.joints[:, HIPS], axis=0), axis=1).max() < 0.1
    t_s = np.array([0.1, 1, 2.2, 2.6, routine.seconds + 0.2, routine.seconds + 1])
    assert routine.labels_at(t_s).tolist() == ["idle", "walk", "walk", "wave", "wave", "idle"]


def test_stored_footage_gives_examples_of_its_labels(tmp_path):
    rng = np.random.default_rng(0)
    joints = np.tile(rng.uniform(5, 35, (13, 2)), (1, 40, 1, 1)).astype(np.float32)
    clip = Footage(rng.integers(0, 255, (40, 40, 40), np.uint8), joints, np.full((1, 40), "wave"), False)
    write_shard(tmp_path / "a.npz", [clip, clip])
    spans = Spans(list(read_shard(tmp_path / "a.npz")))
    assert {example.label for example in spans.examples(rng, 32)} == {"wave"}
    features, labels = spans.joint_examples(rng, 64)
    assert np.isfinite(features).all()
    assert spans.shares[labels].min() == pytest.approx(1)
