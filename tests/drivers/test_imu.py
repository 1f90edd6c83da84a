import os
import threading
import time
from contextlib import contextmanager

import numpy as np
import pytest

from evlive.drivers import (
    EvliveError,
    Packet,
    Sensor,
    Source,
    SourceLostError,
    SourceSettings,
    make_events,
    open_source,
)
from evlive.drivers.clock_offset import ClockOffset
from evlive.drivers.opening import attach_gyro
from tests.drivers.cameras.rig import read_to_the_end, read_until

START_US = 5_000_000
TIMES_US = START_US + np.arange(100) * 2000
GYRO = np.c_[np.linspace(-1, 1, 100), np.full(100, 0.5), np.full(100, -0.25)]


@pytest.fixture
def read_imu(tmp_path):
    """The samples that a recording delivers, given this text as its `--imu`."""

    def read(text, start_us=START_US, length_us=200_000, **settings):
        t_us, zeros = start_us + np.arange(2000) * (length_us // 2000), np.zeros(2000, int)
        np.savez(tmp_path / "clip.npz", t=t_us, x=zeros, y=zeros, p=zeros, width=8, height=8)
        (tmp_path / "imu.txt").write_bytes(text.encode())
        with open_source(
            tmp_path / "clip.npz", SourceSettings(imu=tmp_path / "imu.txt", **settings)
        ) as source:
            assert source.sensor.has_imu
            return np.concatenate([packet.imu for packet in source])

    return read


def table(line, header="", us_per_unit=1, gyro_scale=1.0, shift_us=0):
    rows = zip((TIMES_US + shift_us) / us_per_unit, *(GYRO * gyro_scale).T, strict=True)
    return header + "".join(line.format(*row) for row in rows)


PLAIN = "{:.0f} {} {} {}\n"
EUROC = "#timestamp [ns],w_RS_S_x [rad s^-1],w_RS_S_y [rad s^-1],w_RS_S_z [rad s^-1],a_x,a_y,a_z\n"
ROSTOPIC = f"%time,field.header.stamp,frame,{','.join(f'field.angular_velocity.{axis}' for axis in 'xyz')}\n"
PHYPHOX = '"Time (s)","Gyroscope x (rad/s)","Gyroscope y (rad/s)","Gyroscope z (rad/s)","Absolute (rad/s)"\n'


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        (table(PLAIN), {}),
        (table(PLAIN) + "5200000 0.1", {}),
        (table("{:.6f}, {}, {}, {}\r\n", "\ufeff", us_per_unit=1e6), {}),
        (table("{};{};{};{}\n", "time;gx;gy;gz\n", us_per_unit=1e3).replace(".", ","), {}),
        (table("{:.0f},{},{},{},0,9.8,0\n", EUROC, us_per_unit=1e-3), {}),
        (table("{3}\t{2}\t{1}\t{0}\n", "gyro_z (deg/s)\tgyro_y\tgyro_x\tTime\n", gyro_scale=180 / np.pi), {}),
        (table("{},{},{},{},90\n", "t,gx,gy,gz,heading (deg)\n"), {}),
        (table(PLAIN, "t gx_deg gy_deg gz_deg\n", gyro_scale=180 / np.pi), {}),
        (table(PLAIN, gyro_scale=180 / np.pi), {"imu_gyro_unit": "deg/s"}),
        (table("{} 0 9.8 0 {} {} {}\n", us_per_unit=1e6), {"imu_columns": "t ax ay az gx gy gz"}),
        (table(PLAIN, shift_us=3 * 10**9), {}),
        (table(PLAIN, shift_us=-START_US), {}),
        (table(PLAIN, shift_us=700), {"imu_offset_us": -700}),
        (table(PLAIN, shift_us=3 * 10**9), {"imu_offset_us": -3 * 10**9}),
        (table("{},{},{},{},imu link\n", "t,gx,gy,gz,frame_id\n"), {}),
        (table("{},{},{},{},imu\n# a mark\n").replace("-", "\N{MINUS SIGN}"), {}),
        (table("imu,{},{},{},{}\r"), {}),
        (table("{},{},{},{}\n,,,\n\n", "t,gx,gy,gz\n,,,\n"), {}),
        (table("{}, {} {} {}\n", "MPU6050 rate 100 range 2000 dlpf 3 address 68\n"), {}),
        (table("{},{},{},{}\n", "t,gx,gy,gz\nus,deg/s,deg/s,deg/s\n", gyro_scale=180 / np.pi), {}),
        (table(PLAIN, "# the gyro is in degrees per second\n", gyro_scale=180 / np.pi), {}),
        (table("{0},{3},{2},{1}\n", "time,z,y,x\n"), {}),
        (table("9,{},imu,{},{},{}\n", ROSTOPIC, us_per_unit=1e-3), {}),
        (table("{},{},{},{},1\n", PHYPHOX, us_per_unit=1e6), {}),
    ],
    ids=range(24),
)
def test_a_log_as_people_save_it_gives_the_same_samples(read_imu, text, settings):
    samples = read_imu(text, **settings)
    np.testing.assert_array_equal(samples["t"], TIMES_US)
    np.testing.assert_allclose(samples["gyro"], GYRO, atol=1e-6)


