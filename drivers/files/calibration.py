"""Reads a lens from the calibration files of DV, OpenCV and ROS."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import SettingsError
from ..lens import Lens
from ..source import Sensor

MAX_FILE_BYTES = 16 << 20
_PINHOLE_MODELS = {"none", "radialtangential", "plumb_bob", "rational_polynomial"}


class _Camera(NamedTuple):
    name: str
    size: list[int]
    intrinsics: list[float]
    """fx, fy, cx, cy."""
    distortion: list[float]
    model: str


def read_lens(path: Path, sensor: Sensor, source_name: str) -> Lens:
    """The file's only camera or, if it has several, the one whose serial number ends `source_name`."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise SettingsError(f"{path} is over the limit of {MAX_FILE_BYTES >> 20} MB for a calibration")
        return _lens(_choose(list(_cameras(content.decode("utf-8-sig"))), source_name, path), sensor, path)
    except OSError as error:
        raise SettingsError(f"cannot read the calibration {path}: {error.strerror}") from error
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise SettingsError(
            f"{path} holds no usable lens; give DV's JSON or XML, or OpenCV's or ROS's camera_matrix file"
        ) from error


def _choose(cameras: list[_Camera], source_name: str, path: Path) -> _Camera:
    if len(cameras) <= 1:
        return cameras[0]
    serial = source_name.partition(":")[2]
    for camera in cameras:
        if camera.name.rpartition("_")[2] == serial:
            return camera
    names = ", ".join(camera.name for camera in cameras)
    raise SettingsError(f"{path} holds {names}, and {source_name} has none of those serial numbers; set lens")


def _lens(camera: _Camera, sensor: Sensor, path: Path) -> Lens:
    if camera.size and camera.size != [sensor.width, sensor.height]:
        width, height = camera.size
        raise SettingsError(f"{path} is for a {width}x{height} sensor, not {sensor.width}x{sensor.height}")
    if camera.model.lower() not in _PINHOLE_MODELS or any(camera.distortion[5:]):
        raise SettingsError(f"{path} has a lens model other than k1, k2, p1, p2, k3; calibrate with that one")
    fx_px, fy_px, cx_px, cy_px = camera.intrinsics
    k1, k2, p1, p2, k3 = [*camera.distortion, 0, 0, 0, 0, 0][:5]
    return Lens(fx_px=fx_px, fy_px=fy_px, cx_px=cx_px, cy_px=cy_px, distortion=(k1, k2, p1, p2, k3))


def _cameras(text: str) -> Iterator[_Camera]:
    tree = json.loads(text) if text.lstrip().startswith("{") else _parse_opencv(text.lstrip())
    for entry in tree.get("cameras", {}).values():  # DV's JSON, whose numbers are strings
        yield _Camera(
            entry["name"],
            [int(side) for side in entry["resolution"]],
            [float(value) for value in (*entry["focalLength"], *entry["principalPoint"])],
            [float(value) for value in entry["distortionCoefficients"]],
            entry["distortionModel"],
        )
    # DV's XML has one node for each camera; OpenCV and ROS put theirs at the top.
    for name, entry in [("", tree), *tree.items()]:
        if isinstance(entry, dict) and "camera_matrix" in entry:
            fx, _, cx, _, fy, cy, *_ = entry["camera_matrix"]["data"]
            is_fisheye = tree.get("use_fisheye_model") or tree.get("fisheye_model")
            yield _Camera(
                name,
                [int(entry[side]) for side in ("image_width", "image_height") if side in entry],
                [fx, fy, cx, cy],
                entry["distortion_coefficients"]["data"],
                "fisheye" if is_fisheye else entry.get("distortion_model", "plumb_bob"),
            )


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
