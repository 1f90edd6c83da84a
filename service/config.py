"""Gathers settings. Flags override the environment, which overrides the file, which overrides defaults."""

import os
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from evlive.drivers.errors import SettingsError
from evlive.drivers.opening import is_camera

from .settings import CameraSettings, ServerSettings
from .validation import (
    dotted_fields,
    merge,
    nearest_key,
    nest,
    path_keys,
    pick,
    refuse_unknown_keys,
    validate,
)

MAX_FILE_BYTES = 1 << 20
MAX_NAME_LENGTH = 64
_ENVIRONMENT_PREFIX = "EVLIVE_"
_KEYS = [*dotted_fields(ServerSettings), *dotted_fields(CameraSettings), "cameras"]


class Config(NamedTuple):
    server: ServerSettings
    cameras: dict[str, CameraSettings]


class _Layer(NamedTuple):
    """One place's say: on the server, on every camera, and on cameras by name."""

    server: dict[str, Any]
    every_camera: dict[str, Any]
    cameras: dict[str, dict[str, Any]]


def load_config(path: Path | None, sources: Sequence[str], flags: Mapping[str, Any]) -> Config:
    """`sources`, if there are any, replace the file's cameras; one that names a camera there selects it."""
    file = _read_file(path) if path else _Layer({}, {}, {})
    layers = [file, _read_environment(list(file.cameras)), _sort(flags, "")]
    server: dict[str, Any] = {}
    for layer in layers:
        server = merge(server, layer.server)

    def values_of(name: str | None) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for layer in layers:
            values = merge(merge(values, layer.every_camera), layer.cameras.get(name or "", {}))
        return values

    named = {name: values_of(name) for layer in layers for name in layer.cameras}
    chosen = _choose(sources, named, values_of(None)) if sources else named or {"cam0": values_of(None)}
    if unused := layers[-1].cameras.keys() - chosen.keys():
        raise SettingsError(f"--set names the camera {min(unused)!r}, but the cameras are {list(chosen)}")
    cameras = {
        name: validate(CameraSettings, values, f"camera {name!r}: " if name in named else "")
        for name, values in chosen.items()
    }
    _check_cameras(cameras)
    return Config(validate(ServerSettings, server), cameras)


def _choose(
    sources: Sequence[str], named: dict[str, dict[str, Any]], shared: dict[str, Any]
) -> dict[str, dict[str, Any]]:
    chosen: dict[str, dict[str, Any]] = {}
    taken = {name for name, values in named.items() if values.get("source") != shared.get("source")}
    spare_names = (name for n in count() if (name := f"cam{n}") not in {*taken, *sources, *chosen})
    for source in sources:
        matches = (name for name, values in named.items() if source in (name, values.get("source")))
        if match := next(matches, None):
            chosen[match] = named[match]
        else:
            name = next(spare_names)
            chosen[name] = named.get(name, shared) | {"source": source}
    return chosen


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
        for claim in (device, camera.record):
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
        refuse_unknown_keys(table, list(dotted_fields(CameraSettings)), f"{where}camera {name!r}: ")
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
        source = table.get("source")
        is_file = isinstance(source, str) and source != "demo" and not is_camera(source)
        _anchor_paths(table, path_keys(CameraSettings) + ["source"] * is_file, path.parent)
    return layer


def _anchor_paths(values: dict[str, Any], keys: list[str], folder: Path) -> None:
    """A path in a file means the same wherever the daemon is started."""
    for key in keys:
        table, name = pick(values, key)
        if isinstance(table.get(name), str):
            table[name] = str(folder / Path(table[name]).expanduser())


def _read_environment(camera_names: list[str]) -> _Layer:
    """EVLIVE_RATE_HZ, EVLIVE_SURFACE__METHOD, EVLIVE_CAMERAS__DOOR__ROTATE and so on. Empty means unset."""
    values: dict[str, Any] = {}
    spelling = {name.lower(): name for name in camera_names}
    for variable, text in os.environ.items():
        # For a service named evlive, Kubernetes sets EVLIVE_PORT=tcp://... and several more.
        if not (variable.startswith(_ENVIRONMENT_PREFIX) and text) or text.startswith("tcp://"):
            continue
        keys = variable.removeprefix(_ENVIRONMENT_PREFIX).lower().split("__")
        if keys[0] in _KEYS:
            if keys[0] == "cameras" and len(keys) > 1:
                keys[1] = spelling.get(keys[1], keys[1])
            values = merge(values, nest(keys, text))
        elif get_close_matches(key := ".".join(keys), _KEYS, cutoff=0.72):  # a typo; others are not ours
            nearest = _ENVIRONMENT_PREFIX + nearest_key(key, _KEYS).upper().replace(".", "__")
            raise SettingsError(f"unknown variable {variable}; the nearest is {nearest}")
    return _sort(values, "environment: ")
