"""A scene of people and clutter before a background, which knows where its faces are."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from evlive.drivers.packets import Floats, Image
from evlive.drivers.simulator.layers import Layer, placement, project
from evlive.models.faces.geometry import box_of
from evlive.models.tracking.boxes import share_inside

from .animated_photo import AnimatedPhoto, rescale
from .choreography import Choreography, Stance
from .corpus import Corpus
from .labels import Label

MIN_SHARE_IN_VIEW = 0.8
_MAX_SHARE_HIDDEN = 0.25


class Figure(Protocol):
    """A picture that can move within itself. `center` is the middle of its face."""

    center: Floats

    def draw(self, stance: Stance) -> tuple[Image, Image | None]:
        """Its image and opacity."""

    def label(self, stance: Stance) -> Label:
        """Its face, in the pixels of that image."""


@dataclass(frozen=True, slots=True)
class Actor:
    """A figure, with its place and its movements."""

    figure: Figure
    choreography: Choreography
    position: Floats
    size_px: float
    is_face: bool

    def draw(self, stance: Stance) -> tuple[Image, Image | None]:
        """Its image and opacity. Clutter does not blink or talk."""
        if not self.is_face and isinstance(self.figure, AnimatedPhoto):
            return self.figure.image, self.figure.alpha
        return self.figure.draw(stance)

    def placement(self, stance: Stance) -> Floats:
        """The matrix from the figure's pixels to the scene's."""
        position = self.position + self.size_px * stance.offset
        return placement(self.figure.center, position, stance.scale, stance.roll_rad)


class FaceScene:
    """Add actors from back to front, then film it."""

    def __init__(self, width: int, height: int, background: Image, drift: Choreography | None) -> None:
        self.width, self.height = width, height
        self.actors: list[Actor] = []
        self._background, self._drift = background, drift

    def __call__(self, t_s: float) -> list[Layer]:
        """The layers at a time in seconds, back to front."""
        offset = self._drift.at(t_s).offset * self.width / 5 if self._drift else np.zeros(2)
        middle = np.array(self._background.shape[::-1]) // 2
        layers = [
            Layer(
                self._background,
                placement(middle, offset + np.array([self.width, self.height]) // 2),
                nearness=0.3,
            )
        ]
        for actor in self.actors:
            stance = actor.choreography.at(t_s)
            image, alpha = actor.draw(stance)
            layers.append(Layer(image, actor.placement(stance), alpha))
        return layers

    def labels(self, t_s: float, view: Floats) -> list[Label]:
        """The faces that are at least partly in the image of a camera with the homography `view`."""
        stances = [actor.choreography.at(t_s) for actor in self.actors]
        homographies = [
            view @ actor.placement(stance) for actor, stance in zip(self.actors, stances, strict=True)
        ]
        labels = []
        for index, (actor, stance) in enumerate(zip(self.actors, stances, strict=True)):
            if not actor.is_face:
                continue
            label = _placed(actor.figure.label(stance), homographies[index], stance.roll_rad)
            box = box_of(label.points)
            if in_view := share_inside(box, (0, 0, self.width, self.height)):
                nearer = [
                    (self.actors[other].draw(stances[other])[1], homographies[other])
                    for other in range(index + 1, len(stances))
                ]
                probes = np.mgrid[0.1:0.9:5j, 0.2:0.9:5j].reshape(2, -1).T * box[2:] + box[:2]
                ignored = in_view < MIN_SHARE_IN_VIEW or _hidden(probes, nearer).mean() > _MAX_SHARE_HIDDEN
                if label.expression:
                    parts = np.vstack([label.points[:2], label.points[3:5].mean(axis=0)])
                    outside = ((parts < 0) | (parts > (self.width, self.height))).any(axis=1)
                    covered = tuple(_hidden(parts, nearer) | outside)
                    label = replace(label, expression=replace(label.expression, covered=covered))
                labels.append(replace(label, ignored=bool(ignored)))
        return labels

    def free_place(self, size_px: float, rng: np.random.Generator) -> Floats:
        """Of a few random places in view, the one with most room."""
        margin = np.minimum(0.55 * size_px, np.array([self.width, self.height]) / 2)
        places = rng.uniform(margin, (self.width, self.height) - margin + 1e-6, (8, 2))
        room = [
            min(
                (np.abs(place - other.position).max() / (size_px + other.size_px) for other in self.actors),
                default=0,
            )
            for place in places
        ]
        return np.asarray(places[np.argmax(room)])


def backdrop(corpus: Corpus, width: int, rng: np.random.Generator) -> Image:
    """A random background, of any contrast, for a frame of that width."""
    image = corpus.background(rng)[:, :: rng.choice([-1, 1])]
    image = rescale(image, width / max(image.shape[1], 200) * rng.uniform(0.7, 1.5))
    contrast = rng.uniform(0.5, 1) if rng.random() < 0.8 else rng.uniform(0, 0.3)
    return np.asarray(contrast * image + (1 - contrast) * rng.uniform(0.15, 0.85), np.float32)


def _placed(label: Label, homography: Floats, roll_rad: float) -> Label:
    """The camera's own roll, which is slight, is left out of the angles."""
    pose_deg, expression = label.pose_deg, label.expression
    if pose_deg is not None:
        pose_deg = pose_deg + np.array([0, 0, math.degrees(roll_rad)])
    if expression:
        expression = replace(expression, gaze=placement((0, 0), (0, 0), 1, roll_rad) @ expression.gaze)
    return replace(label, points=project(homography, label.points), pose_deg=pose_deg, expression=expression)


def _hidden(probes: Floats, nearer: Sequence[tuple[Image | None, Floats]]) -> NDArray[np.bool_]:
    hidden = np.zeros(len(probes), bool)
    for alpha, homography in nearer:
        if alpha is not None:
            x, y = project(np.linalg.inv(homography), probes).round().astype(int).T
            inside = (x >= 0) & (x < alpha.shape[1]) & (y >= 0) & (y < alpha.shape[0])
            hidden[inside] |= alpha[y[inside], x[inside]] > 0.5
    return hidden
