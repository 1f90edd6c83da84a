import numpy as np
import pytest

from evlive.drivers.demo.body import ARMS, LEGS
from evlive.drivers.demo.body_moves import MOVES, skeleton
from evlive.training.actions.crossing import blended, grafted
from evlive.training.actions.skeletons import Take
from evlive.training.actions.variations import varied

LEG_JOINTS = np.ravel(LEGS)


def performed(label, frames=60, cycles=2):
    phases = np.linspace(0, 2 * np.pi * cycles, frames)
    return Take(np.array([skeleton(MOVES[label].at(phase)) for phase in phases]), label, label)


def reach(take, arm):
    return take.joints[:, arm[2]] - take.joints[:, arm[0]]


def test_blending_with_a_slower_performer_keeps_the_movement():
    take = performed("jumping_jack")
    assert blended(take, performed("jumping_jack", 100), 0.5).joints == pytest.approx(take.joints, abs=0.04)


def test_a_wave_keeps_its_arm_on_another_body():
    wave, donor = performed("wave"), performed("squat")
    result = grafted(wave, donor)
    assert reach(result, ARMS[1]) == pytest.approx(reach(wave, ARMS[1]))
    assert result.joints[:, LEG_JOINTS] == pytest.approx(donor.joints[:, LEG_JOINTS])


def test_a_squat_keeps_its_legs_under_other_arms():
    squat, donor = performed("squat"), performed("walk")
    result = grafted(squat, donor)
    assert result.joints[:, LEG_JOINTS] == pytest.approx(squat.joints[:, LEG_JOINTS])
    assert reach(result, ARMS[0]) == pytest.approx(reach(donor, ARMS[0]))


def test_the_hands_of_a_varied_clap_still_meet():
    takes = (varied(performed("clap"), np.random.default_rng(seed)).joints for seed in range(20))
    gaps_m = [np.linalg.norm(joints[:, ARMS[0][3]] - joints[:, ARMS[1][3]], axis=1).min() for joints in takes]
    assert np.median(gaps_m) < 0.1
