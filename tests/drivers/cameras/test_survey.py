import subprocess
import sys
from pathlib import Path

import pytest

from evlive.drivers import SourceLostError, SourceSettings, open_source
from evlive.drivers.cameras import survey, survey_cameras
from tests.drivers.cameras.rig import needs_dv


def run_cameras():
    command = [Path(sys.executable).with_name("evlive"), "cameras"]
    return subprocess.run(command, capture_output=True, text=True, check=True)


def test_the_command_prints_names_that_open_the_cameras(rig):
    needs_dv()
    rig.set(serials=["D1", "P1", "P2"])
    assert run_cameras().stdout.split() == ["davis:D1", "prophesee:P1", "prophesee:P2"]


def test_with_nothing_connected_the_command_says_what_to_check(rig):
    rig.set(serials=[])
    output = run_cameras()
    assert not output.stdout
    assert all(hint in output.stderr for hint in ("udev", "MV_HAL_PLUGIN_PATH", "evlive serve demo"))


def test_no_name_opens_the_first_connected_camera(rig):
    with open_source() as source:
        assert source.name == "prophesee:P1"


def test_no_name_and_no_camera_says_what_to_check_in_two_lines(rig):
    rig.set(serials=[], release=None)
    with pytest.raises(SourceLostError, match=r"metavision_hal .*\n.*udev.*evlive serve demo`\.$"):
        open_source()


def test_a_plugged_in_camera_that_cannot_be_opened_points_to_the_udev_rules(rig, tmp_path, monkeypatch):
    rig.set(serials=[])
    device = tmp_path / "usb" / "2-1"
    device.mkdir(parents=True)
    for name, value in {"idVendor": "04b4", "idProduct": "00f4", "busnum": "2", "devnum": "17"}.items():
        (device / name).write_text(value + "\n")
    monkeypatch.setattr(survey, "USB_DEVICES", device.parent)
    monkeypatch.setattr(survey, "USB_NODES", tmp_path)
    prophesee = survey_cameras(SourceSettings())[-1]
    assert f"plugged in, but {tmp_path}/002/017 cannot be opened" in prophesee.problem
    assert "udev" in prophesee.advice
