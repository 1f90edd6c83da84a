"""Checks settings, and words a refusal so that it names the field and the way out."""

import contextlib
import json
import reprlib
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from evlive.drivers.errors import SettingsError

_Model = TypeVar("_Model", bound=BaseModel)
_SECRET_FIELDS = ("token", "mqtt", "mqtt.url")


def validate(model: type[_Model], values: Mapping[str, Any], where: str = "", strict: bool = False) -> _Model:
    """Build `model`, or raise a `SettingsError` about the first wrong field. `where` prefixes the message."""
    refuse_unknown_keys(values, list(dotted_fields(model)), where)
    try:
        return model.model_validate(values, strict=strict)
    except ValidationError as error:
        fault = error.errors()[0]
    field = ".".join(map(str, fault["loc"]))
    reason = fault["msg"].removeprefix("Value error, ")
    if fault["type"] not in ("missing", "value_error") and field not in _SECRET_FIELDS:
        reason += f", not {reprlib.repr(fault['input'])}"
    raise SettingsError(f"{where}{field}: {reason}" if field else f"{where}{reason}")


def refuse_unknown_keys(values: Mapping[str, Any], known: list[str], where: str, table: str = "") -> None:
    """`known` holds dotted keys. A table with no known keys, such as `biases`, may hold any."""
    for name, value in values.items():
        key = table + name
        if key not in known or "." in name:
            nearest = nearest_key(key, known)
            hint = "write it as a nested table" if nearest == key else f"the nearest is {nearest!r}"
            raise SettingsError(f"{where}unknown setting {key[:100]!r}; {hint}")
        if isinstance(value, Mapping) and any(each.startswith(f"{key}.") for each in known):
            refuse_unknown_keys(value, known, where, f"{key}.")


def nearest_key(key: str, known: list[str]) -> str:
    misplaced = [each for each in known if each.rpartition(".")[2] == key.rpartition(".")[2]]
    unitless = [each for each in known if each.startswith(f"{key}_")]
    return get_close_matches(key[:100].lower(), misplaced or unitless or known, n=1, cutoff=0)[0]


def merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`base` with `changes` laid over it, table by table."""
    merged = dict(base)
    for key, value in changes.items():
        both_tables = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = merge(merged[key], value) if both_tables else value
    return merged


def nest(keys: list[str], text: str) -> dict[str, Any]:
    """One setting as typed, in its tables. A list is written as JSON; the field's type settles the rest."""
    value: Any = text
    if text.startswith("["):
        with contextlib.suppress(ValueError):
            value = json.loads(text)
    for key in reversed(keys[1:]):
        value = {key: value}
    return {keys[0]: value}


def pick(values: Mapping[str, Any], dotted_key: str) -> tuple[dict[str, Any], str]:
    """The table that would hold a dotted key, or an empty one, and the key's name in it."""
    *tables, name = dotted_key.split(".")
    table: Any = values
    for each in tables:
        table = table.get(each) if isinstance(table.get(each), dict) else {}
    return table, name


def dotted_fields(model: type[BaseModel]) -> dict[str, list[Any]]:
    """Every key, such as `surface.method`, with the types that it may hold."""
    fields = {}
    for name, field in model.model_fields.items():
        fields[name] = kinds = list(_leaf_types(field.annotation))
        for kind in kinds:
            if isinstance(kind, type) and issubclass(kind, BaseModel):
                fields |= {f"{name}.{key}": inner for key, inner in dotted_fields(kind).items()}
    return fields


def path_keys(model: type[BaseModel]) -> list[str]:
    return [key for key, kinds in dotted_fields(model).items() if Path in kinds]


def _leaf_types(annotation: Any) -> Iterator[Any]:
    if not get_args(annotation):
        yield annotation
    for argument in get_args(annotation):
        yield from _leaf_types(argument)
