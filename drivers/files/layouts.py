"""The layouts in which publishers and tools store tables of events, and the marks that they are known by."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..source import MAX_SIDE_PX
from .columns import Column, is_within
from .settings import TimeUnit
from .sizes import KNOWN_SIZES, Size


class Marks(NamedTuple):
    """What a table's file shows of itself."""

    format: str
    file: str
    """Its name. A file of arrays has its folder's name before that."""
    stream: str
    """The path of the events among its arrays."""
    contents: str
    """The lines above a text's rows, or the paths of all arrays: sorted, with spaces between."""


class ImuArrays(NamedTuple):
    """Where a container keeps its IMU. `{stream}` is the events' path, and `{group}` the group around it."""

    times: str
    gyro: str
    accel: str
    gyro_column: int = 0
    """Where the gyro's three columns start."""
    poses: tuple[str, str] | None = None
    """The poses of the IMU and of the camera in one frame, if the IMU is a device of its own."""


@dataclass(frozen=True)
class Layout:
    """`format`, `file`, `stream` and `contents` are patterns to find in the `Marks` of that name."""

    name: str
    format: str = ""
    file: str = ""
    stream: str = ""
    contents: str = ""
    fits: Callable[[Column, Column, Column], bool] = lambda x, y, p: True
    """A further mark, in the first events."""
    needs_sidecar: bool = False
    """The other marks are too common to count unless `imu_file` or a lens file is there."""

    columns: str | None = None
    time_unit: TimeUnit | None = None
    usual_time_unit: TimeUnit | None = None
    """For a layout that others imitate in other units: it spares the warning, but none of the checks."""
    size: Size | None = None
    usual_sizes: Sequence[Size] = ()
    """The first that holds the events is taken, unless they fill another known sensor."""
    rows_from_bottom: bool = False
    steps_per_pixel: int = 1
    first_pixel: int = 0

    imu_arrays: ImuArrays | None = None
    imu_file: str | None = None
    """Beside the events, with the groups of `file` filled in."""
    imu_columns: str | None = None
    """For an `imu_file` without a header."""
    lens_group: str | None = None
    """Holds Kalibr's `intrinsics`, `distortion_coeffs`, `distortion_model` and `resolution`."""
    lens_files: Sequence[str] = ()
    lens_camera: str | None = None
    """Which of a lens file's cameras."""

    def has_marks(self, marks: Marks) -> bool:
        """Whether each of its patterns is found in a file's marks."""
        return all(re.search(getattr(self, name), mark) for name, mark in marks._asdict().items())


def _is_in_32nds(x: Column, y: Column, p: Column) -> bool:
    is_on_pixels = len(x) > 1 and not (x % 32).any() and not (y % 32).any() and x.max() > 970
    return is_on_pixels or not (is_within(x, MAX_SIDE_PX) and is_within(y, MAX_SIDE_PX))


def _counts_from_one(x: Column, y: Column, p: Column) -> bool:
    """No event is at 0, and some are just beyond a known sensor."""
    sides = x.max(initial=0), y.max(initial=0)
    return bool(x.all() and y.all()) and any(
        sides[0] <= width and sides[1] <= height and (sides[0] == width or sides[1] == height)
        for width, height in KNOWN_SIZES
    )


_DAVIS240, _DAVIS346, _VGA, _HD = (240, 180), (346, 260), (640, 480), (1280, 720)
_DSEC_ARRAYS = r"events/t .*\bt_offset\b"
_DSEC_LENSES = ("../../calibration/cam_to_cam.yaml", "../calibration/cam_to_cam.yaml", "cam_to_cam.yaml")

UNKNOWN = Layout("a table")

