"""Reads settings from variables such as EVLIVE_RATE_HZ and EVLIVE_CAMERAS__DOOR__ROTATE."""

from collections.abc import Collection, Mapping
from difflib import get_close_matches
from typing import Any

from pydantic import create_model
from pydantic_settings import BaseSettings, EnvSettingsSource

from evlive.drivers.errors import SettingsError

from .validation import nearest_key, parse_value

_PREFIX = "evlive_"


class _Variables(EnvSettingsSource):
    def decode_complex_value(self, field_name: str, field: object, value: str) -> Any:
        return parse_value(value)


def read_environment(keys: Collection[str], file: Mapping[str, Any]) -> dict[str, Any]:
    """The variables for these dotted keys, as nested tables whose values are not yet checked.

    A camera's or model's name is spelt as in `file`. A likely misspelling of a key raises `SettingsError`.
    """
    tables: dict[str, Any] = {key: (dict, None) for key in keys if "." not in key}
    variables = _Variables(
        create_model("Environment", __base__=BaseSettings, **tables),
        env_prefix=_PREFIX,
        env_nested_delimiter="__",
        env_ignore_empty=True,
    )
    # For a service named evlive, Kubernetes sets EVLIVE_PORT=tcp://... and several more.
    variables.env_vars = {
        name: text
        for name, text in variables.env_vars.items()
        if name.startswith(_PREFIX) and not str(text).startswith("tcp://")
    }
    for name in variables.env_vars:
        key = name.removeprefix(_PREFIX).replace("__", ".")
        if key.partition(".")[0] not in keys and get_close_matches(key, keys, cutoff=0.72):  # a typo
            nearest = _PREFIX + nearest_key(key, keys).replace(".", "__")
            raise SettingsError(f"unknown variable {name.upper()}; the nearest is {nearest.upper()}")
    values: dict[str, Any] = _spelt_like(variables(), file)
    return values


def _spelt_like(values: Any, file: Any) -> Any:
    if not (isinstance(values, dict) and isinstance(file, dict)):
        return values
    spelling = {name.lower(): name for name in file}
    named = {spelling.get(name, name): value for name, value in values.items()}
    return {name: _spelt_like(value, file.get(name)) for name, value in named.items()}
