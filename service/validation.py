"""Checks settings, and words a refusal so that it names the field and the way out."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from evlive.drivers.errors import SettingsError

_Model = TypeVar("_Model", bound=BaseModel)


def validate(model: type[_Model], values: Mapping[str, Any], where: str = "") -> _Model:
    """Build `model`, or raise a `SettingsError` about the first wrong field. `where` prefixes the message."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        # A misspelt key is the likely cause of any other complaint.
        fault = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        field = ".".join(map(str, fault["loc"]))
        if fault["type"] == "extra_forbidden":
            nearest = _nearest_key(model, field)
            raise SettingsError(f"{where}unknown setting {field!r}; the nearest is {nearest!r}") from None
        reason = fault["msg"].removeprefix("Value error, ")
        if fault["type"] not in ("missing", "value_error") and "token" not in field:
            reason += f", not {fault['input']!r:.60}"
        raise SettingsError(f"{where}{field}: {reason}" if field else f"{where}{reason}") from None


def merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`base` with `changes` laid over it, table by table."""
    merged = dict(base)
    for key, value in changes.items():
        both_tables = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = merge(merged[key], value) if both_tables else value
    return merged


def _nearest_key(model: type[BaseModel], unknown: str) -> str:
    known = _dotted_keys(model)
    misplaced = [key for key in known if key.rpartition(".")[2] == unknown.rpartition(".")[2]]
    return get_close_matches(unknown, misplaced or known, n=1, cutoff=0)[0]


def _dotted_keys(model: type[BaseModel]) -> list[str]:
    keys = []
    for name, field in model.model_fields.items():
        keys.append(name)
        for kind in (field.annotation, *get_args(field.annotation)):
            if isinstance(kind, type) and not get_args(kind) and issubclass(kind, BaseModel):
                keys += [f"{name}.{key}" for key in _dotted_keys(kind)]
    return keys
