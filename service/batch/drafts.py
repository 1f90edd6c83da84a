"""A run's hidden folder of unfinished outputs.

It lies among the outputs, so workers on any machine reach it. They note their progress there, and stop when
it is gone.
"""

import fcntl
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from evlive.drivers.errors import SettingsError

_PREFIX, _LOCK, _PROGRESS = ".evlive-drafts-", "lock", ".progress"


@dataclass(frozen=True)
class Drafts:
    """Jobs are known by their numbers."""

    folder: Path

    def check_reachable(self) -> None:
        """Raises `SettingsError` on a worker that lacks the storage."""
        if not self.folder.is_dir():
            raise SettingsError(f"a worker cannot see {self.folder.parent}; all need it under that path")

    def new_path(self) -> Path:
        """Each attempt has its own: a worker that was given up for dead may still be writing."""
        return self.folder / f"{uuid.uuid4().hex}.part"

    def note_progress(self, job: int, share: float) -> None:
        """Say what share of a job is done, from 0 to 1. Raises `OSError` once the run is over."""
        (self.folder / f"{job}{_PROGRESS}").write_text(f"{share:.4f}")

    def forget(self, job: int) -> None:
        """Remove the progress of a job that has ended."""
        (self.folder / f"{job}{_PROGRESS}").unlink(missing_ok=True)

    def progress(self) -> dict[int, float]:
        """The share that is done, of the jobs that have said."""
        shares = {}
        for path in self.folder.glob(f"*{_PROGRESS}"):
            with suppress(OSError, ValueError):  # it is being written
                shares[int(path.stem)] = float(path.read_text())
        return shares


@contextmanager
def open_drafts(parent: Path) -> Iterator[Drafts]:
    """Also clears away the drafts of runs that were killed, which hold their locks no more."""
    for stale in parent.glob(f"{_PREFIX}*"):
        with suppress(OSError), (stale / _LOCK).open("r+") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(stale)
    folder = parent / f"{_PREFIX}{uuid.uuid4().hex}"
    try:
        folder.mkdir()
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(parent)) from None
    try:
        with (folder / "unlocked").open("w") as lock:
            with suppress(OSError):  # some clusters' file systems have no locks
                fcntl.flock(lock, fcntl.LOCK_EX)
                Path(lock.name).rename(folder / _LOCK)
            yield Drafts(folder)
    finally:
        with suppress(OSError):  # first, so that no worker adds to it
            folder = folder.rename(f"{folder}-over")
        shutil.rmtree(folder, ignore_errors=True)
