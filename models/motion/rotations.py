"""Rotation matrices, for kernels and for Python alike."""

import math

import numpy as np

from evlive.drivers.compiled import kernel
from evlive.drivers.packets import Floats


@kernel
def rotation_matrix(x: float, y: float, z: float) -> Floats:
    """The rotation about a vector by its length in radians (Rodrigues' formula)."""
    angle = math.sqrt(x * x + y * y + z * z) + 1e-12
    x, y, z = x / angle, y / angle, z / angle
    cos, sin = math.cos(angle), math.sin(angle)
    rest = 1 - cos
    m = np.empty((3, 3))
    m[0, 0], m[0, 1], m[0, 2] = cos + rest * x * x, rest * x * y - sin * z, rest * x * z + sin * y
    m[1, 0], m[1, 1], m[1, 2] = rest * x * y + sin * z, cos + rest * y * y, rest * y * z - sin * x
    m[2, 0], m[2, 1], m[2, 2] = rest * x * z - sin * y, rest * y * z + sin * x, cos + rest * z * z
    return m


@kernel
def multiply(a: Floats, b: Floats, product: Floats) -> None:
    """In a kernel, `a @ b` would load a BLAS."""
    for row in range(3):
        for column in range(3):
            product[row, column] = (
                a[row, 0] * b[0, column] + a[row, 1] * b[1, column] + a[row, 2] * b[2, column]
            )


def small_angles(rotation: Floats) -> Floats:
    """The rotation vectors of [..., 3, 3] matrices, to second order."""
    return (rotation - rotation.swapaxes(-1, -2))[..., [2, 0, 1], [1, 2, 0]] / 2
