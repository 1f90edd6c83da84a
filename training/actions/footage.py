"""Runs a simulated camera through the daemon's front end, and keeps the frames beside what truly moved."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from evlive.drivers.packets import Floats, Image
from evlive.drivers.simulator import SimulatedCamera
from evlive.drivers.simulator.layers import Compositor, project
from evlive.drivers.simulator.pixels import BLACK_LEVEL
from evlive.models.actions.activity import Activity, Foreground
from evlive.models.actions.frames import FRAME_HZ, Frame, FrameHistory
from evlive.models.frontend import FrontEnd, FrontEndSettings
from evlive.models.motion import StabilizationSettings

from .skeletons import TAKE_HZ
from .staging import Shot

STEPS_PER_FRAME = TAKE_HZ // FRAME_HZ
LEVELS_PER_UNIT = 60
"""Planes are stored as bytes."""


@dataclass(frozen=True, slots=True)
class Footage:
    planes: NDArray[np.uint8]
    """[frames, 5, rows, columns]: each frame's planes, then its true activity."""
    effort: Floats
    """How much of the action happens in each frame."""
    label: str
    kind: str

    def save(self, path: Path) -> None:
        with path.open("wb") as file:
            np.savez(file, planes=self.planes, effort=self.effort, label=self.label, kind=self.kind)

    @classmethod
    def load(cls, path: Path) -> "Footage":
        with np.load(path) as saved:
            return cls(saved["planes"], saved["effort"], str(saved["label"]), str(saved["kind"]))

    def activity(self, foreground: Foreground) -> list[Activity]:
        """Of all frames but the first and the last."""
        return foreground([Frame(planes) for planes in self.planes[:, :4] / np.float32(LEVELS_PER_UNIT)])


def record(shot: Shot, camera: SimulatedCamera, stabilized: bool = True) -> Footage:
    settings = FrontEndSettings(rate_hz=2 * FRAME_HZ, stabilization=StabilizationSettings(enabled=stabilized))
    front_end = FrontEnd(camera.sensor, settings)
    history = FrameHistory(front_end.camera.width, front_end.camera.height, length=None)
    changes = own_changes(log_images(shot), 0.1)
    landmarks = np.array([(1, 1), (3, 1), (3, 3), (1, 3)]) * (camera.sensor.width, camera.sensor.height) / 4
    for seen in front_end.run(camera):
        window, view = seen.window, seen.view
        history.observe(window, view)
        if history.frames and len(history.frames[-1].planes) == 4:
            on_canvas = view.to_sensor.inverse_points(project(camera.view(window.end_us / 1e6), landmarks))
            on_grid = project(history.to_grid, on_canvas) - 0.5
            to_grid = cv2.getPerspectiveTransform(landmarks.astype("f4"), on_grid.astype("f4"))
            change = cv2.blur(changes[min(len(history.frames), len(changes)) - 1], (history.cell_px | 1,) * 2)
            truth = as_activity(np.asarray(cv2.warpPerspective(change, to_grid, history.shape[::-1])))
            # As a fifth plane, the truth moves with the frame if the grid follows a pan.
            history.frames[-1] = Frame(np.concatenate([history.frames[-1].planes, truth[None]]))
    planes = np.array([frame.planes for frame in history.frames])[: len(changes)] * LEVELS_PER_UNIT
    return Footage(
        planes.round().clip(0, 255).astype(np.uint8), frame_effort(shot)[: len(planes)], shot.label, shot.kind
    )


def log_images(shot: Shot) -> Image:
    """What a camera at rest sees at each step."""
    height, width = shot.scene(0.0)[0].image.shape
    compositor, images = Compositor(width, height), np.empty((len(shot.effort), height, width), np.float32)
    for step, image in enumerate(images):
        layers = shot.scene(step / TAKE_HZ)
        np.log(compositor.draw(layers, [layer.placement for layer in layers]) + BLACK_LEVEL, out=image)
    return images


def own_changes(images: Image, unfelt: float) -> list[Image]:
    """How much each pixel changes in each frame, leaving out changes too small to make an event."""
    firsts = range(0, len(images) - STEPS_PER_FRAME, STEPS_PER_FRAME)
    steps = (np.diff(images[first : first + STEPS_PER_FRAME + 1], axis=0) for first in firsts)
    return [np.maximum(abs(step) - np.float32(unfelt), 0).sum(axis=0) for step in steps]


def as_activity(change: Image) -> Image:
    return np.log(1 + 5 * change, dtype=np.float32)


def frame_effort(shot: Shot) -> Floats:
    frames = (len(shot.effort) - 1) // STEPS_PER_FRAME
    return np.asarray(shot.effort[: frames * STEPS_PER_FRAME].reshape(frames, -1).sum(axis=1))
