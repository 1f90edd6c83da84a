"""The versions of evlive that the benchmarks run in turns: this one, and release 0.1.0.

The release is installed from this repository's history into build/, unless EVLIVE_BENCH_RELEASE names a
checkout of it that has its own `.venv`.
"""

import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

REPOSITORY = Path(__file__).parents[2]
RELEASE_COMMIT = "fdb81d9"


class Version(NamedTuple):
    """Each plays clips, and stands in for a camera, with the benchmark files of its own checkout."""

    checkout: Path
    python: Path

    @property
    def evlive(self):
        return (self.python.with_name("evlive"),)

    @property
    def endless(self):
        return self.python, self.checkout / "tests" / "bench" / "endless.py"

    @property
    def stand_in_path(self):
        return os.pathsep.join(map(str, (self.checkout / "tests" / "bench" / "stand_in", self.checkout)))


THIS = Version(REPOSITORY, Path(sys.executable))


def release():
    checkout = Path(
        os.environ.get("EVLIVE_BENCH_RELEASE", REPOSITORY / "build" / f"release-{RELEASE_COMMIT}")
    )
    version = Version(checkout, checkout / ".venv" / "bin" / "python")
    if not version.evlive[0].exists():
        for command in (
            ("git", "clone", "--quiet", "--no-checkout", REPOSITORY, checkout),
            ("git", "-C", checkout, "checkout", "--quiet", RELEASE_COMMIT),
            (sys.executable, "-m", "venv", checkout / ".venv"),
            (version.python, "-m", "pip", "install", "--quiet", checkout),
        ):
            subprocess.run(command, check=True)
    return version
