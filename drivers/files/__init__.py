"""Recordings, recognised by their content and streamed in bounded memory."""

import re
from importlib import import_module
from pathlib import Path

from ..errors import SourceError
from ..source import Source
from .settings import CHUNK_BYTES, FileSettings

__all__ = ["FileSettings", "open_file"]

# How a file starts, and its reader. The first match wins. A reader is imported when it is needed.
_READERS = {
    rb"#!AER-DAT4\.0\r\n": "aedat4.Aedat4Recording",
    rb"#!AER-DAT2\.0": "aedat2.Aedat2Recording",
    rb"(%[^\n]*\n)+([\d.]+[ ,;\t]+){3}": "text.TextRecording",  # an export that kept its source's header
    rb"% Data file containing": "dat.DatRecording",  # its header may repeat a RAW file's
    rb"(% [^\n]*\n)*% (evt \d|format (EVT|HISTO|DIFF|AER)|system_ID |plugin_name )": "raw.RawRecording",
    rb"(% [^\n]*\n)+[\0-\x7f]\x08": "dat.DatRecording",
    rb"\x89HDF\r\n\x1a\n|MATLAB 7\.3": "hdf5.Hdf5Recording",
    rb"PK\x03\x04": "numpy_files.NpzRecording",
    rb"\x93NUMPY": "numpy_files.NpyRecording",
    rb"[^\0-\x08\x0e-\x19\x1b-\x1f]+\Z": "text.TextRecording",
}

_VIDEO = rb".{4}(ftyp|moov|mdat|wide)|RIFF.{4}AVI |\x1aE\xdf\xa3|GIF8|OggS|FLV\x01|\0\0\x01\xba|(G.{187}){4}"

_REFUSED = {
    rb"#!AER-DAT[13]": "an AEDAT 1 or 3 file; convert it to AEDAT4 with iniVation's DV",
    rb"#ROSBAG": "a ROS 1 bag; export its events to HDF5, NumPy or text",
    rb"\x89MCAP|SQLite format 3": "a ROS 2 bag or a database; export its events to HDF5, NumPy or text",
    rb"Event Stream": "an Event Stream (.es) file; convert it to AEDAT4 with faery",
    rb"MATLAB 5": "a MATLAB file from before version 7.3; save it with -v7.3, or as text",
    rb"PAR1": "a Parquet file; export its events to HDF5, NumPy or text",
    rb"\x1f\x8b|BZh\d|\xfd7zXZ|7z\xbc\xaf|\x28\xb5\x2f\xfd|Rar!": "a compressed archive; unpack it first",
    rb"\xff\xfe|\xfe\xff": "UTF-16 text; save it as UTF-8",
    rb"\x89PNG|\xff\xd8\xff": "a still image, which has no events; give a recording or a video",
    rb"version https://git-lfs": "a Git LFS pointer; fetch the real file with `git lfs pull`",
}

_HEAD_BYTES = 8192


def open_file(
    path: str | Path, settings: FileSettings | None = None, *, chunk_bytes: int = CHUNK_BYTES
) -> Source:
    """Open a recording or an ordinary video, or raise a `SourceError` that says what is wrong with it.

    `chunk_bytes` is how much is decoded at a time. The events do not depend on it.
    """
    path = Path(path)
    head = _read_head(path)
    for signature, description in _REFUSED.items():
        if re.match(signature, head):
            raise SourceError(f"{path} is {description}")
    for signature, reader in _READERS.items():
        if re.match(signature, head):
            module, name = reader.split(".")
            recording = getattr(import_module(f".{module}", __name__), name)
            source: Source = recording(path, settings or FileSettings(), chunk_bytes)
            return source
    if re.match(_VIDEO, head, re.DOTALL):
        from ..simulator.video import open_video

        return open_video(path)
    raise SourceError(
        f"{path} is in an unknown format; evlive reads Prophesee RAW and DAT, AEDAT 2.0 and 4, HDF5, "
        ".npy, .npz, text and ordinary videos"
    )


def _read_head(path: Path) -> bytes:
    try:
        if path.exists() and not path.is_file():
            raise SourceError(f"{path} is {'a folder' if path.is_dir() else 'a pipe or device'}; name a file")
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
    except OSError as error:
        raise SourceError(f"cannot open {path}: {error.strerror}") from error
    if not head:
        raise SourceError(f"{path} is empty")
    return head
