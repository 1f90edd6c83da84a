"""`evlive train action` and `evlive eval action`."""

import json
from pathlib import Path
from typing import Annotated, Literal

from typer import BadParameter, Option

from .options import SourceOptions, source_settings, with_source_options

_Data = Annotated[
    Path, Option(help="A folder for each of your classes, of recordings or videos; or the skeleton data.")
]
_Suite = Literal["exam", "camouflage", "nobody", "videos", "ablation"]
_RUNS = Path("runs/action")
_FINE_TUNING_STEPS, _TRAINING_STEPS = 400, 20_000


@with_source_options
def train(
    data: _Data,
    out: Annotated[Path, Option(help="The folder for action.onnx.")] = _RUNS,
    steps: Annotated[int | None, Option(min=1, help="By default 400; 20000 on the skeleton data.")] = None,
    start: Annotated[Path | None, Option(help="An ONNX file to go on from.")] = None,
    either_side: Annotated[bool, Option(help="None of your classes depends on left and right.")] = False,
    size: Annotated[Literal["small", "paper"], Option(help="Skeleton data: the network's size.")] = "small",
    films: Annotated[int, Option(min=1, help="Skeleton data: clips to film, 2 MB each.")] = 2600,
    sketches: Annotated[int, Option(min=1, help="Skeleton data: clips to sketch, 0.15 MB each.")] = 50_000,
    foreground_steps: Annotated[int, Option(min=0, help="Skeleton data: train that network too.")] = 0,
    *,
    source_options: SourceOptions,
) -> None:
    """Teach the action model your own classes, starting from the shipped weights, or train it anew."""
    from evlive.models.actions.recognizer import SHIPPED_ACTIONS
    from evlive.training import require_extra

    require_extra()
    from evlive.training.actions.fine_tuning import fine_tune
    from evlive.training.actions.folders import is_corpus
    from evlive.training.actions.hsts import Design
    from evlive.training.actions.recipe import Recipe, train_actions

    model = out / SHIPPED_ACTIONS.name
    if is_corpus(data):
        recipe = Recipe(films, sketches, steps or _TRAINING_STEPS, foreground_steps, Design(size), start)
        train_actions(data, out, recipe)
    elif size != "small":
        raise BadParameter("your own classes take the size of the model in --start", param_hint="--size")
    else:
        settings = source_settings(source_options)
        fine_tune(data, model, start or SHIPPED_ACTIONS, steps or _FINE_TUNING_STEPS, either_side, settings)
    print(model)


@with_source_options
def evaluate(
    data: _Data,
    model: Annotated[Path | None, Option(help="An ONNX file in place of the shipped one.")] = None,
    rate: Annotated[float, Option(min=1, max=1000, metavar="HZ", help="Windows a second.")] = 30.0,
    suite: Annotated[_Suite, Option(help="Skeleton data: what to measure.")] = "exam",
    split: Annotated[Literal["val", "test"], Option(help="Skeleton data: tune on val; report test.")] = "val",
    per_class: Annotated[int, Option(min=1, help="Skeleton data: the most clips of a class.")] = 20,
    *,
    source_options: SourceOptions,
) -> None:
    """Score an action model through the daemon's pipeline, and print a line of JSON for each case."""
    from evlive.training import require_extra
    from evlive.training.actions import folders, suites
    from evlive.training.actions.scoring import settings_for
    from evlive.training.actions.studio import Studio

    settings = settings_for(model, rate)
    if not folders.is_corpus(data):
        rows = folders.score_folder(data, source_settings(source_options), settings)
    elif suite == "ablation":
        require_extra()
        from evlive.training.actions.ablation import ablate

        rows = ablate(data, _RUNS / "ablation")
    elif suite == "videos":
        rows = suites.videos(data, settings)
    elif suite == "nobody":
        rows = suites.nobody(data, Studio(data, split), settings)
    else:
        rows = suites.exam(Studio(data, split), settings, per_class, "distinct" if suite == "exam" else "any")
    for row in rows:
        print(json.dumps({"simulated": True, **row}, ensure_ascii=False), flush=True)
