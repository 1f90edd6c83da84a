"""Reads the eyes and the mouth of each face that has had new events, and keeps what it read."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from evlive.drivers.packets import Floats, make_events

from ..frontend import Observation
from ..motion import Remap
from ..network import SHIPPED_WEIGHTS, Network
from ..tracking.boxes import Box
from .contracts import EyeContract
from .geometry import Head, box_of
from .lids import Lids
from .patches import PATCH_SHAPE, RecentPolarities
from .pose import facing_deg
from .result import Face, Gaze

_SMALLEST_PX, _SMALLEST_FOR_GAZE_PX = 40, 64
_MOST_YAW_DEG = 55
_MOST_MOUTH_ERROR, _MOST_GAZE_ERROR_DEG = 0.3, 12.0  # as the model itself reckons them
_MOVING_CHANCE = 0.5
_OPEN_FOR_GAZE = 0.4
_MEMORY_S = 0.03
_LONGEST_WINDOW_S = 0.11  # a blink can come and go within a longer one


class _Features:
    """One face's. Each is None while it cannot be told."""

    def __init__(self) -> None:
        self.lids = Lids()
        self.mouth_open: float | None = None
        self.gaze_deg: tuple[float, float] | None = None
        self.read_us = 0

    def lose_sight(self) -> None:
        self.lids.lose_sight()
        self.mouth_open = self.gaze_deg = None


class EyeReader:
    """Runs the eye model. Where there are no new events, the last reading stands."""

    def __init__(self, path: Path | None, provider: str) -> None:
        self._network = Network(path or SHIPPED_WEIGHTS / "face_eyes.onnx", EyeContract, provider)
        self.reset()

    def reset(self) -> None:
        """Forget all faces."""
        self._recent = RecentPolarities()
        self._features: defaultdict[int, _Features] = defaultdict(_Features)

    def watch(self, seen: Observation, boxes: Sequence[Box]) -> None:
        """Take in a window's events, around the faces and whatever may turn out to be one."""
        window = seen.window
        if boxes:
            self._recent.add(seen.view.events, window.start_us, window.end_us, seen.planes.shape[1:], boxes)
        else:
            self._recent = RecentPolarities()

    def move(self, remap: Remap) -> None:
        """Carry the latest events over to another view."""
        self._recent.move(remap)

    def is_lid_moving(self, t_us: int) -> bool:
        """Whether any face's is, so that it is worth a look in every window."""
        return any(t_us < each.lids.moving_until_us for each in self._features.values())

    def read(self, seen: Observation, heads: Mapping[int, Head]) -> None:
        """Read the faces that were just measured in the window that was last watched. The keys are ids."""
        sizes_px = {face_id: max(box_of(head.points)[2:]) for face_id, head in heads.items()}
        readable = []
        for face_id, head in heads.items():
            if sizes_px[face_id] >= _SMALLEST_PX and abs(head.pose_deg[0]) <= _MOST_YAW_DEG:
                readable.append(face_id)
            else:
                self.lose_sight([face_id])
        if not readable:
            return
        patches = np.empty((len(readable), *PATCH_SHAPE), np.float32)
        for face_id, own in zip(readable, patches, strict=True):
            self._recent.cut(own, seen.planes, heads[face_id].points, sizes_px[face_id])
        for face_id, openings, gaze, moving in zip(readable, *self._network(patches), strict=True):
            features, t_us = self._features[face_id], seen.window.end_us
            gain, features.read_us = -math.expm1((features.read_us - t_us) / 1e6 / _MEMORY_S), t_us
            left, right, mouth = openings.tolist()
            _read_lids(features.lids, left, right, float(moving), t_us)
            _read_mouth(features, mouth, gain)
            _read_gaze(features, gaze, heads[face_id], sizes_px[face_id], gain)

    def lose_sight(self, ids: Iterable[int]) -> None:
        """These faces' eyes and mouths are covered, or have changed unread. Their counts of blinks stay."""
        for face_id in ids:
            self._features[face_id].lose_sight()

    def keep_only(self, ids: Collection[int]) -> None:
        """Forget the other faces."""
        for face_id in self._features.keys() - ids:
            del self._features[face_id]

    def describe(self, face: Face, window_s: float, *, blind: bool) -> Face:
        """The face with its eyes and mouth. If it is `blind`, the model has not seen this window."""
        features = self._features[face.id]
        lids, mouth_open, gaze_deg = features.lids, features.mouth_open, features.gaze_deg
        if blind:
            return replace(face, blinks=lids.blinks, last_blink=lids.last_blink)
        counts = window_s <= _LONGEST_WINDOW_S
        return replace(
            face,
            eyes_open=lids.opening and (round(lids.opening[0], 2), round(lids.opening[1], 2)),
            blinks=lids.blinks if counts else None,
            last_blink=lids.last_blink if counts else None,
            gaze_deg=gaze_deg and Gaze(round(gaze_deg[0], 1), round(gaze_deg[1], 1)),
            mouth_open=mouth_open and round(mouth_open, 2),
        )

    def warm_up(self, seen: Observation) -> None:
        """Compile the kernels, and run the model once."""
        recent, patches = RecentPolarities(), np.empty((1, *PATCH_SHAPE), np.float32)
        for start_us, end_us in ((0, 1), (1, 10_000_000)):
            recent.add(make_events(), start_us, end_us, seen.planes.shape[1:], [(0, 0, 1, 1)])
        recent.cut(patches[0], seen.planes, np.zeros((9, 2)), 64.0)
        self._network(patches)


def _read_lids(lids: Lids, left: list[float], right: list[float], moving: float, t_us: int) -> None:
    """Each eye's row is its opening, the likely error of that, and the chance that it is in view."""
    if min(left[2], right[2]) < 0.5:
        lids.lose_sight()
    else:
        lids.read((left[0], right[0]), (left[1] + right[1]) / 2, t_us, moving=moving >= _MOVING_CHANCE)


def _read_mouth(features: _Features, row: list[float], gain: float) -> None:
    opening, error, in_view = row
    if in_view < 0.5 or error > _MOST_MOUTH_ERROR:
        features.mouth_open = None
    else:
        before = opening if features.mouth_open is None else features.mouth_open
        features.mouth_open = before + gain * (opening - before)


def _read_gaze(features: _Features, rows: Floats, head: Head, size_px: float, gain: float) -> None:
    (yaw, yaw_error, yaw_share), (pitch, pitch_error, pitch_share) = rows.tolist()
    is_open = max(features.lids.opening or (0,)) >= _OPEN_FOR_GAZE
    if not is_open or size_px < _SMALLEST_FOR_GAZE_PX or max(yaw_error, pitch_error) > _MOST_GAZE_ERROR_DEG:
        features.gaze_deg = None
        return
    head_yaw, head_pitch = facing_deg(*head.pose_deg)
    yaw, pitch = yaw + yaw_share * head_yaw, pitch + pitch_share * head_pitch
    last_yaw, last_pitch = features.gaze_deg or (yaw, pitch)
    features.gaze_deg = last_yaw + gain * (yaw - last_yaw), last_pitch + gain * (pitch - last_pitch)
