"""Trains the action models from recorded human movement. A run that was stopped goes on where it was."""

import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from evlive.drivers.packets import Image
from evlive.models.actions.activity import SHIPPED_FOREGROUND, Activity, Foreground
from evlive.models.actions.clips import Sampler
from evlive.models.actions.recognizer import SHIPPED_ACTIONS, ActionContract
from evlive.models.actions.sampling import greedy_keyframes, uniform_keyframes

from ..export import read_weights
from ..work_folder import claim
from .cache import Cache
from .classifier import export_classifier, span_accuracy, train_classifier
from .examples import EXAMPLE_DTYPE, Examples, coverage, example, shot_examples, span
from .footage import Footage
from .foreground import train_foreground
from .hsts import KEYFRAMES, SIDE, Design, Hsts
from .skeletons import LABELS
from .sketches import SKETCH_SIZE, sketch
from .studio import Studio

_SPANS_PER_FILM, _SPANS_PER_SKETCH = 5, 2
_FILMED_PER_BATCH, _STILL_PER_BATCH, _SKETCHED_PER_BATCH = 17, 2, 45
_VALIDATION_PER_CLASS = 20


@dataclass(frozen=True, slots=True)
class Recipe:
    films: int
    sketches: int
    steps: int
    foreground_steps: int
    """Zero keeps the shipped foreground network, which is the one that the daemon uses."""
    design: Design = field(default_factory=Design)
    start: Path | None = None
    stabilized: bool = True
    greedy_sampling: bool = True


def train_actions(data: Path, out: Path, recipe: Recipe, shared: Path | None = None) -> float:
    """Write the models to `out`, and give the accuracy of single decisions on the validation people.

    Footage and examples are kept in `shared`, or else in `out`/work, under names that say what made them.
    """
    claim(
        out,
        (data / "actions" / "skeletons", data / "faces", recipe.start),
        replace(recipe, steps=0, start=None),
    )
    shared = shared or out / "work"
    cache = Cache(data, shared, recipe.stabilized)
    films, stills = cache.training_footage(recipe.films), cache.still_footage(recipe.films // 9 + 1)
    folder = shared / f"{'aimc' if recipe.stabilized else 'no-aimc'}-{recipe.films}-{recipe.foreground_steps}"
    folder.mkdir(parents=True, exist_ok=True)
    foreground_path = folder / SHIPPED_FOREGROUND.name if recipe.foreground_steps else SHIPPED_FOREGROUND
    torch.manual_seed(0)
    if recipe.foreground_steps and not foreground_path.exists():
        train_foreground(films + stills, recipe.foreground_steps, foreground_path)
    foreground = Foreground(foreground_path)

    sampler: Sampler = greedy_keyframes if recipe.greedy_sampling else uniform_keyframes
    stem = "igs" if recipe.greedy_sampling else "uniform"
    exam = cache.validation_footage(_VALIDATION_PER_CLASS)
    validation = _kept(folder / f"{stem}-val.npy", 2 * len(exam), lambda: _fullest(exam, foreground, sampler))
    filmed = _kept(
        folder / f"{stem}-filmed.npy",
        _SPANS_PER_FILM * len(films),
        lambda: _filmed(films, foreground, sampler),
    )
    held = _kept(
        folder / f"{stem}-still.npy",
        _SPANS_PER_FILM * len(stills),
        lambda: _filmed(stills, foreground, sampler),
    )
    sketched = _kept(
        folder / f"{stem}-sketched-{recipe.sketches}.npy",
        _SPANS_PER_SKETCH * recipe.sketches,
        lambda: _sketched(cache.studio, recipe.sketches, _clutter(films, foreground), sampler),
    )

    contract = ActionContract(labels=LABELS, keyframes=KEYFRAMES, side=SIDE, size=recipe.design.size)
    torch.manual_seed(0)
    model = Hsts(len(LABELS), recipe.design)
    if recipe.start:
        read_weights(model, recipe.start)
    pools = [(filmed, _FILMED_PER_BATCH), (held, _STILL_PER_BATCH), (sketched, _SKETCHED_PER_BATCH)]
    lr = 4e-3 if recipe.design.size == "small" else 1e-3
    train_classifier(
        model, contract, pools, recipe.steps, out / "work" / "action.pt", lr=lr, validation=validation
    )
    accuracy = span_accuracy(model, contract, validation)
    if recipe.design == Design(recipe.design.size) and recipe.stabilized and recipe.greedy_sampling:
        export_classifier(model, contract, out / SHIPPED_ACTIONS.name)
        shutil.copyfile(foreground_path, out / SHIPPED_FOREGROUND.name)
    return accuracy


def _kept(path: Path, count: int, make: Callable[[], Iterable[Examples]]) -> Examples:
    if not path.exists():
        unfinished = path.with_suffix(".part")
        rows = np.lib.format.open_memmap(unfinished, "w+", EXAMPLE_DTYPE, (count,))
        for index, row in enumerate(tqdm(make(), path.stem, count, disable=None)):
            rows[index] = row
        del rows
        unfinished.replace(path)
    return np.asarray(np.load(path, mmap_mode="r"))


def _filmed(films: Sequence[Path], foreground: Foreground, sampler: Sampler) -> Iterator[Examples]:
    rng = np.random.default_rng(2)
    for film in map(Footage.load, films):
        names = (film.label, film.kind)
        yield from shot_examples(
            film.activity(foreground), film.effort[1:-1], names, _SPANS_PER_FILM, sampler, rng
        )


def _fullest(films: Sequence[Path], foreground: Foreground, sampler: Sampler) -> Iterator[Examples]:
    """Of each film, the first and the last span that hold nearly all of the action."""
    for film in map(Footage.load, films):
        frames = film.activity(foreground)
        for last in np.flatnonzero(coverage(film.effort[1:-1]) > 0.9)[[0, -1]]:
            yield example(frames[span(last)], film.label, film.kind, sampler)


def _clutter(films: Sequence[Path], foreground: Foreground) -> list[Image]:
    """What the foreground network leaves of scenes in which nothing moves, and a clean slate."""
    empty = (film for film in map(Footage.load, films) if film.kind == "empty")
    found = [np.array([frame.image for frame in film.activity(foreground)]) for film in empty]
    return [*found, np.zeros((1, *SKETCH_SIZE[::-1]), np.float32)]


def _sketched(studio: Studio, count: int, clutter: list[Image], sampler: Sampler) -> Iterator[Examples]:
    for index in range(count):
        rng = np.random.default_rng([3, index])
        shot = studio.training_shot(rng, *SKETCH_SIZE)
        images, effort, joints = sketch(shot, clutter[rng.integers(len(clutter))], rng)
        frames = [Activity.scored(image) for image in images]
        yield from shot_examples(
            frames, effort, (shot.label, shot.kind), _SPANS_PER_SKETCH, sampler, rng, joints
        )
