"""People as they really are, in the one form that training and scoring use."""

from collections.abc import Iterable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from evlive.models.people.result import POSTURES

from ..scenes.scene import TruePerson

LABEL = np.dtype(
    [("box", "f4", 4), ("joints", "f4", (13, 2)), ("seen", "?", 13), ("posture", "i1"), ("wanted", "?")]
)
"""A box of x0, y0, x1, y1. Unknown joints are NaN, an unknown posture -1. One not `wanted` may be missed."""

Labels: TypeAlias = NDArray[np.void]


def labels_of(people: Iterable[TruePerson]) -> Labels:
    """Those who are recognisable are wanted."""
    rows = [
        (p.box, p.joints, p.seen, POSTURES.index(p.posture) if p.posture else -1, p.recognizable)
        for p in people
    ]
    return np.array(rows, LABEL)
