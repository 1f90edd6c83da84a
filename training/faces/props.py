"""Things that are not faces, but could be taken for one."""

from collections.abc import Callable

import cv2
import numpy as np

from evlive.drivers.packets import Floats, Image

from .animated_photo import AnimatedPhoto, feather
from .corpus import Corpus, Photo


def clutter(corpus: Corpus, size_px: float, rng: np.random.Generator) -> AnimatedPhoto:
    """Something of a face's size that is no face: a hand, a head-shaped piece of a picture, or a doodle."""
    kinds: list[Callable[[], Image]] = [
        lambda: corpus.background(rng, hand=True),
        lambda: corpus.background(rng),
        lambda: _doodle(rng),
    ]
    kind = rng.choice(3, p=[0.3, 0.45, 0.25])
    image = np.ascontiguousarray(np.rot90(kinds[kind](), int(rng.integers(4))))
    size = np.array(image.shape[::-1])
    height = size.min() * rng.uniform(0.4, 0.7)
    alpha = None
    if kind == 0:
        wall = np.median(image[[0, 1, -2, -1]])
        alpha = feather((np.abs(image - wall) > 0.08).astype(np.float32), 1.0)
        alpha[size[1] // 2, size[0] // 2] = 1
    return AnimatedPhoto(Photo(image, _blank_face(size / 2, height), []), size_px, rng, alpha)


def _doodle(rng: np.random.Generator) -> Image:
    """Balls, rings, strokes and letters, as on toys, clocks and printed shirts."""
    image = np.full((160, 160), rng.integers(256), np.uint8)
    for _ in range(rng.integers(2, 14)):
        at, to = (tuple(point) for point in rng.integers(30, 130, (2, 2)).tolist())
        shade, thickness = (int(rng.integers(256)),), int(rng.integers(1, 6))
        match rng.integers(3):
            case 0:
                cv2.circle(
                    image, at, int(rng.integers(3, 40)), shade, int(rng.choice([-1, thickness])), cv2.LINE_AA
                )
            case 1:
                cv2.line(image, at, to, shade, thickness, cv2.LINE_AA)
            case _:
                word = bytes(rng.integers(48, 123, 4).tolist()).decode()
                cv2.putText(
                    image,
                    word,
                    (at[0] - 30, at[1]),
                    cv2.FONT_HERSHEY_SIMPLEX,
                    rng.uniform(0.4, 1.5),
                    shade,
                    2,
                )
    return image.astype(np.float32) / np.float32(255)


def ornament(corpus: Corpus, size_px: float, rng: np.random.Generator) -> AnimatedPhoto:
    """A ball, egg or knob: a face's outline, with shading, highlights and reflections inside."""
    y, x = np.mgrid[-1.2:1.2:96j, -1.2:1.2:96j].astype(np.float32)
    x /= rng.uniform(0.6, 1)
    power = rng.uniform(2, 3)
    radius = (np.abs(x) ** power + np.abs(y) ** power) ** (1 / power)
    reflected = corpus.background(rng) if rng.random() < 0.7 else _doodle(rng)
    bulge = rng.uniform(0.15, 0.4) * min(reflected.shape) * (1 + rng.uniform(0, 0.6) * radius**2)
    middle_y, middle_x = (side / 2 for side in reflected.shape)
    mirror = cv2.remap(
        reflected, middle_x + x * bulge, middle_y + y * bulge, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT
    )
    image = rng.uniform(0, 0.5) + rng.uniform(0.1, 1) * mirror
    image *= 0.7 + rng.normal(0, 0.25) * x + rng.normal(0, 0.25) * y - rng.uniform(0, 0.5) * radius**2
    for at_x, at_y in rng.uniform(-0.6, 0.6, (rng.integers(5), 2)):
        image += rng.uniform(-0.5, 1) * np.exp(
            -((x - at_x) ** 2 + (y - at_y) ** 2) / rng.uniform(0.004, 0.04)
        )
    alpha = feather((radius < 1).astype(np.float32), 1.0)
    return AnimatedPhoto(
        Photo(image.clip(0, 1).astype(np.float32), _blank_face(np.full(2, 48), 80), []), size_px, rng, alpha
    )


def _blank_face(center: Floats, height_px: float) -> Floats:
    return np.asarray(
        np.array([(0, 0)] * 5 + [(-0.38, 0), (0.38, 0), (0, -0.5), (0, 0.5)]) * height_px + center
    )
