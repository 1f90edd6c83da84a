"""Upright rectangles, in pixels."""

from ..motion import Remap

Box = tuple[float, float, float, float]
"""Left, top, width, height."""


def area(box: Box) -> float:
    """In square pixels."""
    return box[2] * box[3]


def center(box: Box) -> tuple[float, float]:
    """The x and y of its middle."""
    return box[0] + box[2] / 2, box[1] + box[3] / 2


def intersection(a: Box, b: Box) -> float:
    """The area that two boxes share."""
    a_right, a_bottom, b_right, b_bottom = a[0] + a[2], a[1] + a[3], b[0] + b[2], b[1] + b[3]
    if a_right <= b[0] or b_right <= a[0] or a_bottom <= b[1] or b_bottom <= a[1]:
        return 0.0
    return (min(a_right, b_right) - max(a[0], b[0])) * (min(a_bottom, b_bottom) - max(a[1], b[1]))


def iou(a: Box, b: Box) -> float:
    """Intersection over union."""
    shared = intersection(a, b)
    return shared / (a[2] * a[3] + b[2] * b[3] - shared) if shared else 0.0


def share_inside(box: Box, region: Box) -> float:
    """The share of the box's area that lies in the region."""
    return intersection(box, region) / max(box[2] * box[3], 1e-9)


def grown(box: Box, share: float) -> Box:
    """With a margin all round, which is this share of its longer side."""
    margin = share * max(box[2:])
    return box[0] - margin, box[1] - margin, box[2] + 2 * margin, box[3] + 2 * margin


def moved(box: Box, remap: Remap) -> Box:
    """The box in another view. It keeps its size."""
    ((x, y),) = remap.points([center(box)]).tolist()
    return x - box[2] / 2, y - box[3] / 2, box[2], box[3]
