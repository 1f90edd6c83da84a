"""`evlive train face` and `evlive eval face`."""

import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import BadParameter, Option

if TYPE_CHECKING:
    from evlive.training.faces.labels import LabelledClip

_Data = Annotated[Path, Option(help="Photos to simulate events from, or your own labelled recordings.")]
_Method = Literal["histogram", "global", "rate", "log", "fft"]
_Suite = Literal[
    "photos",
    "videos",
    "shake",
    "tuning",
    "noise",
    "methods",
    "faceless",
    "blinks",
    "shut",
    "gaze",
    "profiles",
]


def train(
    data: _Data,
    out: Annotated[Path, Option(help="The folder for the models. Run again to resume.")] = Path("runs/face"),
    clips: Annotated[
        int | None, Option(min=1, help="Clips to simulate, 1.4 MB each; by default 8800.")
    ] = None,
    detector_steps: Annotated[
        int | None, Option(min=0, help="By default 8000. 0 leaves that model out.")
    ] = None,
    landmark_steps: Annotated[
        int | None, Option(min=0, help="By default 50000. 0 leaves that model out.")
    ] = None,
    eye_steps: Annotated[int, Option(min=0, help="Also train the eye model. That needs the photos.")] = 0,
    size: Annotated[Literal["small", "paper"], Option(help="The networks' size.")] = "small",
    method: Annotated[_Method | None, Option(help="Train on this surface alone.")] = None,
    start: Annotated[Path | None, Option(help="A folder of models to go on from, or `shipped`.")] = None,
) -> None:
    """Train the face models. On the photos, with no option but --out, as the shipped ones were."""
    from evlive.models.network import SHIPPED_WEIGHTS
    from evlive.training import require_extra

    require_extra()
    from evlive.training.faces.corpus import is_corpus
    from evlive.training.faces.recipe import SHIPPED_ROUNDS, Recipe, Round, train_faces

    start = SHIPPED_WEIGHTS if start == Path("shipped") else start
    rounds: tuple[Round, ...] = SHIPPED_ROUNDS
    if eye_steps and not is_corpus(data):
        raise BadParameter(
            "label files have no columns for eyes; it needs the photos", param_hint="--eye-steps"
        )
    steps = [
        usual if given is None else given
        for given, usual in ((detector_steps, 8000), (landmark_steps, 50000))
    ]
    is_custom = (
        start or clips or eye_steps or method or size != "small" or {detector_steps, landmark_steps} != {None}
    )
    if is_custom or not is_corpus(data):
        seeds = range(clips or 8800)
        rounds = (Round(seeds, steps[0], steps[1], seeds[:2000], eye_steps),)
    train_faces(data, out, Recipe(rounds, size == "paper", method, start))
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
    eye_model: Annotated[Path | None, Option(help="An ONNX file in place of the shipped one.")] = None,
) -> None:
    """Score the face models through the daemon's pipeline, and print a line of JSON for each case."""
    from evlive.models import PipelineSettings
    from evlive.training.faces.corpus import Corpus, is_corpus
    from evlive.training.faces.evaluate import RATES_HZ, Comparison, run_comparison, simulated_suites
    from evlive.training.faces.evaluate_eyes import SUITES

    models = {"detector": detector, "landmarks": landmarks, "eye_model": eye_model}
    others = {name: {"enabled": False} for name in ("people", "action")}
    settings = PipelineSettings.model_validate({"surface": {"method": method}, "faces": models, **others})
    rates_hz = rate or RATES_HZ
    if suite in SUITES:
        at_each_rate = [settings.model_copy(update={"rate_hz": rate_hz}) for rate_hz in rates_hz]
        for row in SUITES[suite](Corpus(data, split), clips, at_each_rate):
            print(json.dumps({"simulated": True, **row}), flush=True)
        return
    if simulated := is_corpus(data):
        comparisons = simulated_suites(Corpus(data, split), clips)[suite]
    else:
        comparisons = [Comparison("recordings", lambda: _recorded_clips(data), {"default": {}})]
    passes = [rates_hz] if simulated else [[rate_hz] for rate_hz in rates_hz]
    for comparison, rates_at_once in itertools.product(comparisons, passes):
        for row in run_comparison(comparison, settings, rates_at_once):
            print(json.dumps({"simulated": simulated, **row}), flush=True)


def _recorded_clips(folder: Path) -> Iterator["LabelledClip"]:
    from evlive.training.faces.recordings import find_recordings

    for recording in find_recordings(folder):
        with recording.open() as clip:
            yield clip
