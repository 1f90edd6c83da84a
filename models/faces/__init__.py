"""Faces, their landmarks and their eyes, found on the surface and followed from window to window."""

import math
from collections.abc import Iterator

from ..declaration import Change, Declaration, Pen, Shed, comings_and_goings
from .result import LANDMARK_NAMES, Face
from .settings import FaceSettings

__all__ = ["FACES", "Face", "FaceSettings"]


def _draw(faces: tuple[Face, ...], pen: Pen) -> None:
    for face in faces:
        pen.box(face.box, f"#{face.id}" + (f" blinks {face.blinks}" if face.blinks else ""))
        for landmark in face.landmarks:
            pen.point(landmark)
        size_px, (*eyes, _, (left_x, left_y), (right_x, right_y)) = max(face.box[2:]), face.landmarks
        for (x, y), opening in zip(eyes, face.eyes_open or (), strict=False):
            _draw_opening(pen, x, y, 0.08 * size_px, 0.04 * size_px * opening)
            if face.gaze_deg:
                yaw, pitch = math.radians(face.gaze_deg.yaw), math.radians(face.gaze_deg.pitch)
                pen.line((x, y), (x + 0.5 * size_px * math.sin(yaw), y - 0.5 * size_px * math.sin(pitch)))
        if face.mouth_open is not None:
            middle = (left_x + right_x) / 2, (left_y + right_y) / 2
            _draw_opening(pen, *middle, (right_x - left_x) / 2, 0.07 * size_px * face.mouth_open)


def _draw_opening(pen: Pen, x: float, y: float, half_width: float, half_height: float) -> None:
    for across in (-half_width, half_width):
        for down in (-half_height, half_height):
            pen.line((x + across, y), (x, y + down))


def _describe(faces: tuple[Face, ...]) -> Iterator[str]:
    for face in faces:
        left, top, width, height = face.box
        text = (
            f"face {face.id}: {width:.0f}x{height:.0f} at {left:.0f},{top:.0f} yaw {face.pose_deg.yaw:+.0f}"
        )
        yield text + (f" eyes {max(face.eyes_open):.0%} blinks {face.blinks}" if face.eyes_open else "")


def _changes(before: tuple[Face, ...], after: tuple[Face, ...]) -> Iterator[Change]:
    yield from comings_and_goings("face", before, after)
    known = {face.id: face.last_blink for face in before}
    for face in after:
        if (blink := face.last_blink) and blink != known.get(face.id, blink):
            yield {"type": "blink", "id": face.id, "t_us": blink.t_us, "duration_us": blink.duration_us}


FACES = Declaration(
    stage=f"{__name__}.stage:FaceStage",
    tasks={"detector": Shed.SECOND, "landmarks": Shed.LAST, "eyes": Shed.LAST},
    settings=FaceSettings,
    draw=_draw,
    describe=_describe,
    changes=_changes,
    names={"landmark_names": LANDMARK_NAMES},
)
