"""Against dv-processing's own server, on loopback."""

import time

import numpy as np
import psutil
import pytest

from evlive.drivers import Sensor, SourceLostError, SourceSettings, make_events, open_source
from evlive.drivers.errors import SettingsError
from tests.drivers.cameras.rig import (
    event_count,
    free_port,
    needs_dv,
    read_events,
    read_to_the_end,
    read_until,
)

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


def test_a_burst_beyond_the_sdks_queue_is_delivered_or_reported_as_lost(start_dv_server):
    server, others = start_dv_server(), set(psutil.Process().children())
    batches = [[(1000 * k + step, 1, 1, 1) for step in range(3)] for k in range(1, 5002)]
    with open_source(f"dv://127.0.0.1:{server.port}", PATIENT) as source:
        server.send(batches[0])
        packets = read_events(source, 3)
        [child] = set(psutil.Process().children()) - others
        child.suspend()
        for batch in batches[1:-1]:
            server.send(batch)
        child.resume()
        time.sleep(1)
        server.send(batches[-1])
        packets += read_until(source, lambda seen: batches[-1][0][0] in seen[-1].events["t"])
    missing = 3 * len(batches) - event_count(packets)
    estimate = sum(packet.events_dropped for packet in packets)
    # The estimate is usually exact, and sometimes falls short. A loss is never silent, nor made up.
    assert 0 < estimate <= missing or estimate == missing == 0
