"""Reads a lens from the calibration files of DV, OpenCV, ROS, Kalibr, DSEC and the Event-Camera Dataset."""

import json
import re
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import SettingsError
from ..lens import Lens
from ..source import Sensor

MAX_FILE_BYTES = 16 << 20
_PINHOLE_MODELS = {"none", "radialtangential", "radtan", "plumb_bob", "rational_polynomial"}
_NO_LENS = "holds no usable lens; give DV's JSON or XML, OpenCV's, ROS's or Kalibr's file, or a calib.txt"


class CalibratedCamera(NamedTuple):
    """One camera of a calibration."""

    name: str
    size: list[int]
    """Empty if it is not stated."""
    intrinsics: list[float]
    """fx, fy, cx, cy."""
    distortion: list[float]
    model: str

    def lens(self, width: int, height: int) -> Lens:
        """The lens for this sensor, or a `ValueError` that reads on from the file's name."""
        if self.size and self.size != [width, height]:
            raise ValueError(f"is for a {'x'.join(map(str, self.size))} sensor, not {width}x{height}")
        if self.model.lower() not in _PINHOLE_MODELS or any(self.distortion[5:]):
            raise ValueError("has a lens model other than k1, k2, p1, p2, k3; calibrate with that one")
        try:
            fx_px, fy_px, cx_px, cy_px = self.intrinsics
            k1, k2, p1, p2, k3 = [*self.distortion, 0, 0, 0, 0, 0][:5]
            return Lens(fx_px=fx_px, fy_px=fy_px, cx_px=cx_px, cy_px=cy_px, distortion=(k1, k2, p1, p2, k3))
        except ValueError as error:
            raise ValueError(_NO_LENS) from error


def read_lens(path: Path, sensor: Sensor, source_name: str) -> Lens:
    """The lens of the file's only camera or else of the one whose serial number ends `source_name`.

    Raises:
        SettingsError: The file cannot be read, or has no pinhole lens for a sensor of this size.
    """
    try:
        return _choose(read_cameras(path), source_name).lens(sensor.width, sensor.height)
    except OSError as error:
        raise SettingsError(f"cannot read the calibration {path}: {error.strerror}") from error
    except ValueError as error:
        raise SettingsError(f"{path} {error}") from error


def read_cameras(path: Path | zipfile.Path) -> list[CalibratedCamera]:
    """At least one camera, or an `OSError`, or a `ValueError` that reads on from the file's name."""
    with path.open("rb") as file:
        content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise ValueError(f"is over the limit of {MAX_FILE_BYTES >> 20} MB for a calibration")
    try:
        first, *others = _cameras(content.decode("utf-8-sig").lstrip())
    except (ValueError, OverflowError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise ValueError(_NO_LENS) from error
    return [first, *others]


def kalibr_camera(name: str, entry: Mapping[str, Any]) -> CalibratedCamera:
    """From Kalibr's keys. DSEC has them too, but calls the intrinsics `camera_matrix`."""
    width, height = entry["resolution"]
    return CalibratedCamera(
        name,
        [int(width), int(height)],
        [float(value) for value in entry.get("intrinsics", entry.get("camera_matrix"))],
        [float(value) for value in entry.get("distortion_coeffs", ())],
        str(entry.get("distortion_model", "none")),
    )


def _choose(cameras: list[CalibratedCamera], source_name: str) -> CalibratedCamera:
    serial = source_name.partition(":")[2]
    for camera in cameras:
        if len(cameras) == 1 or camera.name.rpartition("_")[2] == serial:
            return camera
    names = ", ".join(camera.name for camera in cameras)
    raise ValueError(f"holds {names}, and {source_name} has none of those serial numbers; set lens")


def _cameras(text: str) -> Iterator[CalibratedCamera]:
    if re.fullmatch(r"(?:#[^\n]*\n)*[-+.,\deE\s]+", text):  # fx fy cx cy k1 k2 p1 p2 k3
        numbers = [float(cell) for cell in re.sub("#.*|,", " ", text).split()]
        if len(numbers) in (4, 8, 9):
            yield CalibratedCamera("", [], numbers[:4], numbers[4:], "radtan")
        return
    tree = _parse(text)
    for entry in tree.get("cameras", {}).values():  # DV's JSON, whose numbers are strings
        yield CalibratedCamera(
            entry["name"],
            [int(side) for side in entry["resolution"]],
            [float(value) for value in (*entry["focalLength"], *entry["principalPoint"])],
            [float(value) for value in entry["distortionCoefficients"]],
            entry["distortionModel"],
        )
    # OpenCV and ROS put their camera at the top; DV's XML and Kalibr have a node for each; DSEC nests those.
    nested = tree["intrinsics"] if isinstance(tree.get("intrinsics"), dict) else {}
    for name, entry in [("", tree), *tree.items(), *nested.items()]:
        if isinstance(entry, dict) and isinstance(entry.get("camera_matrix"), dict):
            fx, _, cx, _, fy, cy, *_ = entry["camera_matrix"]["data"]
            is_fisheye = tree.get("use_fisheye_model") or tree.get("fisheye_model")
            yield CalibratedCamera(
                str(name),
                [int(entry[side]) for side in ("image_width", "image_height") if side in entry],
                [fx, fy, cx, cy],
                list(entry["distortion_coefficients"]["data"]),
                "fisheye" if is_fisheye else str(entry.get("distortion_model", "plumb_bob")),
            )
        elif (
            isinstance(entry, dict)
            and "resolution" in entry
            and entry.keys() & {"intrinsics", "camera_matrix"}
        ):
            yield kalibr_camera(str(name), entry)


def _parse(text: str) -> Any:
    if text.startswith("{"):
        return json.loads(text)
    if text.startswith(("<", "%YAML:")) or "!!opencv" in text:
        return _parse_opencv(text)
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        return YAML(typ="safe").load(text)
    except (YAMLError, AssertionError):  # what OpenCV reads as YAML is not always YAML
        return _parse_opencv(text)


def _parse_opencv(text: str) -> Any:
    import cv2

    def plain(node: cv2.FileNode) -> Any:
        if node.isMap():
            return {key: plain(node.getNode(key)) for key in node.keys()}  # noqa: SIM118 - not a dict
        if node.isSeq():
            return [plain(node.at(index)) for index in range(node.size())]
        return node.string() if node.isString() else node.real()

    storage = cv2.FileStorage()
    try:
        # OpenCV wants the directive that ROS leaves out.
        content = text if text.startswith(("<", "%")) else f"%YAML:1.0\n{text}"
        storage.open(content, cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
        return plain(storage.root())
    except cv2.error as error:
        raise ValueError(error) from error
