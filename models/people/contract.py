"""What the people model takes and gives."""

from pydantic import Field
from typing_extensions import override

from ..network import Contract, Shape
from .result import JOINT_NAMES, POSTURES

PLANES = 6

# The columns of a row of the output.
SCORE, BOX, POSTURE, JOINTS = 0, slice(1, 5), slice(5, 8), slice(8, 8 + 3 * len(JOINT_NAMES))


class PeopleContract(Contract):
    """Gives rows of score, box (x0, y0, x1, y1), each posture's chance, and each joint's x, y and score.

    Positions are input pixels from the input's corner. A person may have several rows.
    """

    kind: str = "people"
    input: str = (
        "mean events per sensor pixel, signed and then unsigned: on the decay surface, "
        "under a decay of 0.08 s, and under one of 0.7 s"
    )
    labels: tuple[str, ...] = POSTURES
    height_px: int = Field(default=112, ge=32, le=1024)
    """The image is scaled to this height."""
    side_multiple: int = Field(default=16, ge=1, le=256)
    """The input's height and width are multiples of this."""

    @override
    def input_shape(self) -> Shape:
        return (1, PLANES, "height", "width")

    @override
    def output_shapes(self) -> list[Shape]:
        return [(1, "rows", JOINTS.stop)]
