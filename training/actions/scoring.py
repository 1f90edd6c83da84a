"""Runs clips through the daemon's pipeline, and sums up what it said of them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from evlive.drivers.source import Source
from evlive.models.actions.labelling import FALL, IDLE, OTHER
from evlive.models.pipeline import Pipeline
from evlive.models.settings import PipelineSettings

Figures: TypeAlias = dict[str, Any]

_LATE_START_S, _LATE_END_S = 0.5, 0.7
_RESAMPLES = 2000


@dataclass(frozen=True, slots=True)
class Outcome:
    """What was said of one clip, or of a stretch of one."""

    truth: str
    """Labels that are equally right are joined by `|`."""
    said: Sequence[str]
    """The scene's label in each of the clip's results; `idle` where there was none."""
    rate_hz: float
    name: str
    stretch_s: tuple[float, float] | None = None

    @property
    def scored(self) -> list[str]:
        """The results that count. A label needs time to come, so they lag behind the stretch."""
        return self._between(_LATE_START_S, _LATE_END_S)

    @property
    def within(self) -> list[str]:
        """The results of the stretch itself."""
        return self._between(0, 0)

    @property
    def verdict(self) -> str:
        """The label that was shown longest, `idle` apart."""
        counts = Counter(label for label in self.scored if label != IDLE)
        return max(counts, key=lambda label: counts[label], default=IDLE)

    @property
    def right(self) -> bool:
        """Whether the verdict is one of the true labels."""
        return self.verdict in self.truth.split("|")

    def _between(self, late_start_s: float, late_end_s: float) -> list[str]:
        start_s, end_s = np.add(self.stretch_s or (-np.inf, np.inf), (late_start_s, late_end_s))
        return [
            label for index, label in enumerate(self.said) if start_s <= (index + 1) / self.rate_hz <= end_s
        ]


def settings_for(model: Path | None, rate_hz: float, people: bool = True) -> PipelineSettings:
    """The daemon's defaults without faces, which no action depends on."""
    return PipelineSettings.model_validate(
        {
            "rate_hz": rate_hz,
            "faces": {"enabled": False},
            "people": {"enabled": people},
            "action": {"model": model},
        }
    )


def watch(source: Source, settings: PipelineSettings) -> list[str]:
    """The scene's label in each window."""
    results = Pipeline(source.sensor, settings).run(source)
    return [result.action.label if result.action else IDLE for result in results]


def summary(outcomes: Sequence[Outcome]) -> Figures:
    """The classes' mean accuracy, its 95% interval from drawing clips anew, and the confusion matrix."""
    truths, rng = sorted({outcome.truth for outcome in outcomes}), np.random.default_rng(0)
    groups = [[outcome for outcome in outcomes if outcome.truth == truth] for truth in truths]
    tally = np.zeros((len(outcomes), len(truths), 2))
    for row, outcome in zip(tally, outcomes, strict=True):
        row[truths.index(outcome.truth)] = outcome.right, 1
    draws = rng.multinomial(len(tally), [1 / len(tally)] * len(tally), _RESAMPLES)
    right, clips = np.tensordot(np.vstack([np.ones(len(tally)), draws]), tally, 1).transpose(2, 0, 1)
    means = (right / np.maximum(clips, 1)).sum(axis=1) / (clips > 0).sum(axis=1)
    return {
        "clips": len(outcomes),
        "accuracy": round(float(means[0]), 3),
        "interval": np.quantile(means[1:], [0.025, 0.975]).round(3).tolist(),
        "confusion": {
            truth: dict(Counter(outcome.verdict for outcome in group).most_common())
            for truth, group in zip(truths, groups, strict=True)
        },
    }


def promptness(outcomes: Sequence[Outcome]) -> Figures:
    """Of the named actions that were recognised: how soon the label came, and how long it outlasted them."""
    lags_s = []
    for outcome in outcomes:
        if outcome.right and outcome.stretch_s and outcome.truth not in (IDLE, OTHER):
            shown_s = (np.flatnonzero(np.equal(outcome.said, outcome.verdict)) + 1) / outcome.rate_hz
            lags_s.append(shown_s[[0, -1]] - outcome.stretch_s)
    if not lags_s:
        return {}
    (delay_s, outlasts_s), longest_s = np.median(lags_s, axis=0), np.max(lags_s, axis=0)[1]
    figures = {"median_delay_s": delay_s, "median_outlasts_s": outlasts_s, "most_outlasts_s": longest_s}
    return {name: round(float(value), 2) for name, value in figures.items()}


def false_names(outcomes: Sequence[Outcome]) -> Figures:
    """How often an action was named in clips that show nobody."""
    results = sum(len(outcome.within) for outcome in outcomes)
    named = Counter(label for outcome in outcomes for label in outcome.within if label not in (IDLE, OTHER))
    return {
        "results": results,
        "named_share": round(named.total() / max(results, 1), 4),
        "named": dict(named),
    }


def alarms(outcomes: Sequence[Outcome]) -> Figures:
    """In how many of the falls, and of the other clips, a fall was shown, however briefly."""
    falls = [FALL in outcome.scored for outcome in outcomes if outcome.truth == FALL]
    others = [FALL in outcome.scored for outcome in outcomes if FALL not in outcome.truth.split("|")]
    return {"falls": len(falls), "found": sum(falls), "others": len(others), "false": sum(others)}
