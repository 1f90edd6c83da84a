"""Trains the action models on simulated scenes. A run that was stopped goes on where it was."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np
import torch
from tqdm import tqdm

from evlive.drivers import open_source
from evlive.models.actions.activity import Foreground
from evlive.models.actions.recognizer import SHIPPED_ACTIONS, ActionContract, joints_file

from ..export import read_weights
from ..scenes.library import Library
from ..tables import read_table
from ..work_folder import claim
from .classifier import Pupil, export_classifier, starting_from, train_classifier
from .footage import Footage, read_shard, record, write_shard
from .hsts import Hsts
from .joint_model import JointNet, export_joint_model, train_joint_model
from .routines import PAIRED
from .spans import Spans
from .staging import Hardships, training_shot
from .takes import LABELS, Takes

_BATCH = 64
_CLIPS_A_SHARD = 50
_JOINTS_WEIGHT = 0.5
_ALSO_ALONE = ("punch", "kick")


@dataclass(frozen=True, slots=True)
class Round:
    """A stretch of training, over which the learning rate runs down."""

    clips: int
    """With those of the rounds before."""
    steps: int
    joint_steps: int
    lr: float = 3e-3
    first_stage_held: bool = False
    hardships: Hardships = Hardships()  # noqa: RUF009 (it is frozen)
    """Of the clips that this round adds."""


SHIPPED_ROUNDS = (
    Round(1500, 1200, 500),
    Round(2700, 2000, 700, first_stage_held=True),
    Round(4200, 6800, 2000, hardships=Hardships(shaken=0.45, dark=0.35, close_up=0.2)),
)
"""What made the shipped weights."""


def train_actions(
    data: Path,
    out: Path,
    rounds: Sequence[Round],
    start: Path | None,
    size: str = "small",
    first_round: int = 1,
) -> None:
    """Write the two models to `out`. They go on from `start`, or are new, and HSTS then has `size`.

    The rounds before `first_round` only add their clips, because `start` has had them.
    """
    cv2.setNumThreads(0)  # the images are too small to share out
    torch.manual_seed(0)
    claim(out, (data / "actions" / "skeletons", data / "faces", start), size)
    model = starting_from(start, LABELS) if start else Hsts(len(LABELS), size)
    contract = ActionContract(
        labels=LABELS,
        size=model.size,
        subject="person",
        joints_weight=_JOINTS_WEIGHT,
        paired=tuple(label for label in PAIRED if label not in _ALSO_ALONE),
        aimed=_ALSO_ALONE,
    )
    pupil, joint_model, work, path = Pupil(model), JointNet(), out / "work", out / SHIPPED_ACTIONS.name
    if start and joints_file(start).exists():
        read_weights(joint_model, joints_file(start))
    for number, part in enumerate(rounds[first_round - 1 :], first_round):
        names = [
            work / f"{net}-{number}-{part.clips}-{steps}.pt"
            for net, steps in (("hsts", part.steps), ("joints", part.joint_steps))
        ]
        spans = Spans(list(_footage(data, work, rounds[:number])))
        lr = part.lr if model.size == "small" else part.lr / 4
        pupil.hold_first_stage(part.first_stage_held)
        draw = partial(spans.examples, count=_BATCH)
        train_classifier(pupil, contract, draw, part.steps, names[0], lr)
        train_joint_model(joint_model, spans, part.joint_steps, names[1])
        del spans
    export_joint_model(joint_model, joints_file(path))
    export_classifier(model, contract, path)


def _footage(data: Path, work: Path, rounds: Sequence[Round]) -> Iterator[Footage]:
    """Simulated clips, each of which depends only on its number; then real recordings of nobody."""
    library, takes, foreground = (
        Library(data, "train", work / "avatars"),
        cache(lambda: Takes(data, "train")),
        Foreground(),
    )

    def simulate(seeds: range) -> list[Footage]:
        hardships = next(part.hardships for part in rounds if seeds.start < part.clips)
        shots = (training_shot(np.random.default_rng(seed), library, takes(), hardships) for seed in seeds)
        return [record(shot.film, foreground, shot) for shot in shots]

    def read(path: Path) -> list[Footage]:
        with open_source(path) as source:
            return [record(source, foreground)]

    clips = rounds[-1].clips
    for first in tqdm(range(0, clips, _CLIPS_A_SHARD), "filming", unit="shard", disable=None):
        seeds = range(first, min(first + _CLIPS_A_SHARD, clips))
        yield from _kept(work / f"train-{seeds.start}-{seeds.stop}.npz", partial(simulate, seeds))
    if (index := data / "real" / "index.csv").exists():
        for row in read_table(index, ["file", "people"], "train"):
            if row["people"] == "0":
                path = index.parent / row["file"]
                yield from _kept(work / f"real-{path.stem}.npz", partial(read, path))


def _kept(path: Path, make: Callable[[], list[Footage]]) -> Iterator[Footage]:
    if not path.exists():
        write_shard(path, make())
    return read_shard(path)
