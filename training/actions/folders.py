"""A user's own actions: a folder for each class, holding recordings or ordinary videos."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from tqdm import tqdm

from evlive.drivers import SourceSettings, open_source
from evlive.drivers.errors import EvliveError, ModelError
from evlive.drivers.source import Source
from evlive.models.actions.recognizer import SHIPPED_ACTIONS, ActionContract
from evlive.models.network import Network
from evlive.models.settings import PipelineSettings

from .scoring import Figures, Outcome, summary, watch

MAX_LABEL_LENGTH = 64

_Found = TypeVar("_Found")
# What file managers and recorders leave beside the clips.
_CLUTTER = {"thumbs.db", "desktop.ini", "__macosx"}
_SIDECARS = (".bias", ".tmp_index", ".json", ".jsonl", ".toml", ".yaml", ".md", ".faces.csv", ".people.csv")


def is_corpus(data: Path) -> bool:
    """Whether this is the data that the shipped model was trained on, and not a folder of classes."""
    return (data / "actions" / "skeletons").is_dir()


def find_clips(data: Path) -> dict[Path, str]:
    """Each clip's label."""
    if not data.is_dir():
        raise ModelError(f"{data}: no such folder")
    classes = sorted(
        path for path in data.iterdir() if path.is_dir() and not _is_clutter(path.relative_to(data))
    )
    if not classes:
        raise ModelError(
            f"{data} holds no folders; it needs one for each class, with that class's clips in it"
        )
    clips = {
        path: folder.name
        for folder in classes
        for path in sorted(folder.rglob("*"))
        if not path.is_dir() and not _is_clutter(path.relative_to(data))
    }
    filled = set(clips.values())
    if empty := [str(folder) for folder in classes if folder.name not in filled]:
        raise ModelError(f"no clips in {', '.join(empty)}; add some, or remove the folder")
    if long := [label for label in filled if len(label) > MAX_LABEL_LENGTH]:
        raise ModelError(f"{data / long[0]}: a class's name may have {MAX_LABEL_LENGTH} characters at most")
    return clips


def read_each(
    clips: list[Path], settings: SourceSettings, read: Callable[[Path, Source], _Found]
) -> list[_Found]:
    """Read every clip. If some cannot be used, one error names them all."""
    found, faults = [], []
    for path in tqdm(clips, "reading clips", disable=None):
        try:
            with open_source(path, settings) as source:
                found.append(read(path, source))
        except (EvliveError, OSError) as error:
            faults.append(str(error) if str(path) in str(error) else f"{path}: {error}")
    if faults:
        raise ModelError(
            "\n".join([f"{len(faults)} of {len(clips)} clips cannot be used; mend or remove:", *faults])
        )
    return found


def score_folder(
    data: Path, source_settings: SourceSettings, settings: PipelineSettings
) -> Iterator[Figures]:
    """The figures of a folder of classes, and the verdict on each clip that was wrong."""
    clips = find_clips(data)
    labels = Network(settings.action.model or SHIPPED_ACTIONS, ActionContract).contract.labels
    if unknown := sorted(set(clips.values()).difference(labels)):
        raise ModelError(
            f"the model has no class {', '.join(unknown)}; it knows {', '.join(labels)}. See --model"
        )
    simulated = []

    def read(path: Path, source: Source) -> Outcome:
        simulated.append(source.simulated)
        return Outcome(clips[path], watch(source, settings), settings.rate_hz, str(path))

    outcomes = read_each(list(clips), source_settings, read)
    wrong = {outcome.name: outcome.verdict for outcome in outcomes if not outcome.right}
    yield {"case": str(data), "simulated": any(simulated), **summary(outcomes), "wrong": wrong}


def _is_clutter(relative: Path) -> bool:
    hidden = any(part.startswith(".") or part.lower() in _CLUTTER for part in relative.parts)
    return hidden or relative.name.endswith(_SIDECARS)
