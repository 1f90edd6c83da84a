import sys
import venv
from pathlib import Path

import numpy as np
import pytest

from evlive.drivers import EVENT_DTYPE, Sensor, SourceError, SourceLostError, SourceSettings, open_source
from evlive.drivers.errors import SettingsError
from tests.drivers.cameras.rig import read_events, read_to_the_end, read_until

each_release = pytest.mark.parametrize("release", [3, 4, 5])


def open_prophesee(name="prophesee", **settings):
    return open_source(
        name, SourceSettings(**{"openeb_python": sys.executable, "lost_after_s": 20, **settings})
    )


@each_release
def test_every_event_arrives_as_the_sdk_gave_it(rig, release):
    rig.set(release=release)
    with open_prophesee() as source:
        packets = read_events(source, 1000)
    assert (source.name, source.format, source.live) == ("prophesee:P1", "prophesee", True)
    assert source.sensor == Sensor(640, 480, has_imu=False)
    events = np.concatenate([packet.events for packet in packets])
    k = events["t"] // 100
    assert packets[-1].events.dtype == EVENT_DTYPE
    assert (np.diff(k) > 0).all()
    assert k[-1] + 1 == len(k) + sum(packet.events_dropped for packet in packets)
    np.testing.assert_array_equal([events["x"], events["y"], events["p"]], [k % 640, k % 480, k % 2])


def test_release_3_starts_and_stops_in_the_vendors_order(rig):
    rig.set(release=3)
    open_prophesee().close()
    order = [call[0] for call in rig.calls() if call[0].startswith(("stream", "control"))]
    assert order == ["stream.start", "control.start", "control.reset", "control.stop", "stream.stop"]


def test_the_sdk_is_found_through_a_relative_path(rig, monkeypatch):
    monkeypatch.chdir(Path(__file__).parent)
    monkeypatch.setenv("PYTHONPATH", "stand_ins")
    with open_prophesee() as source:
        assert source.name == "prophesee:P1"


def test_a_serial_number_picks_the_camera(rig):
    rig.set(serials=["P1", "P2"])
    with open_prophesee("prophesee:P2") as source:
        assert source.name == "prophesee:P2"
    assert [call[1] for call in rig.calls("opened")] == ["P2"]


def test_another_camera_is_not_taken_for_an_absent_one(rig):
    with pytest.raises(SourceLostError, match=r"prophesee:P9: not connected.*udev.*MV_HAL_PLUGIN_PATH"):
        open_prophesee("prophesee:P9")


@each_release
def test_unplugging_is_a_loss(rig, release):
    rig.set(release=release)
    with open_prophesee(lost_after_s=1) as source:
        read_events(source, 1)
        rig.set(serials=[])
        with pytest.raises(SourceLostError, match="prophesee:P1 was lost"):
            read_to_the_end(source)


def test_a_still_scene_is_no_loss_and_the_clock_goes_on(rig):
    rig.set(mode="still")
    with open_prophesee(lost_after_s=1) as source:
        packets = read_until(source, lambda seen: (seen[-1].clock_us or 0) > 1_500_000)
    assert not any(len(packet.events) for packet in packets)


@pytest.mark.parametrize(
    ("release", "calls"),
    [
        (3, [["roi.set_ROI", [8, 4, 100, 50], True]]),
        (5, [["roi.set_window", [8, 4, 100, 50]], ["roi.enable", True]]),
    ],
)
def test_the_region_of_interest_and_rate_reach_the_sensor(rig, release, calls):
    rig.set(release=release, has_rate_controller=True)
    open_prophesee(roi=(8, 4, 100, 50), max_event_rate_hz=5_000_000).close()
    assert rig.calls("roi") == calls
    assert rig.calls("erc") == [["erc.set_cd_event_rate", 5_000_000], ["erc.enable", True]]


def test_a_region_beyond_the_sensor_is_refused_before_it_reaches_the_sdk(rig):
    with pytest.raises(SettingsError, match="640x480"):
        open_prophesee(roi=(600, 0, 100, 50))
    assert not rig.calls("roi")


def test_a_sensor_without_rate_control_says_so(rig, caplog):
    open_prophesee(max_event_rate_hz=5_000_000).close()
    assert "no control for max_event_rate_hz" in caplog.text


def test_biases_that_limit_each_other_may_come_in_any_order(rig):
    open_prophesee(biases={"bias_diff_on": 300, "bias_diff": 220}).close()
    assert rig.calls("biases") == [["biases.set", "bias_diff", 220], ["biases.set", "bias_diff_on", 300]]


@pytest.mark.parametrize(
    ("release", "biases", "message"),
    [
        (5, {"bias_dif": 1}, "no bias 'bias_dif', only bias_diff, "),
        (5, {"bias_fo": (1, 2)}, "takes one number"),
        (5, {"bias_fo": 5000}, "refuses bias_fo = 5000"),
        (3, {"bias_fo": 5000}, "refuses bias_fo = 5000"),
        (5, {"bias_diff_on": 330}, "refuses bias_diff_on = 330.*minimal value is 374"),
    ],
)
def test_a_wrong_bias_is_named(rig, release, biases, message):
    rig.set(release=release)
    with pytest.raises(SettingsError, match=message):
        open_prophesee(biases=biases)


def test_usb_transfers_are_left_as_the_vendor_sizes_them(rig):
    open_prophesee().close()
    assert rig.calls("environment")[0][1] == ["MV_PSEE_PLUGIN_DATA_TRANSFER_BUFFER_POOL_BYTE_SIZE"]


@pytest.mark.parametrize("name", [None, "prophesee:P1"])
def test_old_firmware_is_named_in_the_sdks_words(rig, name):
    rig.set(
        serials=[], complaint="[HAL][ERROR] The EVK camera with serial P1 is using an old firmware version."
    )
    with pytest.raises(SourceLostError, match="old firmware") as caught:
        open_prophesee(name)
    assert "cable" not in str(caught.value)


def test_the_sdks_warning_of_a_usb_2_port_is_shown_once(rig, caplog):
    rig.set(complaint="[HAL][WARNING] Your EVK camera P1 isn't connected in USB3.")
    with open_prophesee() as source:
        read_events(source, 1)
    assert caplog.messages == ["prophesee:P1: Your EVK camera P1 isn't connected in USB3."]


def test_a_python_without_numpy_is_blamed_for_it_only_if_it_has_the_sdk(rig, tmp_path, monkeypatch):
    venv.create(tmp_path / "bare", symlinks=True)
    with pytest.raises(SourceError, match=r"does not load.*numpy"):
        open_prophesee(openeb_python=tmp_path / "bare/bin/python")
    monkeypatch.delenv("PYTHONPATH")
    with pytest.raises(SourceError, match="metavision_hal is not installed"):
        open_prophesee(openeb_python=tmp_path / "bare/bin/python")


@pytest.mark.parametrize(
    ("release", "message"), [(None, "is not installed"), ("broken", r"libmetavision_hal\.so")]
)
def test_an_unusable_sdk_is_not_worth_waiting_for(rig, release, message):
    rig.set(release=release)
    with pytest.raises(SourceError, match=f"{message}.*openeb_python") as caught:
        open_prophesee()
    assert not isinstance(caught.value, SourceLostError)


def test_an_interpreter_that_does_not_exist_is_named(rig):
    with pytest.raises(SourceError, match="/no/such/python: cannot be run"):
        open_prophesee(openeb_python="/no/such/python")
