"""Gathers settings. Flags override the environment, which overrides the file, which overrides defaults."""

import logging
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from evlive.drivers.errors import SettingsError
from evlive.drivers.opening import is_camera

from .environment import read_environment
from .settings import CameraSettings, ServerSettings
from .validation import dotted_fields, find, merge, path_keys, refuse_unknown_keys, validate

logger = logging.getLogger(__name__)

MAX_FILE_BYTES = 1 << 20
MAX_NAME_LENGTH = 64
_KEYS = [*dotted_fields(ServerSettings), *dotted_fields(CameraSettings), "cameras"]
_RECORDING_KEYS = {"record", "record_seconds", "record_megabytes"}
_DEPENDENT_KEYS: list[tuple[set[str], str, Callable[[CameraSettings], object]]] = [
    ({"record_seconds", "record_megabytes"}, "without record (--record FILE)", lambda each: each.record),
    ({"loop", "speed"}, "for a live camera", lambda each: not is_camera(each.source)),
    ({"imu_baud", "imu_columns", "imu_gyro_unit"}, "without imu (--imu FILE)", lambda each: each.imu),
]
"""Keys, when they do nothing, and whether a camera has a use for them."""


class Config(NamedTuple):
    """All the settings of one run."""

    server: ServerSettings
    cameras: dict[str, CameraSettings]


class _Layer(NamedTuple):
    """One place's say: on the server, on every camera, and on cameras by name."""

    server: dict[str, Any]
    every_camera: dict[str, Any]
    cameras: dict[str, dict[str, Any]]


def load_config(
    path: Path | None, sources: Sequence[str], flags: Mapping[str, Any], used: Collection[str] = _KEYS
) -> Config:
    """Gather the settings of the server and of each camera.

    Args:
        path: A TOML file, if there is one.
        sources: If there are any, they replace the file's cameras. One that names a camera there selects it.
        flags: The command line's settings, as nested tables.
        used: The top-level keys that the command heeds.

    Raises:
        SettingsError: A setting is wrong, or a flag would do nothing.
    """
    layers = _read_layers(path, flags)
    named, shared = _tables(layers)
    return _settle(layers, _choose(sources, named, shared) if sources else named or {"cam0": shared}, used)


def load_each_alone(
    path: Path | None, flags: Mapping[str, Any], used: Collection[str]
) -> Callable[[str], tuple[str, CameraSettings]]:
    """A function that gives a source's camera, and its name, as `load_config` would for that source alone."""
    layers = _read_layers(path, flags)
    named, shared = _tables(layers)
    settled: dict[tuple[str, bool], CameraSettings] = {}

    def choose(source: str) -> tuple[str, CameraSettings]:
        [(name, values)] = _choose([source], named, shared).items()
        if (
            key := (name, is_camera(values.get("source")))
        ) not in settled:  # a folder may hold a million files
            settled[key] = _settle(layers, {name: values}, used).cameras[name]
        return name, settled[key].model_copy(update={"source": values.get("source")})

    return choose


def _read_layers(path: Path | None, flags: Mapping[str, Any]) -> list[_Layer]:
    file = _read_file(path) if path else _Layer({}, {}, {})
    environment = read_environment(_KEYS, file.every_camera | {"cameras": file.cameras})
    return [file, _sort(environment, "environment: "), _sort(flags, "")]


def _tables(layers: list[_Layer]) -> tuple[dict[str, dict[str, Any]], dict[str, Any]]:
    """The values of each camera that has a name, and those of any other."""

    def values_of(name: str | None) -> dict[str, Any]:
        return merge(*(merge(layer.every_camera, layer.cameras.get(name or "", {})) for layer in layers))

    return {name: values_of(name) for layer in layers for name in layer.cameras}, values_of(None)


def _settle(layers: list[_Layer], chosen: dict[str, dict[str, Any]], used: Collection[str]) -> Config:
    named = {name for layer in layers for name in layer.cameras}
    if unused := layers[-1].cameras.keys() - chosen.keys():
        raise SettingsError(f"--set names the camera {min(unused)!r}, but the cameras are {list(chosen)}")
    cameras = {
        name: validate(CameraSettings, values, f"camera {name!r}: " if name in named else "")
        for name, values in chosen.items()
    }
    _check_cameras(cameras)
    _check_unused(layers[-1], cameras.values(), used)
    return Config(validate(ServerSettings, merge(*(layer.server for layer in layers))), cameras)


