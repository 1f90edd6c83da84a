"""Recordings, recognised by their content and streamed in bounded memory."""

import logging
import re
from importlib import import_module
from itertools import islice
from pathlib import Path

from ..errors import SourceError
from ..source import MAX_SIDE_PX, Source
from .errors import NoEventsError
from .file_source import FileSource
from .formats import VIDEO, find_reader, is_bag_folder
from .settings import CHUNK_BYTES, FileSettings

__all__ = ["FileSettings", "companion_files", "is_recording", "open_file"]

logger = logging.getLogger(__name__)

_RECORDING_SUFFIX = re.compile(
    r"\.(aedat4?|bag|dat|db3|es|h5|hdf5|mat|mcap|np[yz]|raw|avi|mkv|mov|mp4|webm)", re.IGNORECASE
)
"""A file with such a name is a recording at fault, even if it is empty or its start is damaged."""
_ANY_SIZE = {"width": MAX_SIDE_PX, "height": MAX_SIDE_PX}  # spares a search for the size


def open_file(
    path: str | Path, settings: FileSettings | None = None, *, chunk_bytes: int = CHUNK_BYTES
) -> Source:
    """Open a recording, an ordinary video, or a folder that holds one recording.

    Args:
        path: Its format is recognised by its content.
        settings: What the file does not say itself, or says wrongly.
        chunk_bytes: How much is decoded at a time. The events do not depend on it.

    Raises:
        SourceError: It cannot be read, or needs an option. The message says which.
    """
    path = _recording_in(Path(path))
    if (reader := find_reader(path)) == VIDEO:
        from ..simulator.video import open_video

        return open_video(path)
    recording = _open_recording(reader, path, settings or FileSettings(), chunk_bytes)
    for warning in recording.warnings:
        logger.warning("%s: %s", recording.name, warning)
    return recording


def is_recording(path: Path, settings: FileSettings | None = None) -> bool:
    """Whether a path holds events or a video, and not a gyro's log, labels, a calibration or the like.

    A recording that is damaged or needs an option counts, so that opening it can report the fault.
    Of folders, only a ROS 2 bag counts; a caller that walks a tree should not look inside one.
    """
    if path.is_dir():
        return is_bag_folder(path)
    try:
        reader = find_reader(path)
    except SourceError:
        return bool(_RECORDING_SUFFIX.fullmatch(path.suffix))
    try:
        if reader != VIDEO:
            _peek(reader, path, settings)
    except SourceError as error:
        return not isinstance(error.__cause__, NoEventsError)
    return True


def companion_files(path: Path, settings: FileSettings | None = None) -> list[Path]:
    """The other files that opening `path` reads: those beside a recording, or those in a folder.

    Files that the settings name are not among them. A recording that does not open has none.
    """
    try:
        inner = _recording_in(path)
        reader = find_reader(inner)
        companions = [] if reader == VIDEO else _peek(reader, inner, settings).companions
    except SourceError:
        return []
    return companions if inner == path else [inner, *companions]


def _open_recording(reader: str, path: Path, settings: FileSettings, chunk_bytes: int) -> FileSource:
    module, name = reader.split(".")
    recording: FileSource = getattr(import_module(f".{module}", __name__), name)(path, settings, chunk_bytes)
    return recording


def _peek(reader: str, path: Path, settings: FileSettings | None) -> FileSource:
    settings = (settings or FileSettings()).model_copy(update=_ANY_SIZE)
    with _open_recording(reader, path, settings, CHUNK_BYTES) as recording:
        return recording


def _recording_in(path: Path) -> Path:
    """A folder stands for the one recording in it. A video beside that is taken for its preview."""
    try:
        if not path.is_dir() or is_bag_folder(path):
            return path
        entries = sorted(entry for entry in path.iterdir() if not entry.name.startswith("."))
    except OSError as error:
        raise SourceError(f"cannot open {path}: {error.strerror}") from error
    found = list(islice((entry for entry in entries if is_recording(entry) and not _is_video(entry)), 4))
    if len(found) == 1:
        return found[0]
    names = f"several recordings ({', '.join(entry.name for entry in found)})" if found else "no recording"
    raise SourceError(f"{path} is a folder with {names}; name a file")


def _is_video(path: Path) -> bool:
    try:
        return find_reader(path) == VIDEO
    except SourceError:
        return False
