"""Runs a shot through the daemon's front end, and keeps its activity beside the truth."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from evlive.drivers.packets import Floats
from evlive.drivers.source import Source
from evlive.models.actions.activity import Foreground
from evlive.models.actions.frames import FRAME_HZ, POINTS, Frame, FrameHistory
from evlive.models.actions.trails import JOINTS
from evlive.models.frontend import FrontEnd, FrontEndSettings

from ..scenes.meshes import project
from .staging import Shot, in_view

ACTIVITY_OF_BYTE = (4 * (np.arange(256) / 255) ** 2).astype(np.float32)

_ROOM = 0.35  # around the people, in body sizes
_HEAD, _LEAST_JOINTS_IN_VIEW = 0, 4


@dataclass(frozen=True, slots=True)
class Footage:
    """The part of the grid in which the people are, or all of it if there are none."""

    activity: NDArray[np.uint8]
    """[frames, rows, columns] indices into `ACTIVITY_OF_BYTE`."""
    joints: Floats
    """[people, frames, 13, 2] in cells; NaN while a person is out of view."""
    labels: NDArray[np.str_]
    """[people, frames]."""
    shaken: bool


def record(source: Source, foreground: Foreground, shot: Shot | None = None) -> Footage:
    """The footage of a source. Without the `shot` that it shows, nobody is in it."""
    shaken = source.sensor.has_imu
    settings = {"rate_hz": FRAME_HZ, "stabilization": {"enabled": shaken}, "surface": {"method": "histogram"}}
    front_end = FrontEnd(source.sensor, FrontEndSettings.model_validate(settings))
    history = FrameHistory(front_end.camera.width, front_end.camera.height, length=None)
    for seen in front_end.run(source):
        history.observe(
            seen.window, seen.view, (_joints_at(shot, seen.window.end_us / 1e6) if shot else {}).copy
        )
    frames, routines = list(history.frames), shot.routines if shot else []
    unseen, t_s = np.full((POINTS, 2), np.nan)[JOINTS], np.arange(2, len(frames)) / FRAME_HZ
    joints = np.array(
        [[frame.bodies.get(person, unseen) for frame in frames[1:-1]] for person in range(len(routines))],
        "f4",
    ).reshape(len(routines), len(t_s), *unseen.shape)
    (left, top), (right, bottom) = _region(joints, history.shape)
    activity = foreground([Frame(frame.planes[:, top:bottom, left:right]) for frame in frames])
    return Footage(
        (255 * np.sqrt(activity / 4)).round().clip(0, 255).astype(np.uint8),
        joints - np.array((left, top), np.float32),
        np.array([routine.labels_at(t_s) for routine in routines], "U16").reshape(joints.shape[:2]),
        shaken,
    )


def write_shard(path: Path, clips: Sequence[Footage]) -> None:
    """The file appears whole."""
    arrays = {
        f"{i}/{part.name}": getattr(clip, part.name) for i, clip in enumerate(clips) for part in fields(clip)
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.with_suffix(".part").open("wb") as file:
        np.savez(file, **arrays)
    path.with_suffix(".part").replace(path)


def read_shard(path: Path) -> Iterator[Footage]:
    """The clips that `write_shard` stored."""
    with np.load(path) as arrays:
        for index in range(len(arrays) // len(fields(Footage))):
            yield Footage(*(arrays[f"{index}/{part.name}"] for part in fields(Footage)))


def _joints_at(shot: Shot, t_s: float) -> dict[int, Floats]:
    scene, found = shot.scene, {}
    frame = min(int(np.searchsorted(scene.t_s, t_s - 1e-3)), len(scene.t_s) - 1)
    for person, actor in enumerate(scene.actors):
        points = project(scene.cameras[frame], actor.points[frame])[JOINTS]
        seen = in_view(scene, points)
        if points[:, 2].all() and (seen[_HEAD] or seen.sum() >= _LEAST_JOINTS_IN_VIEW):
            found[person] = points[:, :2] - 0.5
    return found


def _region(joints: Floats, shape: tuple[int, int]) -> NDArray[np.int64]:
    """Its corners, on multiples of four as the foreground network needs them."""
    known = joints[np.isfinite(joints[..., 0, 0])]
    if not len(known):
        return np.array([(0, 0), shape[::-1]])
    room = _ROOM * np.ptp(known, axis=1).max() * np.array([1.3, 0.7]) + 4
    corners = np.array([known.min(axis=(0, 1)) - room, known.max(axis=(0, 1)) + room])
    return np.asarray(4 * np.rint(corners / 4).clip(0, np.array(shape[::-1]) // 4), np.int64)
