"""Drawn faces that move as a test tells them to."""

import cv2
import numpy as np

from evlive.drivers.demo.portrait import Features, draw_portrait
from evlive.drivers.simulator import Layer, SimulatedCamera, placement
from evlive.drivers.simulator.layers import project
from evlive.models import Pipeline, PipelineSettings

WIDTH, HEIGHT = 346, 260


def swaying(x_px=173.0, y_px=130.0):
    return lambda t_s: (x_px + 22 * np.sin(5 * t_s), y_px + 9 * np.sin(7 * t_s))


class Heads:
    """A scene with one head on each path, a function from seconds to the face's centre."""

    def __init__(self, *paths, face_px=90):
        self.paths = paths
        self.portrait = draw_portrait(Features(), face_px)
        left, top, width, height = self.portrait.box
        self._center = (left + width / 2, top + height / 2)
        noise = np.random.default_rng(0).standard_normal((HEIGHT, WIDTH), np.float32)
        self._wall = 0.4 + 0.15 * np.tanh(60 * cv2.GaussianBlur(noise, (0, 0), 9))

    def __call__(self, t_s):
        heads = [
            Layer(self.portrait.image, placement(self._center, path(t_s)), self.portrait.alpha)
            for path in self.paths
        ]
        return [Layer(self._wall), *heads]

    def film(self, duration_s, step_hz=120, **keywords):
        return SimulatedCamera(self, WIDTH, HEIGHT, duration_s=duration_s, step_hz=step_hz, **keywords)

    def landmark_error(self, result, camera):
        """The first face's mean distance from the truth, over its height."""
        t_s = result.t_us / 1e6
        truth = project(
            camera.view(t_s) @ placement(self._center, self.paths[0](t_s)), self.portrait.landmarks
        )
        return np.linalg.norm(result.faces[0].landmarks - truth, axis=1).mean() / self.portrait.box[3]


class Followed(Heads):
    """One small head, which the camera follows, so that the wall slides past behind it."""

    def __init__(self, path, speed_px_s):
        super().__init__(path, face_px=40)
        self._speed_px_s = speed_px_s

    def __call__(self, t_s):
        wall, head = super().__call__(t_s)
        return [Layer(wall.image, placement((0, 0), (self._speed_px_s * t_s, 0))), head]


class Covered(Heads):
    """One head, and a panel whose right edge is at `edge_px(t_s)`. A number is a plain panel's brightness."""

    def __init__(self, path, panel, edge_px, panel_px=WIDTH):
        super().__init__(path)
        self._edge_px = edge_px
        noise = np.random.default_rng(1).standard_normal((HEIGHT, panel_px), np.float32)
        texture = 0.45 + 0.25 * np.tanh(20 * cv2.GaussianBlur(noise, (0, 0), 5))
        self._panel = texture if panel == "textured" else np.full_like(noise, panel)

    def __call__(self, t_s):
        place = placement((self._panel.shape[1], 0), (self._edge_px(t_s), 0))
        return [*super().__call__(t_s), Layer(self._panel, place)]


def face_settings(**changes):
    return PipelineSettings.model_validate(
        {"people": {"enabled": False}, "action": {"enabled": False}, **changes}
    )


def find_faces(source, **changes):
    return list(Pipeline(source.sensor, face_settings(**changes)).run(source))


def between(results, start_s, end_s=np.inf):
    return [result for result in results if start_s * 1e6 <= result.t_us < end_s * 1e6]


def ids(results):
    return {tuple(face.id for face in result.faces) for result in results}