LAYOUTS = [
    Layout("Metavision's HDF5", "hdf5", stream="^CD/events$", time_unit="us"),
    *(
        Layout(
            "DSEC",
            "hdf5",
            file=f"{side}/events.h5$",
            contents=_DSEC_ARRAYS,
            time_unit="us",
            usual_sizes=[_VGA],
            lens_files=_DSEC_LENSES,
            lens_camera=camera,
        )
        for side, camera in (("left", "cam0"), ("right", "cam3"))
    ),
    Layout("TUM-VIE", "hdf5", file=r"-events_(left|right)\.h5$", time_unit="us", usual_sizes=[_HD]),
    Layout("DSEC or VECtor", "hdf5", contents=_DSEC_ARRAYS, time_unit="us", usual_sizes=[_VGA, _HD]),
    Layout("TUM-VIE", "hdf5", contents=r"events/t .*\bms_to_idx\b", time_unit="us", usual_sizes=[_HD]),
    Layout(
        "MVSEC",
        "hdf5",
        stream="^davis/(left|right)/events$",
        columns="x,y,t,p",
        time_unit="s",
        usual_sizes=[_DAVIS346],
        imu_arrays=ImuArrays("{group}/imu_ts", "{group}/imu", "{group}/imu", gyro_column=3),
    ),
    Layout(
        "M3ED",
        "hdf5",
        stream="^prophesee/(left|right)$",
        time_unit="us",
        usual_sizes=[_HD],
        imu_arrays=ImuArrays(
            "ovc/imu/ts",
            "ovc/imu/omega",
            "ovc/imu/accel",
            poses=("ovc/imu/calib/T_to_prophesee_left", "{stream}/calib/T_to_prophesee_left"),
        ),
        lens_group="{stream}/calib",
    ),
    Layout("RVT", "hdf5", contents="events/height events/p events/t events/width", time_unit="us"),
    Layout("event_utils", "hdf5", contents="events/ps events/ts events/xs events/ys", time_unit="s"),
    Layout(
        "BS-ERGB",
        "npz",
        contents="^polarity timestamp x y$",
        fits=_is_in_32nds,
        time_unit="us",
        size=(970, 625),
        steps_per_pixel=32,
    ),
    Layout(
        "ASL-DVS",
        "mat",
        contents="^pol ts x y$",
        fits=lambda x, y, p: bool((x < 240).all() and (y < 180).all()),
        time_unit="us",
        size=_DAVIS240,
        rows_from_bottom=True,
    ),
    Layout(
        "a MATLAB TD struct",
        stream=r"\bTD$",
        fits=lambda x, y, p: bool(x.all() and y.all()),
        time_unit="us",
        first_pixel=1,
    ),
    Layout("MATLAB's pixels, which count from 1", "mat", fits=_counts_from_one, first_pixel=1),
    Layout(
        "jAER's text export",
        "text",
        file=r"([^/]*?)(?:-events)?(?:\.\w+)*$",
        contents="dvs-events: One event per line|jAER DAVIS/DVS camera text file output",
        usual_sizes=[(128, 128), _DAVIS240, _DAVIS346, _VGA],
        rows_from_bottom=True,
        imu_file="{0}-imu.txt",
    ),
    Layout("v2e's text", "text", contents="text DVS created by v2e", columns="t,x,y,p", time_unit="s"),
    Layout("Metavision's CSV", "text", contents=r"% ?geometry\b", columns="x,y,p,t", time_unit="us"),
    Layout(
        "the Event-Camera Dataset",
        "text",
        file=r"(^|/)events\.txt(\.\w+)?$",
        needs_sidecar=True,
        columns="t,x,y,p",
        usual_time_unit="s",
        usual_sizes=[_DAVIS240, _DAVIS346],
        imu_file="imu.txt",
        imu_columns="t ax ay az gx gy gz",
        lens_files=["calib.txt"],
    ),
    Layout("E2VID", "text", contents=r"\A\d+ \d+\Z", columns="t,x,y,p", usual_time_unit="s"),
    Layout(
        "THU-EACT-50",
        "text",
        contents=r"\A\s*\Z",
        fits=lambda x, y, p: bool(
            (p == -1).any() and (p == 0).any() and (x < 1280).all() and (y < 800).all()
        ),
        columns="y,x,_,p,t",
        usual_time_unit="us",
        size=(1280, 800),
    ),
]
"""The first row whose marks a file has is its layout."""
