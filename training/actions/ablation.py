"""The paper's ablation: the whole method, and then without each part, on one short budget."""

from dataclasses import replace
from pathlib import Path

from .hsts import Design
from .recipe import Recipe, train_actions
from .suites import Rows

_WHOLE = Recipe(films=500, sketches=3000, steps=800, foreground_steps=1200)
_VARIANTS = {
    "whole": _WHOLE,
    "without-igs": replace(_WHOLE, greedy_sampling=False),
    "without-refinement": replace(_WHOLE, design=Design(refinement=False)),
    "without-local-paths": replace(_WHOLE, design=Design(local_paths=False)),
    "without-aimc": replace(_WHOLE, stabilized=False),
}


def ablate(data: Path, work: Path) -> Rows:
    for name, recipe in _VARIANTS.items():
        yield {"case": name, "validation_accuracy": round(train_actions(data, work / name, recipe, work), 3)}
