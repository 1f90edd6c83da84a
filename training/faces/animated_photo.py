"""Brings a still picture of a head to life: it turns, nods, blinks and talks."""

import math
from functools import cached_property

import cv2
import numpy as np

from evlive.drivers.compiled import kernel
from evlive.drivers.demo.portrait import bump
from evlive.drivers.packets import Floats, Image
from evlive.drivers.simulator.layers import placement, project
from evlive.models.faces.geometry import LANDMARKS, MIRRORED_ORDER, box_of

from . import meshes
from .choreography import Stance
from .corpus import Photo
from .labels import Expression, Label
from .painted_lids import PaintedLid


class AnimatedPhoto:
    """A head and shoulders, cut out of a photo and scaled so that the face's longer side is `face_px`.

    If the photo has a mesh, lids are painted over its eyes. Otherwise a blink only squeezes them.
    """

    def __init__(
        self, photo: Photo, face_px: float, rng: np.random.Generator, alpha: Image | None = None
    ) -> None:
        scale = face_px / max(box_of(photo.points)[2:])
        alpha = _silhouette(photo, rng) if alpha is None else alpha
        left, top, width, height = cv2.boundingRect((alpha > 0.01).astype(np.uint8))
        region = np.s_[top : top + height, left : left + width]
        self.image, self.alpha = rescale(photo.image[region], scale), rescale(alpha[region], scale)
        to_image = placement((left - 0.5, top - 0.5), (-0.5, -0.5), scale)
        self.points, self._mesh = project(to_image, photo.points), photo.mesh
        eyes = [] if photo.mesh is None else [project(to_image, eye) for eye in photo.mesh[meshes.EYES, :2]]
        if rng.random() < 0.5:
            self.image, self.alpha = self.image[:, ::-1].copy(), self.alpha[:, ::-1].copy()
            self.points = self.points[MIRRORED_ORDER] * (-1, 1) + (self.image.shape[1] - 1, 0)
            eyes = [eye[[1, 0, 2, 3]] * (-1, 1) + (self.image.shape[1] - 1, 0) for eye in eyes[::-1]]
        self._eyes, self._lid_seed = eyes, rng.integers(2**32) if eyes else 0
        self.center = self.points[LANDMARKS:].mean(axis=0)
        self._shading = rng.uniform(-0.5, 0.5, 2)

        left_px, top_px, width_px, height_px = box_of(self.points)
        self._top, self._left = max(0, int(top_px - 0.3 * height_px)), max(0, int(left_px - 0.3 * width_px))
        bottom = min(self.image.shape[0], int(top_px + 1.2 * height_px))
        right = min(self.image.shape[1], int(left_px + 1.3 * width_px))
        y, x = np.ogrid[self._top : bottom, self._left : right]
        self._fields = np.stack(np.broadcast_arrays(*self._fields_at(x, y))).astype(np.float32)

    def draw(self, stance: Stance) -> tuple[Image, Image]:
        """Its image and opacity."""
        yaw_rad, pitch_rad, rest = stance.yaw_rad, stance.pitch_rad, self.image.copy()
        for lid, closure in zip(self._lids, stance.lids, strict=False):
            lid.paint(rest, closure, 0.35 * stance.glance_rad[0])
        image, blink = rest.copy(), 0.0 if self._eyes else stance.lids[0]
        glow = (yaw_rad * self._shading[0] + pitch_rad * self._shading[1]) / max(self._fields[0].max(), 1)
        _deform(image, rest, self._fields, self._left, self._top, yaw_rad, pitch_rad, blink, stance.jaw, glow)
        return image, self.alpha

    def label(self, stance: Stance) -> Label:
        """Its face, in the pixels of that image."""
        points = self._posed_points(stance.yaw_rad, stance.pitch_rad, stance.jaw)
        if self._mesh is None:
            return Label(points)
        mouth_open = np.nan if stance.jaw else float(meshes.mouth_open(self._mesh))
        eyes_open = ((1 - np.array(stance.lids)) / 0.9).clip(0, 1)
        return Label(points, expression=Expression(eyes_open, mouth_open, np.full(3, np.nan)))

    @cached_property
    def _lids(self) -> list[PaintedLid]:
        """Made late, since the image may be relit."""
        return [PaintedLid(self.image, eye, np.random.default_rng(self._lid_seed)) for eye in self._eyes]

    def _posed_points(self, yaw_rad: float, pitch_rad: float, jaw: float) -> Floats:
        """`draw` looks up where each pixel came from, so a point's new place is found by iteration."""
        points = self.points.copy()
        for _ in range(6):
            depth, _, drop = self._fields_at(points[:LANDMARKS, 0], points[:LANDMARKS, 1])
            shift = np.stack([yaw_rad * depth, pitch_rad * depth + jaw * drop], axis=1)
            points[:LANDMARKS] = self.points[:LANDMARKS] + shift
        points[LANDMARKS:] += 0.3 * shift.mean(axis=0)
        return points

    def _fields_at(self, x: Floats, y: Floats) -> tuple[Floats, Floats, Floats]:
        """In pixels: the head's depth, how far the eyelids close, and how far the jaw drops."""
        _, _, width, height = box_of(self.points)

        eye_left, eye_right, nose = self.points[:3]
        mouth = self.points[3:5].mean(axis=0)
        radius = ((x - self.center[0]) / (0.72 * width)) ** 2 + ((y - self.center[1]) / (0.68 * height)) ** 2
        depth = 0.42 * width * np.maximum(0, 1 - radius) + 0.12 * width * bump(
            x, y, nose[0], nose[1], 0.12 * width, 0.13 * height
        )
        lids = sum(
            0.045 * height * bump(x, y, eye[0], eye[1], 0.11 * width, 0.04 * height)
            for eye in (eye_left, eye_right)
        )
        below_lips = 0.5 + 0.5 * np.tanh((y - mouth[1]) / (0.035 * height))
        drop = (
            0.05
            * height
            * below_lips
            * bump(x, y, mouth[0], mouth[1] + 0.08 * height, 0.24 * width, 0.2 * height)
        )
        return depth, np.asarray(lids), drop


