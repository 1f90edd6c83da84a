"""Each kind of camera through the real daemon. test_faults.py has the faults that are alike for all."""

from contextlib import closing

import pytest

from tests.drivers.cameras.fake_usb import SERIAL, FakeUsb
from tests.drivers.cameras.rig import DvServer, free_port, has_ended, needs_dv
from tests.service.harness import STAND_IN, Daemon, is_state, read_results, read_until, run_evlive
from tests.waiting import wait_until


def has_events(message):
    return message.get("events")


def test_a_dv_server_is_waited_for_lost_and_found_again():
    needs_dv()
    port, epochs, sent = free_port(), [], 0
    with Daemon(f"dv://127.0.0.1:{port}") as daemon, daemon.stream() as stream:
        assert "no DV server answers" in daemon.wait_for_state("connecting")["error"]
        for start_us in (10**15, 1000):
            with closing(DvServer("events", port)) as server:
                # A burst for each result, since one that comes while the daemon is busy may be shed.
                result = {"t_us": start_us, "events": 0}
                while not result["events"]:
                    server.send([(result["t_us"] + k, k % 346, k % 260, k % 2) for k in range(500)])
                    sent += 500
                    [result] = read_results(stream, 1)
                assert 0 < result["t_us"] - start_us < 10**9
                epochs.append(result["epoch"])
                wait_until(lambda sent=sent: daemon.camera()["events_in"] == sent)
                # The server says no more, and the host's clock closes the windows.
                quiet_from = daemon.camera()["windows"]
                wait_until(lambda quiet_from=quiet_from: daemon.camera()["windows"] > quiet_from + 5)
            assert "disconnected" in read_until(stream, is_state("lost"))[-1]["error"]
    assert epochs[1] > epochs[0]


def test_an_unplugged_davis_comes_back(tmp_path, monkeypatch):
    usb = FakeUsb(tmp_path, monkeypatch)
    with Daemon("--focal-px", 250) as daemon, daemon.stream(max_queue=None) as stream:
        read_until(stream, has_events)
        assert daemon.camera()["source"] == f"davis:{SERIAL}"
        usb.unplug()
        read_until(stream, lambda message: is_state("lost")(message) and "not connected" in message["error"])
        usb.plug_in()
        read_until(stream, is_state("streaming"))
        read_until(stream, has_events)
        assert daemon.stop() == 0


def test_an_unplugged_camera_comes_back_and_no_other_takes_its_place(rig):
    serial, other = "P1", "P0"
    rig.set(serials=[serial], release=3)
    with Daemon("--focal-px", 250, "--set", "lost_after_s=1") as daemon, daemon.stream() as stream:
        read_until(stream, has_events)
        assert daemon.camera()["source"] == f"prophesee:{serial}"

        rig.set(serials=[other])
        read_until(stream, lambda message: is_state("lost")(message) and "not connected" in message["error"])
        assert daemon.http.get("/readyz").status_code == 503
        rig.set(serials=[other, serial])
        read_until(stream, is_state("streaming"))
        read_until(stream, has_events)
        child = rig.child()
        assert daemon.stop() == 0
    assert {call[1] for call in rig.calls("opened")} == {serial}
    wait_until(lambda: has_ended(child))


@pytest.mark.parametrize("mode", ["still", "moving"])
def test_a_clock_that_restarts_in_a_still_scene_is_followed(rig, mode):
    rig.set(mode=mode)
    with Daemon("prophesee", *STAND_IN) as daemon, daemon.stream() as stream:
        read_results(stream, 3)
        rig.set(mode="still")
        read_until(stream, lambda message: message.get("t_us", 0) > 1_000_000)
        rig.set(clock_starts=1)
        seen = read_results(stream, 5)
        rig.set(mode="moving")
        seen += read_until(stream, has_events)
        seen += read_results(stream, 30)
        assert daemon.camera()["wild_timestamps"] == 0
    assert seen[-1]["epoch"] == 1


def test_with_nothing_connected_serve_says_what_to_check(rig):
    rig.set(serials=[])
    outcome = run_evlive("serve", "--port", 0)
    assert (outcome.returncode, len(outcome.stderr.splitlines())) == (1, 2)
    assert all(hint in outcome.stderr for hint in ("udev", "MV_HAL_PLUGIN_PATH", "evlive serve demo"))
