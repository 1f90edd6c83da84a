"""Runs clips through the daemon's pipeline, and sums up what it said of them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from evlive.drivers.source import Source
from evlive.models.actions.labelling import IDLE, OTHER
from evlive.models.pipeline import Pipeline
from evlive.models.settings import PipelineSettings

_RESAMPLES = 2000


@dataclass(frozen=True, slots=True)
class Outcome:
    """What was said of one clip."""

    truth: str
    said: list[str]
    """The label of each result; `idle` where there was none."""
    rate_hz: float
    person: str
    onset_s: float = 0.0

    @property
    def verdict(self) -> str:
        """The label that was shown longest, `idle` apart."""
        counts = Counter(label for label in self.said if label != IDLE)
        return max(counts, key=lambda label: counts[label], default=IDLE)

    @property
    def named(self) -> list[str]:
        return [label for label in self.said if label not in (IDLE, OTHER)]

    @property
    def delay_s(self) -> float:
        """From the action's start to its label, which must have been said."""
        return (self.said.index(self.truth) + 1) / self.rate_hz - self.onset_s


def settings_for(model: Path | None, rate_hz: float) -> PipelineSettings:
    return PipelineSettings.model_validate(
        {
            "rate_hz": rate_hz,
            "faces": {"enabled": False},
            "people": {"enabled": False},
            "action": {"model": model},
        }
    )


def watch(
    source: Source, settings: PipelineSettings, truth: str, person: str, onset_s: float = 0.0
) -> Outcome:
    with source:
        results = Pipeline(source.sensor, settings).run(source)
        said = [result.action.label if result.action else IDLE for result in results]
    return Outcome(truth, said, settings.rate_hz, person, onset_s)


def accuracy(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    """The mean per-class accuracy, with a 95% interval from drawing the people again and again."""
    _, classes = np.unique([outcome.truth for outcome in outcomes], return_inverse=True)
    _, people = np.unique([outcome.person for outcome in outcomes], return_inverse=True)
    tally = np.zeros((people.max() + 1, classes.max() + 1, 2))
    np.add.at(tally, (people, classes), [(outcome.verdict == outcome.truth, 1) for outcome in outcomes])
    draws = np.random.default_rng(0).multinomial(len(tally), [1 / len(tally)] * len(tally), _RESAMPLES)
    right, clips = np.einsum("dp,pck->kdc", np.vstack([np.ones(len(tally)), draws]), tally)
    means = (right / np.maximum(clips, 1)).sum(axis=1) / (clips > 0).sum(axis=1)
    interval = np.quantile(means[1:], [0.025, 0.975])
    return {
        "clips": len(outcomes),
        "accuracy": round(float(means[0]), 3),
        "interval": interval.round(3).tolist(),
    }


def confusion(outcomes: Sequence[Outcome]) -> dict[str, dict[str, int]]:
    """For each true label, how often each verdict was given."""
    truths = dict.fromkeys(outcome.truth for outcome in outcomes)
    return {
        truth: dict(Counter(outcome.verdict for outcome in outcomes if outcome.truth == truth).most_common())
        for truth in truths
    }


def promptness(outcomes: Sequence[Outcome]) -> dict[str, float]:
    """Of the named actions that were recognised: how soon, and whether the label then stayed."""
    found = [outcome for outcome in outcomes if outcome.verdict == outcome.truth not in (IDLE, OTHER)]
    if not found:
        return {}
    delays_s = np.array([outcome.delay_s for outcome in found])
    arrivals = [
        sum(
            now == outcome.truth != before
            for before, now in zip([IDLE, *outcome.said], outcome.said, strict=False)
        )
        for outcome in found
    ]
    figures = {
        "median_delay_s": np.median(delays_s),
        "within_2_s": np.mean(delays_s <= 2),
        "left_and_came_back": np.mean(np.array(arrivals) > 1),
        "also_another_name": np.mean([len(set(outcome.named)) > 1 for outcome in found]),
    }
    return {name: round(float(value), 3) for name, value in figures.items()}


def false_alarms(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    results = sum(len(outcome.said) for outcome in outcomes)
    named = Counter(label for outcome in outcomes for label in outcome.named)
    return {"results": results, "named_share": round(named.total() / results, 4), "named": dict(named)}
