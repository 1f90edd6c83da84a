"""Tells a face from its negative, which it leaves on the surface when it is covered or darts off.

The landmark model takes either for a face. But eyes and mouth are darker than cheeks, so whatever takes a
face's place brightens them more.
"""

from evlive.drivers.compiled import kernel
from evlive.drivers.packets import Floats, Image

_EYE_EVENTS_PER_PX = 0.15


@kernel
def is_negative(signed: Image, points: Floats, size_px: float) -> bool:
    """Whether both eyes have brightened against their cheeks, and the mouth has too."""
    radius = max(1, round(size_px / 18))
    mouth_x, mouth_y = (points[3, 0] + points[4, 0]) / 2, (points[3, 1] + points[4, 1]) / 2
    half_x = (mouth_x - (points[0, 0] + points[1, 0]) / 2) / 2
    half_y = (mouth_y - (points[0, 1] + points[1, 1]) / 2) / 2
    cheeks = 0.0
    for eye in range(2):
        x, y = points[eye, 0], points[eye, 1]
        cheek = _mean_around(signed, x + half_x, y + half_y, radius)
        if not _mean_around(signed, x, y, radius) - cheek > _EYE_EVENTS_PER_PX:
            return False
        cheeks += cheek / 2
    return _mean_around(signed, mouth_x, mouth_y, radius) > cheeks


@kernel
def _mean_around(image: Image, x: float, y: float, radius: int) -> float:
    total, count = 0.0, 0
    for row in range(max(0, round(y) - radius), min(image.shape[0], round(y) + radius + 1)):
        for column in range(max(0, round(x) - radius), min(image.shape[1], round(x) + radius + 1)):
            total, count = total + image[row, column], count + 1
    return total / max(count, 1)
