"""Notices faces that travel or turn. The foreground network can take one that fills the view for shake."""

import math
from collections.abc import Sequence

from ..faces import Face
from ..frontend import Observation
from ..tracking.boxes import center

_SPAN_US = 1_500_000
_TRAVEL_SHARE, _TURN_DEG = 0.15, 15.0


class MovingHeads:
    """Compares each face with how it was up to a second and a half ago."""

    def __init__(self) -> None:
        self._before: dict[int, tuple[int, Face]] = {}
        self._moved_us = -(2**62)

    def has_any_moved(self, seen: Observation, faces: Sequence[Face]) -> bool:
        """Take a window's faces, and say whether one has moved lately while the camera did not."""
        now_us, before, self._before = seen.window.end_us, self._before, {}
        for face in faces if seen.view.rotation_rad_s is None else ():
            since_us, old = before.get(face.id, (now_us, face))
            travel = math.dist(center(face.box), center(old.box)) / max(face.box[2:])
            if travel > _TRAVEL_SHARE or abs(face.pose_deg.yaw - old.pose_deg.yaw) > _TURN_DEG:
                self._moved_us = now_us
            is_outdated = self._moved_us == now_us or now_us - since_us > _SPAN_US
            self._before[face.id] = (now_us, face) if is_outdated else (since_us, old)
        return now_us - self._moved_us < _SPAN_US
