"""Flattens results into rows. The columns follow from the results' dataclasses and the list of stages."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import is_dataclass
from types import NoneType, UnionType
from typing import Any, Literal, NamedTuple, TypeAlias, Union, get_args, get_origin, get_type_hints

import orjson

from evlive.models.custom import Answer, CustomSettings
from evlive.models.declaration import Box
from evlive.models.results import STAGES, Result

Row: TypeAlias = list[Any]
_Keys: TypeAlias = tuple[str | int, ...]

_BOX_PARTS, _POINT_PARTS, _AXES = ("left", "top", "width", "height"), ("x", "y", "score"), ("x", "y", "z")
_MEMBER_NAMES = {key: names for stage in STAGES.values() for key, names in stage.names.items()}


class Column(NamedTuple):
    """One value of a result."""

    name: str
    type: type
    """bool, int, float or str."""
    keys: _Keys
    """The way to it in a result's JSON."""

    def read(self, message: Mapping[str, Any]) -> Any:
        """None if the result lacks it. What has no columns of its own becomes text."""
        value: Any = message
        for key in self.keys:
            try:
                value = value[key]
            except (LookupError, TypeError):
                return None
        if value is None or self.type is not str:
            return value if value is None else self.type(value)
        if self.keys == ("skipped",):
            return " ".join(value) or None
        return value if isinstance(value, str) else orjson.dumps(value).decode()


class ResultTable:
    """A row for each thing that a stage lists, such as a face, and one for a window with none."""

    def __init__(self, custom: Mapping[str, CustomSettings], live: bool) -> None:
        shared = [Column("source", str, ("source",)), Column("epoch", int, ("epoch",))]
        shared += [Column("unix_us", int, ("unix_us",))] if live else []
        self._things: dict[str, tuple[str, list[Column]]] = {}
        for name, hint in get_type_hints(Result).items():
            if name == "custom":
                for model, settings in custom.items():
                    shared += _answer_columns(model, settings)
            elif name in STAGES and get_origin(hint) is tuple and is_dataclass(thing := get_args(hint)[0]):
                kind = thing.__name__.lower()  # type: ignore[union-attr]
                self._things[name] = kind, list(_columns(kind, thing, ()))
            else:
                shared += _columns(name, hint, (name,))
        self._shared = shared
        self.columns = [*shared, Column("kind", str, ())]
        self.columns += [column for _, columns in self._things.values() for column in columns]

    def rows(self, message: Mapping[str, Any]) -> list[Row]:
        """`message` is a result's JSON, with its `source`."""
        shared = [column.read(message) for column in self._shared]
        blank: Row = [None] * (len(self.columns) - len(shared) - 1)
        rows, start = [], 0
        for name, (kind, columns) in self._things.items():
            end = start + len(columns)
            for thing in message[name]:
                own = (column.read(thing) for column in columns)
                rows.append([*shared, kind, *blank[:start], *own, *blank[end:]])
            start = end
        return rows or [[*shared, None, *blank]]


def _columns(name: str, hint: Any, keys: _Keys, parts: Sequence[str] = _AXES) -> Iterator[Column]:
    if get_origin(hint) in (Union, UnionType):
        choices = [choice for choice in get_args(hint) if choice is not NoneType]
        hint = choices[0] if len(choices) == 1 else Any
    members = get_args(hint)
    if is_dataclass(hint):
        for field, member in get_type_hints(hint).items():
            yield from _columns(f"{name}_{field}", member, (*keys, field))
    elif get_origin(hint) is Literal:
        yield Column(name, type(members[0]), keys)
    elif get_origin(hint) is not tuple:
        yield Column(name, hint if hint in (bool, int, float) else str, keys)
    elif labels := _MEMBER_NAMES.get(f"{str(keys[-1]).removesuffix('s')}_names"):
        for index, label in enumerate(labels):  # as `landmark_names` names the `landmarks`
            yield from _columns(f"{name.removesuffix('s')}_{label}", members[0], (*keys, index), _POINT_PARTS)
    elif ... in members:
        yield Column(name, str, keys)
    else:
        is_spatial = len(members) == 3 or (len(members) == 2 and parts is _POINT_PARTS)
        suffixes = _BOX_PARTS if hint == Box else parts if is_spatial else range(len(members))
        for index, member in enumerate(members):
            yield from _columns(f"{name}_{suffixes[index]}", member, (*keys, index))


def _answer_columns(model: str, settings: CustomSettings) -> Iterator[Column]:
    name, keys = f"custom_{model}", ("custom", model)
    field = "outputs" if settings.output == "raw" else settings.output
    [answer] = (each for each in get_args(Answer) if field in get_type_hints(each))
    yield from _columns(name, answer, keys)
    if settings.output == "classes":
        best = get_args(get_type_hints(answer)[field])[0]
        yield from _columns(name, best, (*keys, field, 0))
