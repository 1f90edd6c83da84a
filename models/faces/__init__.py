"""Faces and their landmarks, found on the surface and followed from window to window."""

from collections.abc import Iterator
from functools import partial

from ..declaration import Declaration, Pen, Shed, comings_and_goings
from .result import LANDMARK_NAMES, Face
from .settings import FaceSettings

__all__ = ["FACES", "Face", "FaceSettings"]


def _draw(faces: tuple[Face, ...], pen: Pen) -> None:
    for face in faces:
        pen.box(face.box, f"#{face.id}")
        for landmark in face.landmarks:
            pen.point(landmark)


def _describe(faces: tuple[Face, ...]) -> Iterator[str]:
    for face in faces:
        left, top, width, height = face.box
        yield f"face {face.id}: {width:.0f}x{height:.0f} at {left:.0f},{top:.0f} yaw {face.pose_deg.yaw:+.0f}"


FACES = Declaration(
    stage=f"{__name__}.stage:FaceStage",
    tasks={"detector": Shed.SECOND, "landmarks": Shed.LAST},
    settings=FaceSettings,
    draw=_draw,
    describe=_describe,
    changes=partial(comings_and_goings, "face"),
    names={"landmark_names": LANDMARK_NAMES},
)
