"""Options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

import typer

if TYPE_CHECKING:
    from evlive.drivers.settings import SourceSettings

SOURCE_HELP = (
    "davis[:SERIAL], inivation[:SERIAL], prophesee[:SERIAL], dv://HOST:PORT, a recording, a video, or demo."
)

SourceName: TypeAlias = Annotated[str, typer.Argument(metavar="SOURCE", help=SOURCE_HELP)]
Rate: TypeAlias = Annotated[float | None, typer.Option(metavar="HZ", help="Results a second. Default 30.")]
ConfigFile: TypeAlias = Annotated[Path | None, typer.Option(metavar="FILE", help="A TOML file of settings.")]
Settings: TypeAlias = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Any setting, such as surface.method=fft."),
]
SourceOptions: TypeAlias = dict[str, Any]
"""The source options that the user gave, by their names in `SourceSettings`."""

_SOURCE_OPTIONS: dict[str, tuple[type, str]] = {
    "width": (int, "The sensor's width, for a file that does not say."),
    "height": (int, "The sensor's height, for a file that does not say."),
    "columns": (str, "The order of a table's columns, such as t,x,y,p."),
    "time_unit": (str, "The unit of a table's times: s, ms, us or ns."),
    "stream": (str, "Which camera, topic or array to read from a file that holds several."),
    "rotate": (int, "Turn the image clockwise by 90, 180 or 270 degrees."),
    "mirror": (bool, "Swap left and right."),
    "imu": (str, "A file, pipe or serial port of timestamped gyro lines."),
    "imu_columns": (str, "The columns of those lines, such as t,ax,ay,az,gx,gy,gz."),
    "imu_gyro_unit": (str, "Their unit, if no header gives it: rad/s or deg/s."),
    "imu_axes": (str, "The IMU's axes that lie along the camera's x, y and z, such as x,-y,-z."),
    "imu_offset_us": (int, "Added to the IMU's times."),
    "focal_px": (float, "The focal length in pixels."),
    "calibration": (Path, "A lens calibration file."),
}


def with_source_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the source options. It receives them in its keyword-only `source_options`."""
    options = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[kind | None, typer.Option(help=description)],
        )
        for name, (kind, description) in _SOURCE_OPTIONS.items()
    ]
    own = [each for each in inspect.signature(command).parameters.values() if each.name != "source_options"]

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        given = {name: value for name in _SOURCE_OPTIONS if (value := arguments.pop(name)) is not None}
        command(**arguments, source_options=given)

    vars(run)["__signature__"] = inspect.Signature(own + options)
    return run


def source_settings(options: SourceOptions) -> "SourceSettings":
    """The source options as settings. Raises `SettingsError` for a wrong one."""
    from evlive.drivers.settings import SourceSettings

    from ..validation import validate

    return validate(SourceSettings, options)


def collect_settings(assignments: list[str] | None, **flags: Any) -> dict[str, Any]:
    """The settings that the user gave, by `--set` or by a flag."""
    from ..validation import merge, parse_value

    values: dict[str, Any] = {}
    for assignment in assignments or []:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise typer.BadParameter(f"{assignment!r} is not KEY=VALUE", param_hint="--set")
        value = parse_value(text.strip())
        for name in reversed(key.strip().split(".")):
            value = {name: value}
        values = merge(values, value)
    return merge(values, {name: value for name, value in flags.items() if value is not None})
