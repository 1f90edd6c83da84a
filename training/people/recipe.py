"""The stages that make the people model. Each keeps its work, so that a run can be stopped and go on."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch
from tqdm import tqdm

from evlive.drivers.errors import ModelError

from ..export import export, read_weights
from ..loop import fit
from ..scenes.library import Library, is_library
from ..tables import read_table
from ..work_folder import claim
from .batches import Batches
from .clips import BROAD, HARD, Mix, simulate_clip
from .loss import people_loss
from .network import PeopleNet
from .recordings import LabelledRecording, find_recordings
from .samples import Sample, read_shard, write_shard

logger = logging.getLogger(__name__)

MODEL_FILE = "people.onnx"
_BATCH = 48
_FIRST_HARD_SEED = 1_000_000
_CLIPS_A_SHARD = 100


@dataclass(frozen=True, slots=True)
class Round:
    """A stretch of training on one set of samples."""

    clips: int
    """How many simulated clips it learns from. They include those of earlier rounds."""
    hard_clips: int
    """How many more are of the kinds that a young model fails on. They count twice."""
    steps: int
    lr: float


SHIPPED_ROUNDS = (
    Round(2000, 0, 2000, 5e-3),
    Round(7000, 0, 6000, 4e-3),
    Round(7000, 2000, 7000, 3e-3),
    Round(7000, 2000, 14000, 2.5e-3),
)
"""What made the shipped weights."""
FINE_TUNING = Round(2000, 600, 2000, 1e-3)


def train_people(data: Path, out: Path, rounds: Sequence[Round], start: Path | None = None) -> Path:
    """Train on a scene library or on labelled recordings, from the ONNX file `start` if given.

    The model is written after each round, and its path is returned.
    """
    cv2.setNumThreads(0)  # the images are too small to share out
    torch.manual_seed(0)
    library = Library(data, "train", out / "work" / "avatars") if is_library(data) else None
    recordings = _recordings_of_nobody(data / "real") if library else find_recordings(data)
    claim(out, [data / "poses.json" if library else data, start], None)
    net = PeopleNet()
    if start:
        read_weights(net, start)
    recorded = [
        sample
        for index, recording in enumerate(tqdm(recordings, "reading", unit="recording", disable=None))
        for sample in _kept(out / "work" / f"recording-{index}.npz", recording.samples)
    ]
    checkpoints = [
        out / "work" / f"round-{n}-{part.clips}-{part.steps}.pt" for n, part in enumerate(rounds, 1)
    ]
    for number, (part, checkpoint) in enumerate(zip(rounds, checkpoints, strict=True), 1):
        if any(later.exists() for later in checkpoints[number:]):
            continue
        # Real negatives are few, and worth more than drawn ones.
        samples = 3 * recorded + _simulated(library, part, out / "work") if library else recorded
        if not any(sample.people["wanted"].any() for sample in samples):
            raise ModelError(
                f"{data}: no labelled person has events in their box; t_us must be the recording's own time"
            )
        logger.info("round %d: %d samples", number, len(samples))
        net.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        fit(
            net,
            partial(_loss_of_step, net, Batches(samples, _BATCH), number),
            part.steps,
            checkpoint,
            lr=part.lr,
        )
        export(net, torch.zeros(1, 6, 112, 144), net.contract, ["people"], out / MODEL_FILE)
    return out / MODEL_FILE


def _loss_of_step(net: PeopleNet, batches: Batches, number: int, step: int) -> torch.Tensor:
    loss, false_scores = people_loss(net, batches.draw(np.random.default_rng([number, step])))
    batches.note(false_scores)
    return loss


def _recordings_of_nobody(folder: Path) -> list[LabelledRecording]:
    if not folder.exists():
        return []
    rows = read_table(folder / "index.csv", ["file", "people"], "train")
    return [LabelledRecording(folder / row["file"], None, []) for row in rows if row["people"] == "0"]


def _simulated(library: Library, part: Round, work: Path) -> list[Sample]:
    hard_seeds = range(_FIRST_HARD_SEED, _FIRST_HARD_SEED + part.hard_clips)
    return _clips(library, BROAD, range(part.clips), work) + 2 * _clips(library, HARD, hard_seeds, work)


def _clips(library: Library, mix: Mix, seeds: range, work: Path) -> list[Sample]:
    def simulate(shard: range) -> Iterable[Sample]:
        return (sample for seed in shard for sample in simulate_clip(library, mix, seed))

    shards = [seeds[start : start + _CLIPS_A_SHARD] for start in range(0, len(seeds), _CLIPS_A_SHARD)]
    return [
        sample
        for shard in tqdm(shards, "simulating", unit="shard", disable=None)
        for sample in _kept(work / f"clips-{shard.start}-{shard.stop}.npz", partial(simulate, shard))
    ]


def _kept(path: Path, make: Callable[[], Iterable[Sample]]) -> Iterable[Sample]:
    if not path.exists():
        write_shard(path, make())
    return read_shard(path)
