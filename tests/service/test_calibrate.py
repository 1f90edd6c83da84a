import json

import numpy as np
import pytest
import tomlkit

from evlive.drivers.packets import join_events
from evlive.drivers.settings import axes_matrix
from tests.models.motion.footage import FOCAL_PX, HEIGHT, WIDTH, shaken
from tests.service.harness import run_evlive, save_recording
from tests.shared_data import recording

AXES, OFFSET_US = "-y +z -x", 9000


@pytest.fixture(scope="module")
def shaking(tmp_path_factory):
    """A recording whose IMU is mounted askew and stamped early."""
    packets, path = shaken(60)[1], tmp_path_factory.mktemp("calibrate") / "shaking.npz"
    events = join_events([packet.events for packet in packets])
    imu = np.concatenate([packet.imu for packet in packets])
    columns = {name: events[name] for name in "txyp"}
    gyro = imu["gyro"] @ axes_matrix(AXES)
    np.savez(path, width=WIDTH, height=HEIGHT, imu_t=imu["t"] - OFFSET_US, gyro=gyro, **columns)
    return path


def calibrate(source, out, *options):
    run = run_evlive("calibrate", source, "--out", out, *options)
    assert run.returncode == 0, run.stderr
    return run.stdout, tomlkit.parse(out.read_text("utf-8-sig")).unwrap()


def assert_found(settings):
    assert settings["imu_axes"] == AXES
    assert settings["imu_offset_us"] == pytest.approx(OFFSET_US, abs=1000)
    assert settings["focal_px"] == pytest.approx(FOCAL_PX, rel=0.05)


def test_the_written_settings_turn_compensation_on(shaking, tmp_path):
    def share_stabilized(*options):
        lines = run_evlive(
            "process", shaking, "--set", "stabilization.source=imu", *options
        ).stdout.splitlines()
        return np.mean([json.loads(line)["stabilized"] for line in lines])

    _, settings = calibrate(shaking, tmp_path / "new.toml", "--rotate", 90, "--mirror")
    assert_found(settings)
    assert (settings["rotate"], settings["mirror"]) == (90, True)
    assert share_stabilized() < 0.8 < 0.97 < share_stabilized("--config", tmp_path / "new.toml")


def test_only_the_cameras_own_lines_change_in_an_existing_file(shaking, tmp_path):
    others = '# The hall\r\nport = 9000\r\n\r\n[cameras.hall]\r\nsource = "demo"\r\nfocal_px = 1.5\r\n\r\n'
    own = f'[cameras.door]\r\nsource = "{shaking}"\r\nimu_axes = "z x y"\r\nimu_offset_us = -20000\r\n'
    out = tmp_path / "evlive.toml"
    out.write_bytes((others + own).encode("utf-8-sig"))
    out.chmod(0o600)
    report, settings = calibrate("door", out)
    assert_found(settings["cameras"]["door"])
    assert others.encode() in out.read_bytes()
    assert out.stat().st_mode & 0o777 == 0o600
    assert "Replacing imu_offset_us = -20000" in report


def test_what_a_real_rolling_camera_cannot_tell_is_said_and_not_written(tmp_path):
    report, settings = calibrate(recording("davis240_roll.npz"), tmp_path / "roll.toml")
    assert settings == {"imu_axes": "+x +y +z"}
    assert "only assumed, for the camera's x and y" in report
    assert "Focal length: not determined" in report


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("port = 9000\n", "no IMU"),
        ("port = = 1\n", "not valid TOML"),
        ('[cameras.a]\nsource = "demo"\n', "no camera"),
    ],
)
def test_a_refusal_names_the_cause_and_leaves_the_file_alone(tmp_path, text, cause):
    out = tmp_path / "evlive.toml"
    out.write_text(text)
    run = run_evlive("calibrate", save_recording(tmp_path / "plain.npz"), "--out", out)
    assert run.returncode != 0
    assert cause in run.stderr
    assert "Traceback" not in run.stderr
    assert out.read_text() == text
