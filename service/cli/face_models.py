"""`evlive train face` and `evlive eval face`."""

import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

if TYPE_CHECKING:
    from evlive.training.faces.labels import Clip

_Data = Annotated[Path, Option(help="Photos to simulate events from, or your own labelled recordings.")]
_Method = Literal["histogram", "global", "rate", "log", "fft"]
_Suite = Literal["photos", "videos", "shake", "tuning", "noise", "methods", "faceless"]


def train(
    data: _Data,
    out: Annotated[Path, Option(help="The folder for the models. Run again to resume.")] = Path("runs/face"),
    clips: Annotated[int, Option(min=1, help="Clips to simulate; each takes 1.4 MB of disk.")] = 8800,
    detector_steps: Annotated[int, Option(min=1)] = 8000,
    landmark_steps: Annotated[int, Option(min=0, help="0 trains the detector alone.")] = 50000,
    size: Annotated[Literal["small", "paper"], Option(help="The networks' size.")] = "small",
    method: Annotated[_Method | None, Option(help="Train on this surface alone.")] = None,
    start: Annotated[Path | None, Option(help="A folder of models to go on from, or `shipped`.")] = None,
) -> None:
    """Train the face detector and the landmark model."""
    from evlive.models.network import SHIPPED_WEIGHTS
    from evlive.training import require_extra

    require_extra()
    from evlive.training.faces.recipe import Recipe, train_faces

    start = SHIPPED_WEIGHTS if start == Path("shipped") else start
    train_faces(data, out, Recipe(clips, detector_steps, landmark_steps, size == "paper", method, start))
    print(*sorted(out.glob("face_*.onnx")), sep="\n")


def evaluate(
    data: _Data,
    suite: Annotated[_Suite, Option(help="Which simulated comparison to run.")] = "photos",
    split: Annotated[Literal["val", "test"], Option(help="Tune on val; report test.")] = "val",
    clips: Annotated[int, Option(min=1, help="Simulated clips for each row.")] = 150,
    rate: Annotated[list[float] | None, Option(min=1, max=1000, help="Hz. By default 30 and 240.")] = None,
    method: Annotated[_Method, Option(help="The surface.")] = "log",
    detector: Annotated[Path | None, Option(help="An ONNX file in place of the shipped one.")] = None,
    landmarks: Annotated[Path | None, Option(help="An ONNX file in place of the shipped one.")] = None,
) -> None:
    """Score the face models through the daemon's pipeline, and print a line of JSON for each case."""
    from evlive.models import PipelineSettings
    from evlive.training.faces.corpus import Corpus, is_corpus
    from evlive.training.faces.evaluate import RATES_HZ, Trial, run_trial, simulated_suites

    settings = PipelineSettings.model_validate(
        {"surface": {"method": method}, "faces": {"detector": detector, "landmarks": landmarks}}
    )
    if simulated := is_corpus(data):
        trials = simulated_suites(Corpus(data, split), clips)[suite]
    else:
        trials = [Trial("recordings", lambda: _recorded_clips(data), {"default": {}})]
    rates_hz = rate or RATES_HZ
    passes = [rates_hz] if simulated else [[rate_hz] for rate_hz in rates_hz]
    for trial, rates_at_once in itertools.product(trials, passes):
        for row in run_trial(trial, settings, rates_at_once):
            print(json.dumps({"simulated": simulated, **row}), flush=True)


def _recorded_clips(folder: Path) -> Iterator["Clip"]:
    from evlive.training.faces.recordings import find_recordings

    for recording in find_recordings(folder):
        with recording.open() as clip:
            yield clip
