"""Tells a file's format by its first bytes."""

import re
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np

from ..errors import SourceError

HEAD_BYTES = 8192
TEXT = rb"[^\0-\x08\x0e-\x19\x1b-\x1f]+\Z"
VIDEO = "video"
ROS_FOLDER_MARK = "metadata.yaml"

_BAG, _NPZ = "ros.BagSource", "numpy_files.NpzSource"

# How a file starts, and its reader. The first match wins. A reader is imported when it is needed.
_READERS = {
    rb"#!AER-DAT4\.0\r\n": "aedat4.Aedat4Source",
    rb"#!AER-DAT3\.1": "aedat3.Aedat3Source",
    rb"#!AER-DAT2\.0": "aedat2.Aedat2Source",
    rb"#ROSBAG|\x89MCAP|SQLite format 3": _BAG,
    rb"(%[^\n]*\n)+([\d.]+[ ,;\t]+){3}": "text.TextSource",  # an export that kept its source's header
    rb"% Data file containing": "dat.DatSource",  # its header may repeat a RAW file's
    rb"(% [^\n]*\n)*% (evt \d|format (EVT|HISTO|DIFF|AER)|system_ID |plugin_name )": "raw.RawSource",
    rb"(% [^\n]*\n)+[\0-\x7f]\x08": "dat.DatSource",
    rb"\x89HDF\r\n\x1a\n|MATLAB 7\.3": "hdf5.Hdf5Source",
    rb"MATLAB 5": "matlab.MatlabSource",
    rb"PK\x03\x04": _NPZ,
    rb"\x93NUMPY": "numpy_files.NpySource",
    rb"\x1f\x8b\x08|BZh\d|\xfd7zXZ": "text.CompressedTextSource",
    TEXT: "text.TextSource",
    rb"(?s).{4}(ftyp|moov|mdat|wide)|RIFF.{4}AVI |\x1aE\xdf\xa3": VIDEO,
    rb"(?s)GIF8|OggS|FLV\x01|\0\0\x01\xba|(G.{187}){4}": VIDEO,
}

_REFUSED = {
    rb"#!AER-DAT(1|3\.0)": "an AEDAT 1.0 or 3.0 file; convert it to AEDAT4 with iniVation's DV",
    rb"Event Stream": "an Event Stream (.es) file; convert it to AEDAT4 with faery",
    rb"PAR1": "a Parquet file; export its events to HDF5, NumPy or text",
    rb"7z\xbc\xaf|\x28\xb5\x2f\xfd|Rar!": "a compressed archive; unpack it first",
    rb"\xff\xfe|\xfe\xff": "UTF-16 text; save it as UTF-8",
    rb"\x89PNG|\xff\xd8\xff": "a still image, which has no events; give a recording or a video",
    rb"version https://git-lfs": "a Git LFS pointer; fetch the real file with `git lfs pull`",
}


def find_reader(path: Path) -> str:
    """`module.Class` for a file or a bag's folder, or `VIDEO`. Raises a `SourceError` if there is none."""
    if is_bag_folder(path):
        return _BAG
    head = _read_head(path)
    for signature, description in _REFUSED.items():
        if re.match(signature, head):
            raise SourceError(f"{path} is {description}")
    for signature, reader in _READERS.items():
        if re.match(signature, head):
            return "text.ZippedTextSource" if reader == _NPZ and _lacks_arrays(path) else reader
    if _is_nmnist(head, path):
        return "nmnist.NmnistSource"
    raise SourceError(
        f"{path} is in an unknown format; evlive reads Prophesee RAW and DAT, AEDAT 2.0, 3.1 and 4, "
        "ROS bags, HDF5, NumPy, MATLAB, N-MNIST, text and ordinary videos"
    )


def is_bag_folder(path: Path) -> bool:
    """Whether this folder holds the metadata of a ROS 2 bag."""
    try:
        return b"rosbag2_bagfile_information" in _read_head(path / ROS_FOLDER_MARK)
    except SourceError:
        return False


def _read_head(path: Path) -> bytes:
    try:
        if path.exists() and not path.is_file():
            raise SourceError(f"{path} is {'a folder' if path.is_dir() else 'a pipe or device'}; name a file")
        with path.open("rb") as file:
            head = file.read(HEAD_BYTES)
    except OSError as error:
        raise SourceError(f"cannot open {path}: {error.strerror}") from error
    if not head:
        raise SourceError(f"{path} is empty")
    return head


def _lacks_arrays(path: Path) -> bool:
    with suppress(OSError, zipfile.BadZipFile, RuntimeError, ValueError), zipfile.ZipFile(path) as archive:
        return not any(name.endswith(".npy") for name in archive.namelist())
    return False  # the reader of arrays says what is damaged


def _is_nmnist(head: bytes, path: Path) -> bool:
    """The format has no header. Its mark is a time that creeps up in the last three of every five bytes."""
    records = np.frombuffer(head, np.uint8, len(head) // 5 * 5).reshape(-1, 5).astype(np.int64)
    steps_us = np.diff((records[:, 2] & 0x7F) << 16 | records[:, 3] << 8 | records[:, 4])
    if len(steps_us) < (1 if path.suffix == ".bin" else 100) or not records[:, :2].any():
        return False
    return bool(((steps_us >= 0) & (steps_us < 1 << 16)).mean() > 0.95 and (steps_us > 0).mean() > 0.05)
