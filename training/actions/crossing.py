"""Makes a new performer out of two. With so few people, a network would otherwise learn each one's habits."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d
from scipy.spatial.distance import cdist

from evlive.drivers.compiled import kernel
from evlive.drivers.demo.body import ARMS, JOINTS, LEGS
from evlive.drivers.packets import Floats
from evlive.models.actions.labelling import OTHER

from .skeletons import TAKE_HZ, Take, joints_at, on_the_spot

ARM_ACTIONS = ("wave", "clap", "punch", "throw")
LEG_ACTIONS = ("walk", "jump", "kick", "bend", "squat", "sit_down", "stand_up", "lunge")

_RESTING_SHARE = 0.35
"""An arm that moves less than this, next to the other, takes no part in the action."""
_OTHER_SIDE = np.arange(JOINTS)
_OTHER_SIDE[np.ravel([ARMS, LEGS])] = np.ravel([ARMS[::-1], LEGS[::-1]])


def blended(take: Take, partner: Take, share: float) -> Take:
    """Move towards the partner's way of doing the same thing, or away from it if `share` is negative."""
    own = on_the_spot(take.joints)
    matches = []
    for theirs in map(on_the_spot, (partner.joints, _mirrored(partner.joints))):
        a, b = own.reshape(len(own), -1), theirs.reshape(len(theirs), -1)
        frames, cost = _align(cdist(a, b, "sqeuclidean"))
        matches.append((cost, theirs[frames]))
    pull = min(matches, key=lambda match: match[0])[1] - own
    smooth = uniform_filter1d(pull, 5, axis=0, mode="nearest")
    return replace(take, joints=take.joints + share * smooth)


def donor_labels(label: str) -> tuple[str, ...]:
    """The actions whose spare limbs fit this one."""
    return ARM_ACTIONS if label in (*ARM_ACTIONS, OTHER) else LEG_ACTIONS if label in LEG_ACTIONS else ()


def grafted(take: Take, donor: Take) -> Take:
    """Keep the limbs that perform the action, and take the rest from the donor."""
    spare = joints_at(donor.joints, np.linspace(0, len(donor.joints) - 1, len(take.joints)) / TAKE_HZ)
    if take.label in LEG_ACTIONS:
        return replace(take, joints=_with_arms(take.joints, spare, ARMS))
    own, theirs = _arm_movement(take.joints), _arm_movement(spare)
    if own.argmax() != theirs.argmax():
        spare = _mirrored(spare)
    donor_rests = theirs.min() < _RESTING_SHARE * theirs.max()
    kept = ARMS if own.min() > _RESTING_SHARE * own.max() or not donor_rests else (ARMS[own.argmax()],)
    return replace(take, joints=_with_arms(spare, take.joints, kept))


def _with_arms(body: Floats, source: Floats, arms: tuple[tuple[int, ...], ...]) -> Floats:
    result = body.copy()
    for shoulder, *rest in arms:
        result[:, rest] = body[:, [shoulder]] + source[:, rest] - source[:, [shoulder]]
    return result


def _arm_movement(joints: Floats) -> Floats:
    return np.array(
        [(joints[:, wrist] - joints[:, shoulder]).std(axis=0).sum() for shoulder, _, wrist, _ in ARMS]
    )


def _mirrored(joints: Floats) -> Floats:
    return np.asarray(joints[:, _OTHER_SIDE] * (-1, 1, 1))


@kernel
def _align(costs: Floats) -> tuple[NDArray[np.int64], float]:
    """Dynamic time warping: each row's column, never going back nor on by over three, and the total cost."""
    rows, columns = costs.shape
    totals, came_from = costs.copy(), np.zeros((rows, columns), np.int64)
    for row in range(1, rows):
        for column in range(columns):
            first = max(0, column - 3)
            came_from[row, column] = best = first + totals[row - 1, first : column + 1].argmin()
            totals[row, column] += totals[row - 1, best]
    path = np.empty(rows, np.int64)
    path[-1] = totals[-1].argmin()
    for row in range(rows - 1, 0, -1):
        path[row - 1] = came_from[row, path[row]]
    return path, totals[-1, path[-1]]
