"""`evlive train action` and `evlive eval action`."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from typer import BadParameter, Option

from .options import SourceOptions, source_settings, with_source_options

_Subject = Literal["person", "motion"]
_Suite = Literal["exam", "still", "bright", "camouflage"]
_FINE_TUNING_STEPS = 400


@with_source_options
def train(
    data: Annotated[Path, Option(help="A folder of clips for each of your classes; or the scenes' data.")],
    out: Annotated[Path, Option(help="The folder for action.onnx.")] = Path("runs/action"),
    steps: Annotated[
        int | None, Option(min=1, help="By default 400; on the scenes' data, as shipped.")
    ] = None,
    start: Annotated[Path | None, Option(help="An ONNX file to go on from, or `shipped`.")] = None,
    either_side: Annotated[bool, Option(help="None of your classes depends on left and right.")] = False,
    subject: Annotated[
        _Subject | None, Option(help="Judge each person, or whatever moves. By default the clips decide.")
    ] = None,
    size: Annotated[Literal["small", "paper"], Option(help="Scenes: the size of a new network.")] = "small",
    films: Annotated[int | None, Option(min=1, help="Scenes: clips to film, 0.4 MB each.")] = None,
    *,
    source_options: SourceOptions,
) -> None:
    """Teach the action model your own classes, starting from the shipped weights, or train it on scenes."""
    from evlive.models.actions.recognizer import SHIPPED_ACTIONS
    from evlive.training import require_extra

    require_extra()
    from evlive.training.actions.fine_tuning import fine_tune
    from evlive.training.actions.folders import is_corpus
    from evlive.training.actions.recipe import SHIPPED_ROUNDS, train_actions

    start = SHIPPED_ACTIONS if start == Path("shipped") else start
    model = out / SHIPPED_ACTIONS.name
    if size != "small" and (start or not is_corpus(data)):
        raise BadParameter("a model that goes on from another has that one's size", param_hint="--size")
    unused = {"--subject": subject, "--either-side": either_side} if is_corpus(data) else {"--films": films}
    for option in filter(unused.get, unused):
        raise BadParameter("it does not apply to this kind of --data", param_hint=option)
    if is_corpus(data):
        last = SHIPPED_ROUNDS[-1]
        own = replace(last, clips=films or last.clips, steps=steps or last.steps, first_stage_held=False)
        own = replace(own, joint_steps=min(own.steps, own.joint_steps))
        rounds = [own] if steps or films else SHIPPED_ROUNDS
        train_actions(data, out, rounds, start, size, len(rounds) if start == SHIPPED_ACTIONS else 1)
    else:
        sources, steps = source_settings(source_options), steps or _FINE_TUNING_STEPS
        fine_tune(data, model, start or SHIPPED_ACTIONS, steps, either_side, sources, subject)
    print(model)


@with_source_options
def evaluate(
    data: Annotated[Path, Option(help="As for training, or a folder with an index.csv of labels.")],
    model: Annotated[Path | None, Option(help="An ONNX file in place of the shipped one.")] = None,
    rate: Annotated[float, Option(min=1, max=1000, metavar="HZ", help="Windows a second.")] = 30.0,
    people: Annotated[bool, Option(help="Look for people, as the daemon does by default.")] = True,
    only: Annotated[str, Option(help="Score only the files of index.csv that match this pattern.")] = "*",
    suite: Annotated[_Suite, Option(help="Scenes: the conditions. The exam is dark and shaking.")] = "exam",
    split: Annotated[Literal["val", "test"], Option(help="Scenes: tune on val; report test.")] = "val",
    per_class: Annotated[int, Option(min=1, help="Scenes: the clips of each label.")] = 9,
    *,
    source_options: SourceOptions,
) -> None:
    """Score an action model through the daemon's pipeline, and print a line of JSON for each case."""
    from evlive.training.actions.exam import sit_exam
    from evlive.training.actions.folders import is_corpus, score_folder
    from evlive.training.actions.indexed import score_index
    from evlive.training.actions.scoring import settings_for
    from evlive.training.index_table import INDEX

    settings = settings_for(model, rate, people)
    if is_corpus(data):
        rows = sit_exam(data, split, suite, per_class, settings)
    elif (data / INDEX).is_file():
        rows = score_index(data, only, source_settings(source_options), settings)
    else:
        rows = score_folder(data, source_settings(source_options), settings)
    for row in rows:
        print(json.dumps(row, ensure_ascii=False), flush=True)