def _check_unused(flags: _Layer, cameras: Collection[CameraSettings], used: Collection[str]) -> None:
    """A file may serve other commands too, and a script several kinds of source, so those only warn."""
    flagged = set(flags.server).union(flags.every_camera, *flags.cameras.values())
    given = flagged.union(*(camera.model_fields_set for camera in cameras))
    unused = dict.fromkeys((flagged | (given & _RECORDING_KEYS)) - set(used), "in this command")
    for keys, when, has_use in _DEPENDENT_KEYS:
        if not any(map(has_use, cameras)):
            unused = dict.fromkeys(keys & given & set(used), when) | unused
    for key, when in sorted(unused.items()):
        if key in flagged and (key in _RECORDING_KEYS or key not in used):
            raise SettingsError(f"{key} does nothing {when}; leave it out")
        logger.warning("%s does nothing %s", key, when)


def _choose(
    sources: Sequence[str], named: dict[str, dict[str, Any]], shared: dict[str, Any]
) -> dict[str, dict[str, Any]]:
    chosen: dict[str, dict[str, Any]] = {}
    taken = {name for name, values in named.items() if values.get("source") != shared.get("source")}
    spare_names = (name for n in count() if (name := f"cam{n}") not in {*taken, *sources, *chosen})
    for source in sources:
        matches = (
            name for name, values in named.items() if source == name or _is_same(source, values.get("source"))
        )
        if match := next(matches, None):
            chosen[match] = named[match]
        else:
            name = next(spare_names)
            chosen[name] = named.get(name, shared) | {"source": source}
    return chosen


def _is_same(source: str, other: object) -> bool:
    if not (_is_file(source) and _is_file(other)):
        return source == other
    return Path(source).resolve() == Path(str(other)).resolve()


def _is_file(source: object) -> bool:
    return isinstance(source, str) and source != "demo" and not is_camera(source)


def _check_cameras(cameras: dict[str, CameraSettings]) -> None:
    owners: dict[object, str] = {}
    for name, camera in cameras.items():
        if not (name.isprintable() and name.strip(". ") and len(name) <= MAX_NAME_LENGTH):
            raise SettingsError(
                f"the camera name {name!r} must be 1 to {MAX_NAME_LENGTH} printable characters"
            )
        if camera.source is None and len(cameras) > 1:
            raise SettingsError(f'camera {name!r} needs a source, such as source = "davis:SERIAL"')
        device = camera.source if is_camera(camera.source) else None
        for claim in (device, camera.record and camera.record.resolve()):
            if claim and owners.setdefault(claim, name) != name:
                raise SettingsError(
                    f"cameras {owners[claim]!r} and {name!r} both use {claim}; give each its own"
                )


def _sort(values: Mapping[str, Any], where: str) -> _Layer:
    top = dict(values)
    cameras = top.pop("cameras", {})
    if not (isinstance(cameras, dict) and all(isinstance(table, dict) for table in cameras.values())):
        raise SettingsError(f"{where}each camera needs a table with its name, such as [cameras.door]")
    refuse_unknown_keys(top, _KEYS, where)
    for name, table in cameras.items():
        if misplaced := table.keys() & ServerSettings.model_fields.keys():
            raise SettingsError(
                f"{where}{min(misplaced)} is for the whole daemon; move it above the first table"
            )
        refuse_unknown_keys(table, dotted_fields(CameraSettings), f"{where}camera {name!r}: ")
    server = {key: top.pop(key) for key in ServerSettings.model_fields.keys() & top.keys()}
    return _Layer(server, top, cameras)


def _read_file(path: Path) -> _Layer:
    import tomlkit

    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_FILE_BYTES + 1)
        if len(text) > MAX_FILE_BYTES:
            raise SettingsError(f"{path} is over the limit of 1 MB for a settings file")
        layer = _sort(tomlkit.parse(text).unwrap(), f"{path}: ")
    except UnicodeDecodeError:
        raise SettingsError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except tomlkit.exceptions.TOMLKitError as error:
        raise SettingsError(f"{path} is not valid TOML: {error}") from None
    _anchor_paths(layer.server, path_keys(ServerSettings), path.parent)
    for table in (layer.every_camera, *layer.cameras.values()):
        is_file = _is_file(table.get("source"))
        _anchor_paths(table, path_keys(CameraSettings) + ["source"] * is_file, path.parent)
    return layer


def _anchor_paths(values: dict[str, Any], keys: list[str], folder: Path) -> None:
    """A path in a file means the same wherever the daemon is started."""
    for key in keys:
        for table, name in find(values, key):
            if isinstance(table[name], str):
                table[name] = str(folder / Path(table[name]).expanduser())
