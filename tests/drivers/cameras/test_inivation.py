import numpy as np
import pytest

from evlive.drivers import Sensor, SourceLostError, SourceSettings, make_events, open_source
from evlive.drivers.errors import SettingsError
from tests.drivers.cameras.rig import free_port, needs_dv, read_events, read_to_the_end, read_until

PATIENT = SourceSettings(lost_after_s=20)


@pytest.fixture
def davis(rig):
    needs_dv()
    rig.set(serials=["D1"])
    return rig


def test_a_davis_gives_events_and_an_imu_in_si_units_and_the_camera_frame(davis):
    with open_source("davis", PATIENT) as source:
        packets = read_events(source, 1000)
    assert (source.name, source.sensor) == ("davis:D1", Sensor(346, 260, has_imu=True))
    events = np.concatenate([packet.events for packet in packets])
    k = (events["t"] - 1_700_000_000_000_000) // 100
    np.testing.assert_array_equal([events["x"], events["y"], events["p"]], [k % 346, k % 260, k % 2])
    sample = np.concatenate([packet.imu for packet in packets])[-1]
    np.testing.assert_allclose(sample["gyro"], np.radians([-10, 20, -30]), rtol=1e-6)
    np.testing.assert_allclose(sample["accel"], [0, -9.81, 0], atol=0.01)


def test_no_event_comes_before_a_time_that_the_clock_has_passed(davis):
    with open_source("davis", PATIENT) as source:
        packets = read_until(source, lambda seen: sum(bool(each.clock_us) for each in seen) > 100)
    clock_us = 0
    for packet in packets:
        assert (packet.events["t"] >= clock_us).all()
        clock_us = packet.clock_us or clock_us


def test_frames_are_off_and_the_settings_reach_the_camera(davis):
    open_source("davis", SourceSettings(roi=(1, 2, 30, 40), biases={"On": (5, 255)})).close()
    assert davis.calls("set") == [
        ["setFramesRunning", "False"],
        ["setTimeInterval", "0:00:00.001000"],
        ["setUSBEarlyPacketDelay", "0:00:00.001000"],
        ["setCropAreaEvents", "(1, 2, 30, 40)"],
        ["setDavis346BiasCoarseFine", "Davis346BiasCF.On", "5", "255"],
    ]


@pytest.mark.parametrize(
    ("biases", "message"), [({"Onn": (1, 1)}, "no bias 'Onn'"), ({"On": (8, 0)}, "coarse")]
)
def test_a_wrong_bias_is_named(davis, biases, message):
    with pytest.raises(SettingsError, match=message):
        open_source("davis", SourceSettings(biases=biases))


def test_a_camera_in_use_is_passed_over(davis):
    davis.set(serials=["D1", "D2"], busy=["D1"])
    with open_source("davis") as source:
        assert source.name == "davis:D2"


@pytest.mark.parametrize("fault", [{"serials": []}, {"mode": "silent"}])
def test_a_davis_that_is_unplugged_or_falls_silent_is_lost(davis, fault):
    with open_source("davis", SourceSettings(lost_after_s=1)) as source:
        read_events(source, 1)
        davis.set(**fault)
        with pytest.raises(SourceLostError, match="davis:D1 was lost"):
            read_to_the_end(source)


def test_the_real_sdk_reports_an_absent_camera():
    needs_dv()
    with pytest.raises(SourceLostError, match=r"davis:no-such-serial: not connected.*udev"):
        open_source("davis:no-such-serial")


def test_a_network_stream_gives_events_and_imu_from_two_ports(start_dv_server):
    events_server, imu_server = start_dv_server(), start_dv_server("imu")
    rng = np.random.default_rng(0)
    sent = make_events(10**15 + np.arange(3000), *(rng.integers(0, limit, 3000) for limit in (346, 260, 2)))
    name = f"dv://localhost:{events_server.port}?imu={imu_server.port}"
    with open_source(name, PATIENT) as source:
        assert (source.name, source.sensor) == (name, Sensor(346, 260, has_imu=True))
        for part in np.split(sent, 10):
            events_server.send(part.tolist())
        received = read_events(source, len(sent))
        imu_server.send([(10**15, (90, 0, 0), (0, 0, 1))])
        (sample,) = read_until(source, lambda seen: len(seen[-1].imu))[-1].imu
    np.testing.assert_array_equal(np.concatenate([packet.events for packet in received]), sent)
    assert sample["t"] == 10**15
    np.testing.assert_allclose(
        [*sample["gyro"], *sample["accel"]], [-np.pi / 2, 0, 0, 0, 0, -9.81], atol=0.01
    )


def test_a_quiet_server_is_a_still_scene_and_one_that_stops_is_a_loss(start_dv_server):
    server = start_dv_server()
    with open_source(f"dv://127.0.0.1:{server.port}", SourceSettings(lost_after_s=1)) as source:
        server.send([(5, 1, 1, 1)])
        read_events(source, 1)
        read_until(source, lambda seen: len(seen) > 250)  # over a second of heartbeats
        server.close()
        with pytest.raises(SourceLostError, match="disconnected"):
            read_to_the_end(source)


def test_a_closed_port_is_waited_for():
    needs_dv()
    with pytest.raises(SourceLostError, match="no DV server answers"):
        open_source(f"dv://127.0.0.1:{free_port()}")


def test_swapped_ports_are_refused(start_dv_server):
    server = start_dv_server("imu")
    with pytest.raises(SettingsError, match="sends no events"):
        open_source(f"dv://127.0.0.1:{server.port}")


@pytest.mark.parametrize("name", ["dv://127.0.0.1", "dv://127.0.0.1:1?gyro=2"])
def test_a_malformed_address_shows_the_form(name):
    needs_dv()
    with pytest.raises(SettingsError, match="dv://HOST:PORT"):
        open_source(name)
