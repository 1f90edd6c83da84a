"""Scores a folder whose `index.csv` says what its recordings show."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from evlive.drivers import SourceSettings
from evlive.models.actions.labelling import FALL
from evlive.models.actions.recognizer import SHIPPED_ACTIONS, ActionContract
from evlive.models.network import Network
from evlive.models.settings import PipelineSettings

from ..index_table import Entry, read_index, spelt_as
from .folders import read_each
from .scoring import Figures, Outcome, alarms, false_names, summary, watch

logger = logging.getLogger(__name__)


def score_index(
    data: Path, only: str, sources: SourceSettings, settings: PipelineSettings
) -> Iterator[Figures]:
    """Figures for each subfolder's files that match `only` and are not for training."""
    known = Network(settings.action.model or SHIPPED_ACTIONS, ActionContract).contract.labels
    folders: dict[str, list[Entry]] = defaultdict(list)
    for entry in read_index(data, "label", only):
        folders[entry.folder].append(replace(entry, labels=tuple(spelt_as(entry.labels, known))))
    for folder, entries in folders.items():
        if unknown := {label for entry in entries for label in entry.labels} - set(known):
            logger.warning(
                "the model has no label %s, so it cannot get those right", ", ".join(sorted(unknown))
            )
        has_falls = any(FALL in entry.labels for entry in entries)
        if entries := [entry for entry in entries if entry.labels or entry.people == "0" or has_falls]:
            yield {"case": str(data / folder), **_score(data, entries, sources, settings)}


def _score(data: Path, entries: list[Entry], sources: SourceSettings, settings: PipelineSettings) -> Figures:
    paths = list(dict.fromkeys(data / entry.file for entry in entries))
    watched = read_each(paths, sources, lambda _, source: (watch(source, settings), source.simulated))
    said = {path: labels for path, (labels, _) in zip(paths, watched, strict=True)}
    outcomes = [
        Outcome(
            "|".join(entry.labels), said[data / entry.file], settings.rate_hz, entry.file, entry.stretch_s
        )
        for entry in entries
    ]
    figures: Figures = {"simulated": any(simulated for _, simulated in watched)}
    if labelled := [outcome for outcome in outcomes if outcome.truth]:
        figures |= summary(labelled)
    if any(outcome.truth == FALL for outcome in outcomes):
        figures["alarms"] = alarms(outcomes)
    if empty := [outcome for outcome, entry in zip(outcomes, entries, strict=True) if entry.people == "0"]:
        figures["nobody"] = false_names(empty)
    return figures
