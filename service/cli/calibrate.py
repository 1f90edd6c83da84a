"""`evlive calibrate`: fits the IMU and the lens to a few seconds of shaking, and saves the settings."""

import logging
import math
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .options import SourceName, SourceOptions, with_source_options

if TYPE_CHECKING:
    from tomlkit import TOMLDocument

    from evlive.drivers.settings import SourceSettings
    from evlive.models.motion.calibration import Calibration

logger = logging.getLogger(__name__)

_WAIT_S = 60.0
_OFFSET_TOLERANCE_US = 1000
_FOCAL_TOLERANCE = 0.05

_Finding = tuple[str, dict[str, Any]]
"""A line for the user, and the settings that follow from it."""


@with_source_options
def calibrate(
    source: SourceName,
    out: Annotated[
        Path,
        typer.Option("--out", "--config", help="The settings file to update. Its other lines are kept."),
    ] = Path("evlive.toml"),
    seconds: Annotated[float, typer.Option(min=1, max=60, help="How much shaking to use.")] = 6.0,
    *,
    source_options: SourceOptions,
) -> None:
    """Find the IMU's axes, its time offset and the focal length from a few seconds of shaking."""
    from evlive.drivers.errors import SettingsError
    from evlive.drivers.opening import open_source
    from evlive.models.motion import calibration

    from ..config import load_config

    [(name, camera)] = load_config(out if out.exists() else None, [source], source_options).cameras.items()
    if (named := _read(out).get("cameras")) and name not in named:
        raise SettingsError(
            f"{out} has no camera {source!r}; give one of {', '.join(named)} as SOURCE, or another --out"
        )
    if not out.parent.is_dir():
        raise SettingsError(f"there is no folder {out.parent} to write {out.name} in")
    # The results describe the sensor as it is built, whichever way up it is mounted.
    # The offset that is found replaces a camera's default one, so that is left out too.
    as_built = {"rotate": 0, "mirror": False, "imu_offset_us": camera.imu_offset_us or 0}
    settings = camera.for_source().model_copy(update=as_built)
    with open_source(camera.source, settings) as opened:
        if opened.live and opened.sensor.has_imu:
            logger.info("face a still scene and shake the camera about all three axes for %g s", seconds)
        wait_s = _WAIT_S if opened.progress is None else math.inf
        footage = calibration.gather_footage(opened.sensor, opened, seconds, wait_s)
    found = calibration.calibrate(footage)

    paths = {
        key: str(Path(source_options[key]).expanduser().absolute())
        for key in source_options.keys() & {"imu", "calibration"}
    }
    changes = source_options | paths
    for line, values in _findings(found, settings):
        print(line)
        changes |= values
    _save(out, name, source, changes)
    print(f"Saved in {out}. Use it with: evlive serve SOURCE --config {out}")


def _findings(found: "Calibration", settings: "SourceSettings") -> Iterator[_Finding]:
    yield _axes(found, settings)
    yield _offset(found, settings)
    yield _focal_length(found, settings)
    yield f"Compensation makes these events {found.sharpening:.2f} times as sharp.", {}


def _axes(found: "Calibration", settings: "SourceSettings") -> _Finding:
    import numpy as np

    from evlive.drivers.settings import axes_matrix

    correction = axes_matrix(found.axes)
    matrix = correction @ axes_matrix(settings.imu_axes)
    axes = " ".join("+-"[int(row.sum() < 0)] + "xyz"[abs(row).argmax()] for row in matrix)
    values: dict[str, Any] = {"imu_axes": axes}
    if any(settings.imu_rotation_deg):  # it applies after the axes, so it turns with them
        turned = round(np.linalg.det(correction)) * correction @ settings.imu_rotation_deg
        values["imu_rotation_deg"] = turned.tolist()
    line = f"IMU axes: {axes}" + (" (mirrored)" if np.linalg.det(matrix) < 0 else "")
    if unknown := " and ".join(found.undetermined_axes):
        line += f"; not determined, only assumed, for the camera's {unknown}. Turn it about {unknown} too."
    return line, values


def _offset(found: "Calibration", settings: "SourceSettings") -> _Finding:
    shift_us, error_us = found.offset_us.value, found.offset_us.error
    if error_us > max(_OFFSET_TOLERANCE_US, abs(shift_us) / 3):
        return "Time offset: not determined, so left as it is. Shake to and fro more briskly.", {}
    offset_us = (settings.imu_offset_us or 0) + round(shift_us)
    return f"Time offset: {offset_us} us, give or take {error_us:.0f}", {"imu_offset_us": offset_us}


def _focal_length(found: "Calibration", settings: "SourceSettings") -> _Finding:
    focal_px, error_px = found.focal_px.value, found.focal_px.error
    change_px = abs(focal_px - found.lens_before.fx_px)
    if error_px > _FOCAL_TOLERANCE * focal_px:
        return "Focal length: not determined, so left as it is. Pan and tilt to and fro, on the spot.", {}
    line = f"Focal length: {focal_px:.1f} px, give or take {error_px:.1f}"
    if settings.calibration or settings.lens:
        if change_px <= _FOCAL_TOLERANCE * focal_px:
            return f"{line}; the lens in the settings agrees, and stays.", {}
        if settings.calibration:
            return (
                f"{line}, but {settings.calibration} says {found.lens_before.fx_px:.1f}. Is it this lens's?",
                {},
            )
    elif found.lens.distortion == found.lens_before.distortion:
        return line, {"focal_px": round(focal_px, 1)}
    lens = {"lens": found.lens.model_dump(mode="json"), "focal_px": None}
    return f"{line}, with distortion k1 = {found.lens.distortion[0]:.2f}", lens


def _read(path: Path) -> "TOMLDocument":
    import tomlkit

    return tomlkit.parse(path.read_bytes().decode("utf-8-sig") if path.exists() else "")


def _save(path: Path, name: str, source: str, changes: dict[str, Any]) -> None:
    """Change the camera's own table if it has one, all at once or not at all. None removes a key."""
    import tomlkit

    from ..config import load_config

    document = _read(path)
    table = document.get("cameras", {}).get(name, document)
    for key, value in changes.items():
        if key in table and table[key] != value:
            print(f"Replacing {key} = {table.unwrap()[key]}")
        if value is None:
            table.pop(key, None)
        elif isinstance(value, dict):
            table[key] = tomlkit.inline_table()
            table[key].update(value)
        else:
            table[key] = value
    target = path.resolve()
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        draft = Path(folder, target.name)
        draft.write_bytes(tomlkit.dumps(document).encode())
        load_config(draft, [source], {})
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
