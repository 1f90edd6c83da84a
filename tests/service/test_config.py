import os
from pathlib import Path

import pytest

from evlive.drivers import SettingsError
from evlive.service.config import load_config

SAMPLE = """
port = 9000
rate_hz = 60

[surface]
method = "fft"
radius = 0.2

[cameras.Door]
source = "davis:123"
rate_hz = 240
surface.radius = 0.3
action.enabled = false

[cameras.yard]
source = "clips/yard.npz"
calibration = "lens.xml"
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("EVLIVE_")]:
        monkeypatch.delenv(name)

    def load(text, sources=(), encoding="utf-8", **flags):
        (tmp_path / "evlive.toml").write_bytes(text.encode(encoding))
        return load_config(tmp_path / "evlive.toml", sources, flags)

    return load


def test_the_defaults_are_the_first_camera_at_30_hz_on_loopback(load):
    server, cameras = load("")
    assert (server.host, server.port) == ("127.0.0.1", 8346)
    assert [(name, camera.source, camera.rate_hz) for name, camera in cameras.items()] == [("cam0", None, 30)]


def test_a_cameras_table_lies_over_the_top_level(load):
    door, yard = load(SAMPLE).cameras.values()
    assert (door.rate_hz, door.surface.method, door.surface.radius, door.action.enabled) == (
        240,
        "fft",
        0.3,
        False,
    )
    assert (yard.rate_hz, yard.surface.radius, yard.action.enabled) == (60, 0.2, True)


def test_paths_are_relative_to_the_file(load, tmp_path):
    yard = load(SAMPLE).cameras["yard"]
    assert (Path(yard.source), yard.calibration) == (tmp_path / "clips/yard.npz", tmp_path / "lens.xml")


def test_the_environment_overrides_the_file_and_flags_override_both(load, monkeypatch):
    variables = {
        "PORT": "1",
        "RATE_HZ": "120",
        "CAMERAS__DOOR__ROTATE": "90",
        "ROI": "[0, 0, 8, 8]",
        "TOKEN": "",
    }
    for name, value in variables.items():
        monkeypatch.setenv(f"EVLIVE_{name}", value)
    server, cameras = load(SAMPLE, port=2)
    door = cameras["Door"]
    assert (server.port, server.token, door.rate_hz, door.rotate, door.roi) == (
        2,
        None,
        120,
        90,
        (0, 0, 8, 8),
    )
    assert load(SAMPLE, rate_hz=15).cameras["Door"].rate_hz == 15


def test_sources_on_the_command_line_select_or_replace_the_files_cameras(load):
    cameras = load(SAMPLE, ["davis:123", "demo", "yard"]).cameras
    assert [(name, camera.rate_hz) for name, camera in cameras.items()] == [
        ("Door", 240),
        ("cam0", 60),
        ("yard", 60),
    ]


def test_a_setting_for_cam0_reaches_the_first_source_on_the_command_line(load):
    cameras = load("cameras.cam1.mirror = true", ["demo", "demo"], cameras={"cam0": {"rotate": 90}}).cameras
    assert [(name, each.rotate, each.mirror) for name, each in cameras.items()] == [
        ("cam0", 90, False),
        ("cam1", 0, True),
    ]
    with pytest.raises(SettingsError, match="'door'"):
        load("", ["demo"], cameras={"door": {"rotate": 90}})


@pytest.mark.parametrize(("name", "meant"), [("RATE", "RATE_HZ"), ("SURFACE_METHOD", "SURFACE__METHOD")])
def test_a_mistyped_variable_is_refused_with_the_nearest(load, monkeypatch, name, meant):
    monkeypatch.setenv(f"EVLIVE_{name}", "1")
    with pytest.raises(SettingsError, match=f"nearest is EVLIVE_{meant}$"):
        load("")


def test_the_variables_that_kubernetes_makes_for_a_service_are_passed_over(load, monkeypatch):
    for name, value in {"PORT": "tcp://10.0.0.1:80", "SERVICE_PORT": "80", "PORT_80_TCP_PORT": "80"}.items():
        monkeypatch.setenv(f"EVLIVE_{name}", value)
    assert load("").server.port == 8346


def test_a_file_saved_on_windows_reads_the_same(load):
    assert load(SAMPLE.replace("\n", "\r\n"), encoding="utf-8-sig") == load(SAMPLE)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rate = 30", "unknown setting 'rate'; the nearest is 'rate_hz'"),
        ("method = 'fft'", "nearest is 'surface.method'"),
        ("[camera.door]", "nearest is 'cameras'"),
        ("[cameras.door]\nsorce = 'demo'", "camera 'door': unknown setting 'sorce'; the nearest is 'source'"),
        ("[cameras.door]\nport = 1", "port is for the whole daemon"),
        ("[[cameras]]\nsource = 'demo'", r"\[cameras.door\]"),
        ("[cameras.door]\nrate_hz = 0", "camera 'door': rate_hz: "),
        ("rate_hz = nan", "rate_hz"),
        ("rate_hz = ", "not valid TOML.*line 1"),
        ("[cameras.a]\n[cameras.b]", "needs a source"),
        ("source = 'davis:1'\n[cameras.a]\n[cameras.b]", "both use davis:1"),
        ('[cameras."a\\nb"]', "printable"),
        ("allow_origins = ['*']", "not one web origin"),
        ("allow_origins = 'localhost:3000'", "not one web origin"),
        ("mqtt.url = 'mqtt://me:12/34@broker'", "%2F"),
        ("tls_key = 'key.pem'", "both"),
        ("#" * 2_000_000, "limit"),
    ],
    ids=lambda value: value[:24],
)
def test_a_wrong_file_is_refused_by_name(load, text, message):
    with pytest.raises(SettingsError, match=message):
        load(text)


@pytest.mark.parametrize(
    "text", ["token = 'open sesame'", "mqtt.url = 'mqtt://me:sesame'", "mqtt = 'mqtt://me:sesame@h'"]
)
def test_a_refusal_does_not_quote_a_secret(load, text):
    with pytest.raises(SettingsError) as refusal:
        load(text)
    assert "sesame" not in str(refusal.value)


def test_a_cameras_file_is_recognised_however_its_path_is_spelt(load, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for spelling in ("./clips/yard.npz", "clips/../clips/yard.npz", str(tmp_path / "clips/yard.npz")):
        assert list(load(SAMPLE, [spelling]).cameras) == ["yard"]


def test_a_cap_without_a_recording_is_refused_as_a_flag_and_named_in_a_file(load, caplog):
    with pytest.raises(SettingsError, match="record_seconds does nothing"):
        load("", ["demo"], record_seconds=1)
    load("record_seconds = 1", ["demo"])
    assert "record_seconds does nothing" in caplog.text


@pytest.mark.parametrize(("source", "key", "value"), [("davis", "loop", True), ("demo", "imu_baud", 9600)])
def test_a_setting_that_the_source_has_no_use_for_is_named(load, caplog, source, key, value):
    load("", [source], **{key: value})
    assert f"{key} does nothing" in caplog.text


@pytest.mark.parametrize(
    "flags", [{"record": "a.aedat4"}, {"port": 1}, {"cameras": {"cam0": {"loop": True}}}]
)
def test_a_flag_that_the_command_does_not_heed_is_refused(flags):
    with pytest.raises(SettingsError, match="does nothing in this command"):
        load_config(None, ["demo"], flags, used=["rate_hz"])


def test_a_users_model_is_found_beside_the_file_and_its_keys_are_checked(load, tmp_path):
    assert load("custom.cars.model = 'a.onnx'").cameras["cam0"].custom["cars"].model == tmp_path / "a.onnx"
    with pytest.raises(SettingsError, match=r"nearest is 'custom\.cars\.output'"):
        load("[custom.cars]\nmodel = 'a.onnx'\noutputs = 'boxes'")
