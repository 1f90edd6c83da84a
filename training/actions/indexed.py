"""Scores a folder whose `index.csv` says what its recordings show."""

from collections import defaultdict
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath

from evlive.drivers import SourceSettings
from evlive.drivers.errors import ModelError
from evlive.models.actions.labelling import FALL
from evlive.models.settings import PipelineSettings

from ..tables import Row, read_table
from .folders import read_each
from .scoring import Figures, Outcome, alarms, false_names, summary, watch

INDEX = "index.csv"


def score_index(
    data: Path, only: str, sources: SourceSettings, settings: PipelineSettings
) -> Iterator[Figures]:
    """Figures for each subfolder's files that match `only` and are not for training."""
    folders: dict[str, list[Row]] = defaultdict(list)
    for written in read_table(data / INDEX, ["file", "label"]):
        row = {name: (text or "").strip() for name, text in written.items() if name}
        if row["file"] and row.get("split") != "train" and fnmatch(row["file"], only):
            _stretch(data, row)  # before anything slow
            folders[str(PurePosixPath(row["file"]).parent)].append(row)
    if not folders:
        raise ModelError(f"{data / INDEX} lists no test file that matches {only}")
    for folder, rows in folders.items():
        has_falls = any(row["label"] == FALL for row in rows)
        if rows := [row for row in rows if row["label"] or row.get("people") == "0" or has_falls]:
            yield {"case": str(data / folder), **_score(data, rows, sources, settings)}


def _score(data: Path, rows: list[Row], sources: SourceSettings, settings: PipelineSettings) -> Figures:
    paths = list(dict.fromkeys(data / row["file"] for row in rows))
    watched = read_each(paths, sources, lambda _, source: (watch(source, settings), source.simulated))
    said = {path: labels for path, (labels, _) in zip(paths, watched, strict=True)}
    outcomes = [
        Outcome(row["label"], said[data / row["file"]], settings.rate_hz, row["file"], _stretch(data, row))
        for row in rows
    ]
    figures: Figures = {"simulated": any(simulated for _, simulated in watched)}
    if labelled := [outcome for outcome in outcomes if outcome.truth]:
        figures |= summary(labelled)
    if any(outcome.truth == FALL for outcome in outcomes):
        figures["alarms"] = alarms(outcomes)
    if empty := [outcome for outcome, row in zip(outcomes, rows, strict=True) if row.get("people") == "0"]:
        figures["nobody"] = false_names(empty)
    return figures


def _stretch(data: Path, row: Row) -> tuple[float, float] | None:
    start, end = row.get("start_s", ""), row.get("end_s", "")
    if not start and not end:
        return None
    try:
        start_s, end_s = float(start or 0), float(end or "inf")
        if start_s < end_s:
            return start_s, end_s
    except ValueError:
        pass
    raise ModelError(
        f"{data / INDEX}: {row['file']} runs from {start!r} to {end!r}; "
        "start_s and end_s must be seconds, such as 2.5, and in that order"
    )
