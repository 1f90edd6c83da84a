"""Writes results as JSON lines, CSV or Parquet."""

import codecs
import csv
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any, TypeAlias

import orjson

from evlive.models.results import Result
from evlive.models.settings import PipelineSettings

from ..alerts.evaluator import RuleEvaluator
from ..messages import change_json, result_json
from ..outputs.changes import ChangeTracker
from .columns import ResultTable, Row
from .recipe import METADATA_KEY, Recipe

_WriteRows: TypeAlias = Callable[[list[Row]], object]

_ROW_GROUP_ROWS = 4096
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
_ARROW_TYPES = {bool: "bool", int: "int64", float: "float64", str: "string"}
_PANDAS_TYPES = {bool: "boolean", int: "Int64"}


@contextmanager
def result_writer(
    file: IO[bytes], recipe: Recipe, source: str, live: bool = False
) -> Iterator[Callable[[Result, int], None]]:
    """Gives a function that takes a result and its epoch. Leaving finishes the format, even on an error."""

    def line(result: Result, epoch: int) -> bytes:
        when = {"unix_us": time.time_ns() // 1000} if live else {}
        return result_json(result, recipe.camera, epoch, **when)

    def write_line(result: Result, epoch: int) -> None:
        file.write(line(result, epoch) + b"\n")

    def write_table(result: Result, epoch: int) -> None:
        # By way of the JSON, so that every format holds the same numbers.
        write_rows(table.rows(orjson.loads(line(result, epoch)) | origin))

    if recipe.format == "jsonl":
        yield write_line
        return
    assert isinstance(recipe.pipeline, PipelineSettings)
    table = ResultTable(recipe.pipeline.custom, live)
    origin = {"source": os.fsencode(source).decode(errors="backslashreplace")}
    with _csv(file, table) if recipe.format == "csv" else _parquet(file, table, recipe) as write_rows:
        yield write_table


def change_writer(file: IO[bytes], recipe: Recipe, live: bool) -> Callable[[Result, int], None]:
    """A function that takes a result and its epoch, and writes the changes and alerts that it causes."""
    changes, evaluator, settings = (
        ChangeTracker(recipe.camera),
        RuleEvaluator(recipe.camera, recipe.rules),
        recipe.pipeline,
    )

    def write(result: Result, epoch: int) -> None:
        assert isinstance(settings, PipelineSettings)
        for change in changes.since_last(result) + evaluator.judge(result, epoch, settings):
            file.write(change_json(change | {"unix_us": time.time_ns() // 1000} if live else change) + b"\n")
            file.flush()

    return write


@contextmanager
def _csv(file: IO[bytes], table: ResultTable) -> Iterator[_WriteRows]:
    writer = csv.writer(codecs.getwriter("utf-8-sig")(file))  # without the mark, Excel guesses the encoding
    writer.writerow(column.name for column in table.columns)
    yield lambda rows: writer.writerows(map(_not_a_formula, row) for row in rows)


def _not_a_formula(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS) else cell


@contextmanager
def _parquet(file: IO[bytes], table: ResultTable, recipe: Recipe) -> Iterator[_WriteRows]:
    import pyarrow
    import pyarrow.parquet

    schema = pyarrow.schema(
        [(column.name, _ARROW_TYPES[column.type]) for column in table.columns],
        {METADATA_KEY: recipe.as_json(), "pandas": _pandas_metadata(table)},
    )
    waiting: list[Row] = []

    def flush() -> None:
        if rows := waiting.copy():
            waiting.clear()
            writer.write_batch(pyarrow.record_batch(list(zip(*rows, strict=True)), schema=schema))

    def write(rows: list[Row]) -> None:
        waiting.extend(rows)
        if len(waiting) >= _ROW_GROUP_ROWS:
            flush()

    with pyarrow.parquet.ParquetWriter(file, schema, compression="zstd") as writer:
        try:
            yield write
        finally:
            flush()


def _pandas_metadata(table: ResultTable) -> bytes:
    """Without this, pandas turns a column of ids into floats wherever one is missing."""
    columns = [
        {"name": name, "pandas_type": _ARROW_TYPES[kind], "numpy_type": _PANDAS_TYPES[kind], "metadata": None}
        for name, kind, _ in table.columns
        if kind in _PANDAS_TYPES
    ]
    return orjson.dumps({"index_columns": [], "columns": columns})
