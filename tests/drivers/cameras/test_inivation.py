"""The real dv-processing SDK, on a simulated USB bus."""

import time
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import psutil
import pytest

from evlive.drivers import Sensor, SourceLostError, SourceSettings, open_source
from evlive.drivers.cameras.readers.inivation import Inivation
from evlive.drivers.errors import SettingsError
from tests.drivers.cameras.fake_usb import DVXPLORER, EVENT_PERIOD_US, SERIAL
from tests.drivers.cameras.rig import event_count, read_events, read_to_the_end, read_until

# Modules and registers, as in libcaer's davis.h.
FRAMES_RUN, USB_EARLY_PACKET_DELAY, REGION_LEFT, ON_BIAS = (2, 4), (9, 1), (1, 41), (5, 11)
USB_CYCLES_PER_US = 80.64


def open_camera(name="davis", **settings):
    return open_source(name, SourceSettings(**{"lost_after_s": 20} | settings))


def events_sent(packets):
    times_us = np.concatenate([packet.events["t"] for packet in packets])
    return (times_us[-1] - times_us[0]) // EVENT_PERIOD_US + 1


def events_dropped(packets):
    return sum(packet.events_dropped for packet in packets)


@pytest.mark.parametrize("name", [None, "davis", "inivation", f"davis:{SERIAL}"])
def test_a_davis_gives_every_event_and_none_behind_its_clock(usb, name):
    with open_camera(name) as source:
        packets = read_events(source, 5000)
    assert (source.name, source.format) == (f"davis:{SERIAL}", "davis")
    assert source.sensor == Sensor(346, 260, has_imu=True)
    assert event_count(packets) == events_sent(packets)
    clock_us = 0
    for packet in packets:
        assert (packet.events["t"] >= clock_us).all()
        clock_us = packet.clock_us or clock_us
    assert clock_us


def test_the_imu_is_in_si_units_and_the_camera_frame_at_its_widest_range(usb):
    with open_camera() as source:
        sample = np.concatenate([packet.imu for packet in read_events(source, 5000)])[-1]
    # The bus sends 655, 1310 and 1965 steps, of which 32,768 are the range of 2,000 degrees a second.
    np.testing.assert_allclose(sample["gyro"], np.radians([-40, 80, -120]), rtol=0.01)
    np.testing.assert_allclose(sample["accel"], [0, -9.81, 0], atol=0.01)


@pytest.mark.parametrize(("offset_us", "shift_us"), [(None, -2600), (0, 0), (-2300, -2300)])
def test_the_gyros_delay_is_taken_out_unless_an_offset_is_given(usb, offset_us, shift_us):
    with open_camera(imu_offset_us=offset_us) as source:
        packets = read_events(source, 5000)
    # The clock is the device's own time of the latest sample before.
    latest_us, shifts_us = None, set()
    for packet in packets:
        shifts_us |= {latest_us - packet.clock_us} if packet.clock_us else set()
        latest_us = packet.imu["t"][-1] if len(packet.imu) else latest_us
    assert shifts_us == {shift_us}


def test_frames_are_off_and_the_settings_reach_the_camera(usb):
    with open_camera(roi=(7, 2, 30, 40), biases={"On": (5, 201)}, batch_us=4000):
        assert (usb.register(*FRAMES_RUN), usb.register(*REGION_LEFT)) == (0, 7)
        assert usb.register(*ON_BIAS) >> 4 & 255 == 201
        assert usb.register(*USB_EARLY_PACKET_DELAY) / USB_CYCLES_PER_US == pytest.approx(1000, rel=0.01)


def test_logic_without_a_region_filter_is_cropped_on_the_host(usb):
    usb.set(roi=0)
    with open_camera(roi=(100, 0, 100, 260)) as source:
        x = np.concatenate([packet.events["x"] for packet in read_events(source, 3000)])
    assert (x.min(), x.max()) == (100, 199)


@pytest.mark.parametrize(
    ("biases", "message"), [({"Onn": (1, 1)}, "no bias 'Onn'"), ({"On": (8, 0)}, "coarse")]
)
def test_a_wrong_bias_is_named(usb, biases, message):
    with pytest.raises(SettingsError, match=message):
        open_camera(biases=biases)


def test_a_still_scene_is_no_loss_and_unplugging_is(usb):
    usb.set(gap_us=0)
    with open_camera(lost_after_s=1) as source:
        read_until(source, lambda seen: sum(len(packet.imu) for packet in seen) > 1500)
        usb.unplug()
        with pytest.raises(SourceLostError, match=f"davis:{SERIAL} was lost: it was disconnected$"):
            read_to_the_end(source)
    with pytest.raises(SourceLostError, match=r"not connected; check the cable"):
        open_camera(source.name)


@pytest.mark.parametrize("name", [None, f"davis:{SERIAL}"])
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"noperm": 1}, "no permission to open /dev/bus/usb/002/007; install evlive's udev rules"),
        ({"busy": 1}, "in use by another program"),
        ({"bcd": 0x0201}, "firmware version incorrect. You have version 1"),
        ({"logic": 10}, "logic version incorrect. You have version 10"),
    ],
)
def test_a_failure_to_open_is_a_line_or_two_with_the_true_cause(usb, name, fault, cause):
    usb.set(**fault)
    with pytest.raises(SourceLostError, match=cause) as caught:
        open_camera(name)
    message = str(caught.value)
    assert len(message.splitlines()) <= 2
    assert len(message) < 450
    assert not any(word in message for word in ("cable", "not connected", ".hpp"))


def test_a_dvxplorer_is_opened_but_is_no_davis(usb, caplog):
    usb.set(**DVXPLORER)
    with open_camera(None, roi=(8, 8, 64, 64), biases={"On": (5, 255)}) as source:
        assert (source.name, source.sensor.has_imu) == (f"inivation:{SERIAL}", True)
    assert "no control for biases" in caplog.text
    with pytest.raises(SourceLostError, match=f"davis: not connected; found inivation:{SERIAL}$"):
        open_camera("davis")


def test_a_davis_is_preferred_and_one_in_use_is_passed_over():
    """The bus holds only one camera, so here the SDK is a mock."""
    models = {"1": "DVXPLORER", "2": "DAVIS", "3": "DAVIS"}
    sdk = Mock()
    sdk.discover.return_value = [
        SimpleNamespace(serialNumber=serial, cameraModel=SimpleNamespace(name=model))
        for serial, model in models.items()
    ]
    camera = Mock(getEventResolution=lambda: (346, 260), isImuStreamAvailable=lambda: False)
    sdk.open.side_effect = [RuntimeError("Error code: LIBUSB_ERROR_BUSY."), camera]
    assert Inivation(sdk, "", 1000).name == "davis:3"


def test_a_reader_that_pauses_for_seconds_loses_nothing(usb):
    with open_camera() as source:
        packets = read_events(source, 1)
        time.sleep(3)  # the pipe holds a second of it
        packets += read_events(source, 3.2e6 / EVENT_PERIOD_US)
    assert (event_count(packets), events_dropped(packets)) == (events_sent(packets), 0)


def test_what_overflows_the_sdks_queue_is_counted(usb):
    others = set(psutil.Process().children())
    with open_camera(batch_us=200) as source:
        packets = read_events(source, 5000)
        [child] = set(psutil.Process().children()) - others
        child.suspend()
        time.sleep(1)
        child.resume()
        packets += read_events(source, 1.1e6 / EVENT_PERIOD_US)
    assert events_dropped(packets) == pytest.approx(events_sent(packets) - event_count(packets), rel=0.02)