@pytest.mark.parametrize(
    ("units", "per_rad_s"),
    [
        (
            "(d/s)| [deg/s]|_dps| (°/s)|[º/s]| (Degrees per second)|_deg_s| [deg s^-1]|Deg| (DPS)|(deg/sec)",
            180 / np.pi,
        ),
        ("(rad/s)| [rad s^-1]|_radps| (1/s)|_raw|", 1),
        (" [mdps]|(mdeg/s)", 180_000 / np.pi),
        (" (rpm)", 30 / np.pi),
    ],
)
def test_any_spelling_of_a_gyros_unit_is_understood(read_imu, units, per_rad_s):
    for unit in units.split("|"):
        text = table("{},{},{},{}\n", f"t,gyroX{unit},gyroY{unit},gyroZ{unit}\n", gyro_scale=per_rad_s)
        np.testing.assert_allclose(read_imu(text)["gyro"], GYRO, atol=1e-6, err_msg=unit)


def test_a_log_in_unix_time_may_start_long_after_the_recording(read_imu):
    start_us = 1_700_000_000_000_000
    samples = read_imu(table(PLAIN, shift_us=start_us + 30_000_000), start_us, 60_000_000)
    np.testing.assert_array_equal(samples["t"], TIMES_US + start_us + 30_000_000)


@pytest.mark.parametrize("reading", ["nan", "-inf", "ovf"])
def test_faulty_and_repeated_samples_in_a_log_are_passed_on_to_be_counted(read_imu, reading):
    lines = table(PLAIN).splitlines(keepends=True)
    for index in (3, 50):
        lines[index] = f"{TIMES_US[index]} 0 {reading} 0\n"
    samples = read_imu("".join(lines[:80] + lines[77:]))
    assert np.flatnonzero(np.isnan(samples["gyro"][:, 1])).tolist() == [3, 50]
    assert len(samples) == 103


def test_a_log_on_the_recordings_clock_keeps_its_times(read_imu):
    np.testing.assert_array_equal(read_imu(table(PLAIN, shift_us=-50_000))["t"], TIMES_US - 50_000)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (table("{} 0 9.8 0 {} {} {}\n"), "7 columns.*imu_columns"),
        (table(PLAIN, gyro_scale=200), "imu_gyro_unit"),
        (table(PLAIN, us_per_unit=20), "step by 100"),
        (table(PLAIN) + "oops\n" + table(PLAIN, shift_us=10**6), "line 101"),
        (table(PLAIN) * 2, "time goes back"),
        ("", "no lines of"),
        (table(PLAIN, "t gx gy gz\n4998000 n/a 0 0\n"), "line 2 "),
        (table("{},{},{},{}\n", "t,gx,gy,gz\n\n4998000,,,\n"), "line 3 "),
        (table(PLAIN, "t gx(LSB) gy(LSB) gz(LSB)\n"), "'LSB'|'lsb'"),
        (table(PLAIN, "# t gx gy gz\n4998000 n/a n/a n/a\n"), "line 2 "),
        (table(PLAIN, "4998000 n/a n/a 0\n"), "line 1 "),
        (table('"{:,.0f}",{},{},{}\n', "t,gx,gy,gz\n"), "line 2 "),
        (table(PLAIN, "t ax ay az\n"), "imu_columns"),
        (table(PLAIN, "t(s) gx gy gz\n"), "a second in s;"),
    ],
    ids=range(14),
)
def test_an_ambiguous_or_damaged_log_names_the_cause(read_imu, text, message):
    with pytest.raises(EvliveError, match=message):
        read_imu(text)


@pytest.mark.parametrize("drift", [-5e-3, 0, 5e-3])
def test_the_host_offset_follows_a_drifting_clock_through_jitter_and_a_restart(drift):
    rng, estimate, errors_us = np.random.default_rng(0), ClockOffset(max_drift=6e-3), []
    for host_us in range(0, 60_000_000, 2000):
        device_us = round(host_us % 30_000_000 * (1 + drift))
        estimate.observe(device_us, (host_us + rng.exponential(3000)) / 1e6)
        if host_us % 30_000_000 > 200_000:
            errors_us.append(1e6 * estimate.host_time_s(device_us) - host_us)
    assert np.percentile(np.abs(errors_us), 99) < 1000