def rescale(image: Image, scale: float) -> Image:
    """An image from 0 to 1 at another size, without aliasing."""
    interpolation = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    return np.asarray(
        cv2.resize(image, None, fx=scale, fy=scale, interpolation=interpolation), np.float32
    ).clip(0, 1)


def _silhouette(photo: Photo, rng: np.random.Generator) -> Image:
    left, top, width, height = box_of(photo.points)
    x, y = left + width / 2, top + height / 2
    mask = np.zeros(photo.image.shape, np.float32)
    # Some cuts are loose, so that a network cannot count on a head-shaped outline.
    slack = rng.uniform(1, 1.25) if rng.random() < 0.75 else rng.uniform(1.3, 2)
    neck, shoulder = rng.uniform(0.3, 0.5) * slack, rng.uniform(0.9, 1.3)
    half = [(neck, 0.2), (neck, 0.55), (shoulder, rng.uniform(0.65, 0.9)), (shoulder * 1.15, 1.6)]
    torso = np.array(half + [(-across, down) for across, down in half[::-1]]) * (width, height) + (x, y)
    cv2.fillPoly(mask, [torso.astype(np.int32)], (1,))
    for other in photo.other_faces:
        cv2.rectangle(mask, [int(value) for value in other], (0,), cv2.FILLED)
    size = (max(1.2 * width, 0.9 * height) * slack, 1.24 * height * math.sqrt(slack))
    cv2.ellipse(mask, ((x, y - 0.08 * height), size, 0), (1,), cv2.FILLED)
    return feather(mask, rng.uniform(0.008, 0.04) * height)


def feather(mask: Image, sigma_px: float) -> Image:
    """The mask with soft edges, also where it meets the border. It is changed in place too."""
    edge_px = math.ceil(sigma_px)
    mask[:edge_px] = mask[-edge_px:] = mask[:, :edge_px] = mask[:, -edge_px:] = 0
    return np.asarray(cv2.GaussianBlur(mask, (0, 0), sigma_px, borderType=cv2.BORDER_CONSTANT), np.float32)


@kernel
def _deform(
    image: Image,
    rest: Image,
    fields: Image,
    left: int,
    top: int,
    yaw: float,
    pitch: float,
    blink: float,
    jaw: float,
    glow: float,
) -> None:
    last_x, last_y = np.float32(rest.shape[1] - 1.01), np.float32(rest.shape[0] - 1.01)
    yaw32, pitch32, blink32, jaw32, glow32 = np.array([yaw, pitch, blink, jaw, glow], np.float32)
    zero, one = np.float32(0), np.uint32(1)
    for row in range(fields.shape[1]):
        line = image[top + row, left:]
        for column in range(fields.shape[2]):
            depth = fields[0, row, column]
            down = pitch32 * depth + blink32 * fields[1, row, column] + jaw32 * fields[2, row, column]
            x = min(max(np.float32(left + column) - yaw32 * depth, zero), last_x)
            y = min(max(np.float32(top + row) - down, zero), last_y)
            i, j = np.uint32(y), np.uint32(x)
            upper = rest[i, j] + (x - np.float32(j)) * (rest[i, j + one] - rest[i, j])
            lower = rest[i + one, j] + (x - np.float32(j)) * (rest[i + one, j + one] - rest[i + one, j])
            value = upper + (y - np.float32(i)) * (lower - upper)
            line[column] = value + value * glow32 * depth
