"""What every scene offers, and the scene that is drawn from meshes."""

from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np
from numpy.typing import NDArray

from evlive.drivers.packets import Floats, Image
from evlive.models.people.result import Posture

from .meshes import Canvas, Thing, pose, project


@dataclass(frozen=True, slots=True)
class TruePerson:
    """A person as they really are in one frame, in pixels from the image's corner. NaN is unknown."""

    id: int
    box: Floats
    """x0, y0, x1, y1 around the part of the body that is within the image, hidden or not."""
    joints: Floats
    """[13, 2], the person's own left before their right. They may lie outside the image."""
    eyes: Floats
    """[2, 2], the person's own left first."""
    seen: NDArray[np.bool_]
    """Which joints are in the image, and not behind something or somebody else."""
    mask: NDArray[np.bool_]
    """The pixels that show this person."""
    posture: Posture | None
    action: str | None

    @property
    def recognizable(self) -> bool:
        """The head or half of the trunk shows. A limb alone is not asked of a model."""
        return bool(self.seen[0] or self.seen[[1, 2, 7, 8]].sum() >= 2)


class Scene(Protocol):
    """A few seconds of pictures, and the people in them."""

    width: int
    height: int
    t_s: Floats
    """The time of each frame, from zero."""
    complete: bool
    """Everybody in the pictures is labelled."""

    def image(self, frame: int) -> Image:
        """Brightness, from 0 to about 1."""

    def people(self, frame: int) -> list[TruePerson] | None:
        """Those in view, or None if this frame has no labels."""


@dataclass(frozen=True, slots=True)
class Actor:
    """A person in the world, at each frame."""

    thing: Thing
    points: Floats
    """[frames, 15, 3]: the joints, then the eyes."""
    postures: list[Posture | None]
    actions: list[str | None]


@dataclass(frozen=True, slots=True)
class Light:
    """How a scene is lit."""

    direction: Floats
    """A unit vector towards the lamp."""
    level: Floats
    """Its brightness in each frame."""
    shadow: float = 0.0
    """The share of the light that a shadow takes away."""
    shadow_plane: tuple[float, float, float, float] = (0, 1, 0, 0)
    """Shadows fall where this, times (x, y, z, 1), is zero: on the floor, or on a wall."""
    shadow_blur_px: float = 2.0


@dataclass(slots=True)
class MeshScene:
    """Actors and props before a photo, seen through a pinhole."""

    width: int
    height: int
    t_s: Floats
    cameras: Floats
    """[frames, 3, 4]: from the world to pixels."""
    backdrop: Image
    backdrop_corners: Floats
    """[4, 3]: where the photo hangs, clockwise from its top left. Beyond that it is mirrored."""
    actors: list[Actor]
    props: list[Thing]
    light: Light
    blur_px: float = 0.5
    complete: bool = True
    supersampling: int = 2
    """Points drawn along each side of a pixel."""
    _background: tuple[Floats, Image] | None = None
    _drawn: tuple[int, Canvas, list[Floats]] | None = None

    def image(self, frame: int) -> Image:
        """The frame's brightness, from 0 to 1."""
        canvas, _ = self._draw(frame)
        image = cv2.resize(canvas.image, (self.width, self.height), interpolation=cv2.INTER_AREA)
        return np.asarray(cv2.GaussianBlur(image, (0, 0), self.blur_px) * np.float32(self.light.level[frame]))

    def people(self, frame: int) -> list[TruePerson]:
        """Everybody who shows in a frame."""
        canvas, outlines = self._draw(frame)
        owners, size = canvas.owners[:: self.supersampling, :: self.supersampling], (self.width, self.height)
        people = []
        for number, (actor, outline) in enumerate(zip(self.actors, outlines, strict=False), 1):
            xy = outline[outline[:, 2] > 0, :2] / self.supersampling
            # Vertices just outside stand for the triangles that cross the border.
            xy = xy[((xy > -0.05 * self.height) & (xy < np.add(size, 0.05 * self.height))).all(axis=1)]
            box = (
                np.concatenate([xy.min(axis=0), xy.max(axis=0)]).clip(0, 2 * size) if len(xy) else np.zeros(4)
            )
            if (box[2:] - box[:2]).min() < 1:
                continue
            points, mask = project(self.cameras[frame], actor.points[frame]), owners == number
            points = np.where(points[:, 2:] > 0, points[:, :2], np.nan)
            seen = np.asarray(((points[:13] >= 0) & (points[:13] < size)).all(axis=1))
            x, y = points[:13][seen].astype(int).T
            seen[seen] = cv2.dilate(mask.view(np.uint8), np.ones((3, 3), np.uint8))[y, x]
            posture, action = actor.postures[frame], actor.actions[frame]
            people.append(TruePerson(number, box, points[:13], points[13:], seen, mask, posture, action))
        return people

    def _draw(self, frame: int) -> tuple[Canvas, list[Floats]]:
        if self._drawn is None or self._drawn[0] != frame:
            camera = self.cameras[frame] * [[self.supersampling], [self.supersampling], [1]]
            things = [actor.thing for actor in self.actors] + self.props
            posed = [pose(thing, frame, self.light.direction) for thing in things]
            canvas = Canvas(self._draw_backdrop(camera).copy())
            if self.light.shadow:
                canvas.image *= self._draw_shadows(frame, things, [vertices for vertices, _ in posed])
            outlines = [project(camera, vertices) for vertices, _ in posed]
            for number, (thing, points, (_, lit)) in enumerate(zip(things, outlines, posed, strict=True), 1):
                canvas.draw(thing.mesh, points, lit, number)
            self._drawn = (frame, canvas, outlines)
        return self._drawn[1:]

    def _draw_backdrop(self, camera: Floats) -> Image:
        if self._background is None or not np.array_equal(self._background[0], camera):
            origin, right, _, below = self.backdrop_corners
            rows, columns = self.backdrop.shape
            plane = np.column_stack([(right - origin) / columns, (below - origin) / rows, origin])
            homography = camera @ np.vstack([plane, (0, 0, 1)])
            size = (self.supersampling * self.width, self.supersampling * self.height)
            drawn = cv2.warpPerspective(self.backdrop, homography, size, borderMode=cv2.BORDER_REFLECT_101)
            self._background = (camera, np.asarray(drawn, np.float32))
        return self._background[1]

    def _draw_shadows(self, frame: int, things: list[Thing], vertices: list[Floats]) -> Image:
        plane, lamp = np.array(self.light.shadow_plane), np.append(self.light.direction, 0)
        camera = self.cameras[frame] @ (np.eye(4) - np.outer(lamp, plane) / (plane @ lamp))
        shadows = Canvas(np.zeros((self.height, self.width), np.float32))
        for thing, points in zip(things, vertices, strict=True):
            shadows.draw(thing.mesh, project(camera, points), thing.mesh.tone, 1)
        lit = 1 - np.float32(self.light.shadow) * shadows.owners
        soft = cv2.GaussianBlur(lit, (0, 0), self.light.shadow_blur_px)
        return np.asarray(cv2.resize(soft, None, fx=self.supersampling, fy=self.supersampling), np.float32)
