"""An iniVation camera for the real dv-processing SDK, by way of a stand-in for libusb."""

import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import pytest

from tests.drivers.cameras.rig import needs_dv
from tests.shared_data import SHARED_DATA

SERIAL = "00000499"
EVENT_PERIOD_US = 20
DVXPLORER = {"pid": 0x8419, "bcd": 0x0309, "patch": 4}
_SOURCE = SHARED_DATA.parent / "tools" / "fake_davis_usb.c"


class FakeUsb:
    """Processes started from now on see one DAVIS346. The head of the C file lists what `set` takes."""

    def __init__(self, folder, monkeypatch, **facts):
        needs_dv()
        if not (sys.platform == "linux" and _SOURCE.exists() and shutil.which("cc")):
            pytest.skip("needs Linux, a C compiler and ../shared/tools/fake_davis_usb.c")
        self._monkeypatch, self._gone, self._log = monkeypatch, folder / "gone", folder / "registers"
        monkeypatch.setenv("LD_PRELOAD", str(Path(_built().name) / "usb.so"))
        self.set(gone=self._gone, log=self._log, **facts)

    def set(self, **facts):
        for name, value in facts.items():
            self._monkeypatch.setenv(f"FAKE_{name.upper()}", str(value))

    def unplug(self):
        self._gone.touch()

    def plug_in(self):
        self._gone.unlink()

    def register(self, module, number):
        """The value that was last written to it."""
        writes = [
            line for line in self._log.read_text().splitlines() if line.startswith(f"set {module} {number} ")
        ]
        return int(writes[-1].split()[-1])


@cache
def _built():
    folder = tempfile.TemporaryDirectory()
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-O2", "-o", f"{folder.name}/usb.so", _SOURCE, "-lpthread"], check=True
    )
    return folder
