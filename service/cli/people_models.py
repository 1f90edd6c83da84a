"""`evlive train people` and `evlive eval people`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option

_Data = Annotated[Path, Option(help="The sets that scenes are made from, or your own labelled recordings.")]


def train(
    data: _Data,
    out: Annotated[Path, Option(help="The folder for the model. Run again to resume.")] = Path("runs/people"),
    start: Annotated[Path | None, Option(help="An ONNX file to go on from, or `shipped`.")] = None,
    steps: Annotated[int | None, Option(min=1, help="Train for one round of this many steps.")] = None,
    clips: Annotated[int | None, Option(min=1, help="Clips to simulate for it; each takes 0.25 MB.")] = None,
) -> None:
    """Train the people model. Without --start, --steps and --clips, as the shipped one was trained."""
    from evlive.models.network import SHIPPED_WEIGHTS
    from evlive.training import require_extra

    require_extra()
    from evlive.training.people.recipe import FINE_TUNING, MODEL_FILE, SHIPPED_ROUNDS, Round, train_people

    start = SHIPPED_WEIGHTS / MODEL_FILE if start == Path("shipped") else start
    rounds: tuple[Round, ...] = SHIPPED_ROUNDS
    if start or steps or clips:
        usual = FINE_TUNING if start else SHIPPED_ROUNDS[0]
        counts = (clips - clips // 4, clips // 4) if clips else (usual.clips, usual.hard_clips)
        rounds = (Round(*counts, steps or usual.steps, usual.lr),)
    print(train_people(data, out, rounds, start))


def evaluate(
    data: Annotated[Path, Option(help="As for training, or a folder with an index.csv of head counts.")],
    model: Annotated[Path | None, Option(help="An ONNX file in place of the shipped one.")] = None,
    rate: Annotated[list[float] | None, Option(min=1, max=1000, help="Hz. By default 30 and 240.")] = None,
    clips: Annotated[int, Option(min=1, help="Simulated clips for each row.")] = 100,
    only: Annotated[str, Option(help="Score only the files of index.csv that match this pattern.")] = "*",
) -> None:
    """Score the people model through the daemon's pipeline, and print a line of JSON for each case."""
    from evlive.models import PipelineSettings
    from evlive.training.people.evaluate import score_recordings, score_scenes
    from evlive.training.people.presence import score_presence
    from evlive.training.scenes.library import is_library

    others = {name: {"enabled": False} for name in ("faces", "action")}
    settings = [
        PipelineSettings.model_validate({**others, "rate_hz": rate_hz, "people": {"model": model}})
        for rate_hz in rate or (30, 240)
    ]
    if is_library(data):
        rows = score_scenes(data, settings, clips)
    elif (data / "index.csv").is_file():
        rows = (row for each in settings for row in score_presence(data, each, only))
    else:
        rows = score_recordings(data, settings)
    for row in rows:
        print(json.dumps(row), flush=True)
