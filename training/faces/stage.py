"""A scene of people and clutter before a background, which knows where its faces are."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evlive.drivers.packets import Floats, Image
from evlive.drivers.simulator.layers import Layer, placement, project
from evlive.models.faces.geometry import box_of
from evlive.models.tracking.boxes import Box, share_inside

from .choreography import Choreography, Stance
from .corpus import Corpus
from .labels import Label
from .puppet import Puppet, rescale

MIN_SHARE_IN_VIEW = 0.8
_MAX_SHARE_HIDDEN = 0.25


@dataclass(frozen=True, slots=True)
class Actor:
    puppet: Puppet
    choreography: Choreography
    position: Floats
    size_px: float
    is_face: bool

    def placement(self, stance: Stance) -> Floats:
        position = self.position + self.size_px * stance.offset
        return placement(self.puppet.center, position, stance.scale, stance.roll_rad)


class Stage:
    """Add actors from back to front, then film it."""

    def __init__(self, width: int, height: int, background: Image, drift: Choreography | None) -> None:
        self.width, self.height = width, height
        self.actors: list[Actor] = []
        self._background, self._drift = background, drift

    def __call__(self, t_s: float) -> list[Layer]:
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
            image = actor.puppet.image
            if actor.is_face:
                image = actor.puppet.draw(stance.yaw_rad, stance.pitch_rad, stance.blink, stance.jaw)
            layers.append(Layer(image, actor.placement(stance), actor.puppet.alpha))
        return layers

    def labels(self, t_s: float, view: Floats) -> list[Label]:
        stances = [actor.choreography.at(t_s) for actor in self.actors]
        homographies = [
            view @ actor.placement(stance) for actor, stance in zip(self.actors, stances, strict=True)
        ]
        labels = []
        for index, (actor, stance) in enumerate(zip(self.actors, stances, strict=True)):
            if not actor.is_face:
                continue
            points = project(
                homographies[index], actor.puppet.posed_points(stance.yaw_rad, stance.pitch_rad, stance.jaw)
            )
            box = box_of(points)
            if in_view := share_inside(box, (0, 0, self.width, self.height)):
                hidden = _share_hidden(box, self.actors[index + 1 :], homographies[index + 1 :])
                labels.append(
                    Label(points, ignored=in_view < MIN_SHARE_IN_VIEW or hidden > _MAX_SHARE_HIDDEN)
                )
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
    image = corpus.background(rng)[:, :: rng.choice([-1, 1])]
    image = rescale(image, width / max(image.shape[1], 200) * rng.uniform(0.7, 1.5))
    contrast = rng.uniform(0.5, 1) if rng.random() < 0.8 else rng.uniform(0, 0.3)
    return np.asarray(contrast * image + (1 - contrast) * rng.uniform(0.15, 0.85), np.float32)


def _share_hidden(box: Box, nearer: list[Actor], homographies: Sequence[Floats]) -> float:
    probes = np.mgrid[0.1:0.9:5j, 0.2:0.9:5j].reshape(2, -1).T * box[2:] + box[:2]
    hidden = np.zeros(len(probes), bool)
    for actor, homography in zip(nearer, homographies, strict=True):
        x, y = project(np.linalg.inv(homography), probes).round().astype(int).T
        height, width = actor.puppet.alpha.shape
        inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
        hidden[inside] |= actor.puppet.alpha[y[inside], x[inside]] > 0.5
    return float(hidden.mean())
