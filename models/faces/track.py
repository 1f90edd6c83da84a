"""One face over time."""

import math

import numpy as np

from evlive.drivers.packets import Floats, Image
from evlive.drivers.windows import Window

from ..motion import Remap
from .geometry import LANDMARKS, box_of
from .pose import head_pose
from .result import Face
from .stirring import Stirring

_SCORE_MEMORY_S = 0.1
_LOOKALIKE_LOG_ODDS = 0.3  # above those of `min_score`
_ENOUGH_EVIDENCE_S = 0.7  # a tenth of a second of a plain face, or half a second of a score of 0.98
_CLEAR_SHIFT = 0.05
_STILL_CUTOFF_HZ = 1.0
_CUTOFF_HZ_PER_SQUARED_SHIFT = 4e4  # 4 Hz at a shift of 1% of the face, and 100 Hz at 5%


class Track:
    """Positions are on the virtual camera's canvas."""

    def __init__(self, points: Floats, score: float, t_us: int, planes: Image, min_score: float) -> None:
        self.id: int | None = None
        """Given once the face is beyond doubt."""
        self.score = score
        self.born_us = self.measured_us = t_us
        self.doubt_s = 0.0
        """For how long things have moved in the box without showing a face."""
        self.evidence_s = 0.0
        """The log-odds of a face beyond those of a good lookalike, summed over time."""
        self._lookalike_log_odds = _log_odds(min_score) + _LOOKALIKE_LOG_ODDS
        self.established = False
        """Whether there has ever been enough evidence to bear with the face when it does not show."""
        self._place(points)
        self.stirring = Stirring(planes[1], self.box)

    @property
    def size_px(self) -> float:
        return max(self.box[2:])

    def measure(self, points: Floats, score: float, window: Window, smoothing: bool) -> None:
        """Smoothing is a low-pass filter whose cut-off rises with the shift, so it does not trail."""
        change = points - self.points
        squared_shift = float(np.vdot(change, change)) / (len(change) * self.size_px**2)
        if squared_shift > _CLEAR_SHIFT**2:
            self.stirring.explain_burst()
        if smoothing:
            cutoff_hz = _STILL_CUTOFF_HZ + _CUTOFF_HZ_PER_SQUARED_SHIFT * squared_shift
            points = points - math.exp(-2 * math.pi * cutoff_hz * window.duration_s) * change
        self._place(points)
        self.measured_us = window.end_us
        self._weigh(score, window.duration_s)
        self.doubt_s = max(0.0, self.doubt_s - window.duration_s)

    def miss(self, score: float, dt_s: float) -> None:
        """Things moved in the box, and no face showed."""
        self._weigh(score, dt_s)
        self.doubt_s += dt_s

    def rest(self, dt_s: float) -> None:
        """Nothing moved in the box, so the face is where it was."""
        self.doubt_s = max(0.0, self.doubt_s - dt_s / 4)

    def move(self, remap: Remap) -> None:
        self._place(remap.points(self.points))

    def as_face(self, face_id: int, to_sensor: Remap) -> Face:
        points = to_sensor.points(self.points)
        left, top, width, height = (round(value, 2) for value in box_of(points))
        landmarks = tuple((x, y) for x, y in points[:LANDMARKS].round(2).tolist())
        pose = head_pose(points[:LANDMARKS])
        return Face(
            face_id, round(self.score, 4), self.measured_us, (left, top, width, height), landmarks, pose
        )

    def _weigh(self, score: float, dt_s: float) -> None:
        self.score += (score - self.score) * -math.expm1(-dt_s / _SCORE_MEMORY_S)
        self.evidence_s = max(0.0, self.evidence_s + (_log_odds(score) - self._lookalike_log_odds) * dt_s)
        self.established |= self.id is not None and self.evidence_s >= _ENOUGH_EVIDENCE_S

    def _place(self, points: Floats) -> None:
        self.points = points
        left, top, width, height = box_of(points)
        self.box = (left, top, max(width, 1.0), max(height, 1.0))


def _log_odds(score: float) -> float:
    return math.log((score + 1e-4) / (1 - score + 1e-4))
