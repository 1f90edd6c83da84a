"""What the three face models take and give."""

from pydantic import Field
from typing_extensions import override

from ..network import Contract, Shape
from .patches import PATCH_SHAPE
from .result import LANDMARK_NAMES

_PLANES = "mean events per sensor pixel on the decay surface: plane 0 sums polarities, plane 1 counts events"


class DetectorContract(Contract):
    """Gives rows of score, centre x, centre y, width and height, in input pixels from the input's corner."""

    kind: str = "face_detector"
    input: str = _PLANES
    labels: tuple[str, ...] = ("face",)
    side_multiple: int = Field(default=8, ge=1, le=256)
    """The input's height and width are padded to multiples of this."""
    min_face_px: float = Field(default=20.0, ge=4, le=256)
    """The longer side of the smallest face that the network finds."""
    octaves: float = Field(default=1.0, ge=0.25)
    """How many doublings of that size it covers. Larger faces are found on smaller copies of the surface."""

    @override
    def input_shape(self) -> Shape:
        return (1, 2, "height", "width")

    @override
    def output_shapes(self) -> list[Shape]:
        return [(1, "faces", 5)]


class LandmarkContract(Contract):
    """Gives a face's nine points (see geometry.py) as shares of the crop's side, and its chance."""

    kind: str = "face_landmarks"
    input: str = _PLANES
    labels: tuple[str, ...] = LANDMARK_NAMES
    crop_px: int = Field(default=64, ge=8, le=1024)
    face_share: float = Field(default=0.7, ge=0.1, le=1)
    """The face's longer side over the side of the square crop that is centred on it."""
    pose: bool = False
    """Whether a third output gives yaw, pitch and roll in degrees. If not, they come from the landmarks."""

    @override
    def input_shape(self) -> Shape:
        return ("faces", 2, self.crop_px, self.crop_px)

    @override
    def output_shapes(self) -> list[Shape]:
        shapes: list[Shape] = [("faces", 9, 2), ("faces",), ("faces", 3)]
        return shapes[: 2 + self.pose]


class EyeContract(Contract):
    """Gives a row for each label: how open it is, the likely error, and the chance that it is in view.

    Then a row for the gaze's yaw and one for its pitch: degrees, their likely error, and the share of the
    head's own angle to add. Last, the chance that the lids are moving.
    """

    kind: str = "face_eyes"
    input: str = "for each label, the surface's two planes, and polarities summed over 40 and 200 ms"
    labels: tuple[str, ...] = ("eye_left", "eye_right", "mouth")

    @override
    def input_shape(self) -> Shape:
        return ("faces", *PATCH_SHAPE)

    @override
    def output_shapes(self) -> list[Shape]:
        return [("faces", 3, 3), ("faces", 2, 3), ("faces",)]