class HostClockCamera(Source):
    """Its time is the host's, so the true time of a gyro sample is known."""

    name, format, live, sensor = "test", "test", True, Sensor(8, 8)

    def __iter__(self):
        while True:
            time.sleep(0.001)
            yield Packet(make_events(), clock_us=time.monotonic_ns() // 1000)


@contextmanager
def gyro_writing_to(fd, line="{t_us} {index} 0 0\r\n"):
    """A gyro on its own clock. Yields the host's time for each sample, whose index is its x reading."""
    host_times_us, done = [], threading.Event()

    def write():
        os.write(fd, b"booting...\n34 0.5\n")
        while not done.wait(0.002):
            host_times_us.append(time.monotonic_ns() // 1000)
            t_us = host_times_us[-1] - host_times_us[0] + 77_000_000
            os.write(fd, line.format(t_us=t_us, index=(len(host_times_us) - 1) / 1000).encode())

    thread = threading.Thread(target=write)
    thread.start()
    try:
        yield host_times_us
    finally:
        done.set()
        thread.join()


@pytest.fixture(params=["pipe", "serial port", "growing file"])
def channel(request, tmp_path):
    """A path to read and a descriptor to write."""
    path = tmp_path / "gyro"
    if request.param == "serial port":
        fds = os.openpty()
        path.symlink_to(os.ttyname(fds[1]))
    else:
        os.mkfifo(path) if request.param == "pipe" else path.touch()
        fds = [os.open(path, os.O_RDWR)]
    yield path, fds[0]
    for fd in fds:
        os.close(fd)


def read_samples(packets, count):
    seen = read_until(packets, lambda seen: sum(len(packet.imu) for packet in seen) >= count)
    return np.concatenate([packet.imu for packet in seen])


def test_a_live_gyro_lands_on_the_cameras_clock(channel):
    path, fd = channel
    with (
        attach_gyro(HostClockCamera(), path, SourceSettings(imu=path)) as source,
        gyro_writing_to(fd) as true_us,
    ):
        samples = read_samples(source, 100)
    errors_us = samples["t"] - np.take(true_us, np.rint(samples["gyro"][:, 0] * 1000).astype(int))
    assert (np.diff(samples["t"]) > 0).all()
    assert abs(np.median(errors_us)) < 20_000


def test_a_serial_gyro_that_is_plugged_in_again_comes_back(tmp_path):
    path = tmp_path / "gyro"
    first, second = os.openpty(), os.openpty()
    path.symlink_to(os.ttyname(first[1]))
    with attach_gyro(HostClockCamera(), path, SourceSettings(imu=path)) as source:
        packets = iter(source)
        with gyro_writing_to(first[0]):
            read_samples(packets, 1)
        path.unlink()
        path.symlink_to(os.ttyname(second[1]))
        for fd in first:
            os.close(fd)
        with gyro_writing_to(second[0], "{t_us} 0 0 3\n"):
            packet = read_until(packets, lambda seen: seen[-1].imu["gyro"][:, 2].any())[-1]
    for fd in second:
        os.close(fd)
    assert packet.imu["gyro"][-1].tolist() == [0, 0, 3]


@pytest.mark.parametrize(
    ("line", "message"), [("{t_us} 250 0 0\n", "imu_gyro_unit"), ("\x9c~\n" * 9, "imu_baud")]
)
def test_a_live_gyro_that_makes_no_sense_says_why(tmp_path, line, message):
    path = tmp_path / "gyro"
    with (
        path.open("wb") as file,
        attach_gyro(HostClockCamera(), path, SourceSettings(imu=path)) as source,
        gyro_writing_to(file.fileno(), line),
        pytest.raises(EvliveError, match=message),
    ):
        read_to_the_end(source)


def test_a_gyro_that_prints_errors_for_a_while_does_not_stop_the_camera(tmp_path):
    path = tmp_path / "gyro"
    path.write_text(table(PLAIN) + "I2C error\n" * 500)
    with attach_gyro(HostClockCamera(), path, SourceSettings(imu=path)) as source:
        packets = iter(source)
        with path.open("ab", buffering=0) as file, gyro_writing_to(file.fileno(), "{t_us} 0 0 3\n"):
            packet = read_until(packets, lambda seen: (seen[-1].imu["gyro"][:, 2] == 3).any())[-1]
    assert packet.imu["gyro"][-1].tolist() == [0, 0, 3]


def test_an_absent_gyro_is_waited_for(tmp_path):
    with pytest.raises(SourceLostError, match="No such file"):
        attach_gyro(HostClockCamera(), tmp_path / "ttyACM0", SourceSettings())
