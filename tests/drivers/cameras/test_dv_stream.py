"""Against dv-processing's own server, on loopback."""

import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain

import numpy as np
import psutil
import pytest

from evlive.drivers import Sensor, SourceLostError, SourceSettings, make_events, make_imu, open_source
from evlive.drivers.errors import SettingsError
from evlive.drivers.files.aedat4_packets import MAGIC
from evlive.drivers.files.notes import Notes
from evlive.drivers.packets import join_events
from evlive.drivers.recording.aedat4 import Aedat4Encoder
from tests.drivers.cameras.rig import (
    free_port,
    read_events,
    read_to_the_end,
    read_until,
)
from tests.drivers.files.samples import random_events
from tests.waiting import PATIENCE_S

PATIENT = SourceSettings(lost_after_s=20)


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
    with pytest.raises(SourceLostError, match="no DV server answers"):
        open_source(f"dv://127.0.0.1:{free_port()}")


def test_swapped_ports_are_refused(start_dv_server):
    server = start_dv_server("imu")
    with pytest.raises(SettingsError, match="sends no events"):
        open_source(f"dv://127.0.0.1:{server.port}")


@pytest.mark.parametrize("name", ["dv://127.0.0.1", "dv://127.0.0.1:1?gyro=2"])
def test_a_malformed_address_shows_the_form(name):
    with pytest.raises(SettingsError, match="dv://HOST:PORT"):
        open_source(name)


def test_a_burst_of_thousands_of_packets_is_delivered_whole(start_dv_server):
    """dv-processing's own reader would keep 1000."""
    server, others = start_dv_server(), set(psutil.Process().children())
    batches = [[(1000 * k + step, 1, 1, 1) for step in range(3)] for k in range(1, 5002)]
    with open_source(f"dv://127.0.0.1:{server.port}", PATIENT) as source:
        server.send(batches[0])
        packets = read_events(source, 3)
        [child] = set(psutil.Process().children()) - others
        child.suspend()
        for batch in batches[1:]:
            server.send(batch)
        child.resume()
        packets += read_until(source, lambda seen: batches[-1][0][0] in seen[-1].events["t"])
    assert join_events([packet.events for packet in packets]).tolist() == list(chain(*batches))
    assert not any(packet.events_dropped for packet in packets)


@contextmanager
def sending(data):
    """The name of a server that sends these bytes, in pieces that ignore the packets, and closes at once."""
    with socket.create_server(("127.0.0.1", 0)) as server, ThreadPoolExecutor() as pool:
        server.settimeout(PATIENCE_S)

        def serve():
            with server.accept()[0] as connection:
                for start in range(0, len(data), 999):
                    connection.sendall(data[start : start + 999])

        pool.submit(serve)
        yield f"dv://127.0.0.1:{server.getsockname()[1]}"


def stream_of(events):
    encoder = Aedat4Encoder(Sensor(640, 480), Notes())
    packets = [encoder.encode(part, make_imu(), 0).data for part in np.split(events, 100)]
    return encoder.header().removeprefix(MAGIC) + b"".join(packets)


def test_all_that_a_server_sent_before_it_closed_is_delivered():
    sent, packets = random_events(200_000), []
    with sending(stream_of(sent)) as name, open_source(name, PATIENT) as source:  # noqa: SIM117
        with pytest.raises(SourceLostError, match="disconnected"):
            packets.extend(source)
    np.testing.assert_array_equal(join_events([packet.events for packet in packets]), sent)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"SSH-2.0-OpenSSH_9.2\r\n", "does not send a DV stream"),
        (stream_of(random_events())[:-9] + bytes(9), "damaged packet"),
    ],
    ids=["another service", "a damaged packet"],
)
def test_what_is_no_dv_stream_is_named(data, message):
    with sending(data) as name, pytest.raises(SourceLostError, match=message):
        read_to_the_end(open_source(name, PATIENT))
