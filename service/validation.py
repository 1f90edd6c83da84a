"""Checks settings, and words a refusal so that it names the field and the way out.

A key such as `surface.method` names a setting in nested tables. In one, `*` stands for a name that the user
chooses, as in `custom.*.model`.
"""

import contextlib
import json
import re
import reprlib
from collections.abc import Collection, Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo

from evlive.drivers.errors import SettingsError

_Model = TypeVar("_Model", bound=BaseModel)
_SECRET_FIELDS = re.compile(r"token|mqtt|mqtt\.url|alerts(\.[^.]+)?(\.webhook)?")


def validate(model: type[_Model], values: Mapping[str, Any], where: str = "", strict: bool = False) -> _Model:
    """Build `model`, or raise a `SettingsError` about the first wrong field. `where` prefixes the message."""
    refuse_unknown_keys(values, dotted_fields(model), where)
    try:
        return model.model_validate(values, strict=strict)
    except ValidationError as error:
        fault = error.errors()[0]
    field = ".".join(map(str, fault["loc"]))
    reason = fault["msg"].removeprefix("Value error, ")
    if fault["type"] not in ("missing", "value_error") and not _SECRET_FIELDS.fullmatch(field):
        reason += f", not {reprlib.repr(fault['input'])}"
    raise SettingsError(f"{where}{field}: {reason}" if field else f"{where}{reason}")


def refuse_unknown_keys(
    values: Mapping[str, Any], known: Collection[str], where: str, table: str = ""
) -> None:
    """Raise a `SettingsError`, which starts with `where`, for a key that is not among the dotted `known`.

    A table with no known keys, such as `biases`, may hold any. `table` is the prefix of `values`' own keys.
    """
    for name, value in values.items():
        key = table + name
        keys = [each.replace(f"{table}*", key, 1) if each.startswith(f"{table}*") else each for each in known]
        if key not in keys or "." in name:
            nearest = nearest_key(key, keys)
            hint = "write it as a nested table" if nearest == key else f"the nearest is {nearest!r}"
            raise SettingsError(f"{where}unknown setting {key[:100]!r}; {hint}")
        if isinstance(value, Mapping) and any(each.startswith(f"{key}.") for each in keys):
            refuse_unknown_keys(value, keys, where, f"{key}.")


def nearest_key(key: str, known: Collection[str]) -> str:
    """The known key that was most likely meant."""
    name = key.rpartition(".")[2]
    misplaced = [each for each in known if each.rpartition(".")[2] == name and "*" not in each]
    unitless = [each for each in known if each.startswith(f"{key}_")]
    return get_close_matches(key[:100].lower(), misplaced or unitless or known, n=1, cutoff=0)[0]


def merge(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Each layer laid over those before it, table by table."""
    merged: dict[str, Any] = {}
    for layer in layers:
        for key, value in layer.items():
            both_tables = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
            merged[key] = merge(merged[key], value) if both_tables else value
    return merged


def parse_value(text: str) -> Any:
    """A setting from a flag or a variable. A list is written as JSON; the field's type settles the rest."""
    if text.startswith("["):
        with contextlib.suppress(ValueError):
            return json.loads(text)
    return text


def find(values: Any, key: str) -> Iterator[tuple[dict[str, Any], str]]:
    """Each table in `values` that holds this key, and the key's name in it."""
    name, _, rest = key.partition(".")
    if isinstance(values, dict):
        for each in list(values) if name == "*" else values.keys() & {name}:
            yield from find(values[each], rest) if rest else [(values, each)]


def dotted_fields(model: type[BaseModel]) -> dict[str, FieldInfo]:
    """Every key of a model."""
    fields = {}
    for name, field in model.model_fields.items():
        fields[name] = field
        for kind in _leaf_types(field.annotation):
            if isinstance(kind, type) and issubclass(kind, BaseModel):
                table = f"{name}.*" if get_origin(field.annotation) is dict else name
                fields |= {table: field} | {
                    f"{table}.{key}": each for key, each in dotted_fields(kind).items()
                }
    return fields


def path_keys(model: type[BaseModel]) -> list[str]:
    """The keys that name a file."""
    return [key for key, field in dotted_fields(model).items() if Path in _leaf_types(field.annotation)]


def _leaf_types(annotation: Any) -> Iterator[Any]:
    if not get_args(annotation):
        yield annotation
    for argument in get_args(annotation):
        yield from _leaf_types(argument)
