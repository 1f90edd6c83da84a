import subprocess
import sys
from pathlib import Path

import pytest

from evlive.drivers import SourceLostError, SourceSettings, open_source
from evlive.drivers.cameras import survey, survey_cameras
from tests.drivers.cameras.fake_usb import DVXPLORER, SERIAL


def run_cameras():
    command = [Path(sys.executable).with_name("evlive"), "cameras"]
    return subprocess.run(command, capture_output=True, text=True, check=True)


@pytest.mark.parametrize(("model", "scheme"), [({}, "davis"), (DVXPLORER, "inivation")])
def test_the_command_prints_names_that_open_the_cameras(rig, usb, model, scheme):
    rig.set(serials=["P1", "P2"])
    usb.set(**model)
    assert run_cameras().stdout.split() == [f"{scheme}:{SERIAL}", "prophesee:P1", "prophesee:P2"]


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


@pytest.mark.parametrize("usb_id", ["04b4:00f4", "31f7:0002", "1409:8e00"])
def test_a_plugged_in_camera_that_cannot_be_opened_points_to_the_udev_rules(
    rig, tmp_path, monkeypatch, usb_id
):
    rig.set(serials=[])
    device = tmp_path / "usb" / "2-1"
    device.mkdir(parents=True)
    for name, value in {
        "idVendor": usb_id[:4],
        "idProduct": usb_id[5:],
        "busnum": "2",
        "devnum": "17",
    }.items():
        (device / name).write_text(value + "\n")
    monkeypatch.setattr(survey, "USB_DEVICES", device.parent)
    monkeypatch.setattr(survey, "USB_NODES", tmp_path)
    cause = f"no permission to open {tmp_path}/002/017; install evlive's udev rules"
    assert cause in survey_cameras(SourceSettings())[-1].problem
    with pytest.raises(SourceLostError, match=cause):
        open_source("prophesee:P1")
