import resource
import signal
import subprocess

import numpy as np
import pytest

from tests.drivers.files.samples import Played
from tests.service.harness import (
    EVLIVE,
    STAND_IN,
    Daemon,
    environment,
    patched,
    play_to_the_end,
    read_results,
    read_until,
    run_evlive,
    save_recording,
)
from tests.waiting import PATIENCE_S, wait_until


def stalling_while(flag):
    """A launcher whose disk does not answer for as long as the file `flag` exists."""
    return patched(f"""
import os, time
pwrite = os.pwrite
def stalling(*arguments):
    while os.path.exists({str(flag)!r}):
        time.sleep(0.02)
    return pwrite(*arguments)
os.pwrite = stalling""")


def limited_to(size_bytes):
    """A launcher whose files cannot grow beyond this, as on a full disk."""
    return patched(f"""
import resource
resource.setrlimit({resource.RLIMIT_FSIZE}, ({size_bytes}, {size_bytes}))""")


def has_error(message):
    return message["type"] == "camera" and message["recording"] and message["recording"]["error"]


@pytest.fixture(scope="module")
def long_clip(tmp_path_factory):
    """A million events, which is more than a replay may run ahead of the disk."""
    return save_recording(tmp_path_factory.mktemp("long") / "long.npz", np.arange(1_000_000))


def test_a_stalled_disk_is_announced_delays_no_camera_and_loses_nothing_if_it_recovers(rig, tmp_path):
    rig.set(serials=["P1"])
    (stall := tmp_path / "stall").touch()
    options = "--record", tmp_path / "a.aedat4", "--record-seconds", 0.5
    with Daemon("prophesee", *STAND_IN, *options, launcher=stalling_while(stall)) as daemon:
        wait_until(lambda: (daemon.camera()["recording"] or {}).get("stalled"))
        assert 'evlive_recording_error{camera="cam0"} 1.0' in daemon.http.get("/metrics").text
        with daemon.stream() as stream:
            read_results(stream, 100)
            assert daemon.camera()["recording"]["stalled"]
            stall.unlink()
            done = read_until(
                stream, lambda each: each["type"] == "camera" and not each["recording"]["active"]
            )
        assert daemon.stop() == 0
    recording = done[-1]["recording"]
    assert (recording["error"], recording["events_lost"]) == (None, 0)
    assert recording["events_saved"] == len(Played(tmp_path / "a.aedat4").events) > 0


def test_a_replay_says_that_it_waits_for_the_disk_and_a_stop_then_counts_the_loss(long_clip, tmp_path):
    (stall := tmp_path / "stall").touch()
    with Daemon(long_clip, "--record", tmp_path / "a.aedat4", launcher=stalling_while(stall)) as daemon:
        assert "the replay waits" in wait_until(lambda: (daemon.camera()["recording"] or {}).get("error"))
        assert daemon.stop() == 1
        assert "the file was left unfinished" in daemon.log()
        assert "lost 0 events" not in daemon.log().splitlines()[-1]


def test_on_a_full_disk_every_event_is_saved_or_counted_as_lost(long_clip, tmp_path):
    target = tmp_path / "a.aedat4"
    with Daemon(long_clip, "--record", target, "--hold", launcher=limited_to(500_000)) as daemon:
        play_to_the_end(daemon, "cam0")
        wait_until(
            lambda: sum(map(daemon.camera()["recording"].get, ("events_saved", "events_lost"))) == 10**6
        )
        metrics = daemon.http.get("/metrics").text
        assert daemon.stop() == 1
    lost = 10**6 - len(Played(target).events)
    assert 0 < lost < 10**6
    assert f'evlive_recording_events_lost_total{{camera="cam0"}} {float(lost)}' in metrics


def test_a_recording_that_cannot_begin_fails_alone_and_is_announced(rig, tmp_path):
    rig.set(serials=[])
    target = tmp_path / "absent" / "a.aedat4"
    with Daemon("prophesee:P1", *STAND_IN, "--record", target) as daemon, daemon.stream() as stream:
        rig.set(serials=["P1"])
        assert "No such file" in read_until(stream, has_error)[-1]["recording"]["error"]
        read_results(stream, 3)
        wait_until(lambda: daemon.camera()["recording"]["events_lost"])
        assert daemon.stop() == 1


def test_a_second_start_records_under_a_new_name_and_a_hang_up_finishes_the_file(tmp_path):
    (kept := tmp_path / "kept.aedat4").write_text("the first run")
    with Daemon("demo", "--record", kept) as daemon:
        recording = wait_until(lambda: (now := daemon.camera()["recording"])["events_saved"] and now)
        daemon.process.send_signal(signal.SIGHUP)
        assert daemon.process.wait(PATIENCE_S) == 0
    assert (kept.read_text(), recording["path"]) == ("the first run", str(tmp_path / "kept-2.aedat4"))
    assert Played(tmp_path / "kept-2.aedat4").error is None


def test_a_hang_up_leaves_a_video_that_plays(tmp_path):
    command = [*EVLIVE, "process", "demo", "--video", tmp_path / "a.mp4"]
    with subprocess.Popen(command, env=environment(), stdout=subprocess.PIPE) as process:
        for _ in range(10):
            process.stdout.readline()
        process.send_signal(signal.SIGHUP)
        process.communicate(timeout=PATIENCE_S)
    assert process.returncode != 0
    assert Played(tmp_path / "a.mp4").error is None


def test_a_video_on_a_full_disk_is_one_message_and_no_file(tmp_path):
    command = [*limited_to(20_000), "process", "demo", "--seconds", "3", "--video", tmp_path / "a.mp4"]
    run = subprocess.run(command, env=environment(), capture_output=True, text=True, timeout=PATIENCE_S)
    messages = [line for line in run.stderr.splitlines() if "compiling" not in line]
    assert (run.returncode, messages) == (1, [f"evlive: {tmp_path / 'a.mp4'}: File too large"])
    assert not list(tmp_path.iterdir())


def test_live_results_are_not_replaced_unasked(clip, tmp_path):
    text = '{"type":"result","seq":0}\n{"type":"result","seq":1,"unix_us":1}\n'
    (out := tmp_path / "live.jsonl").write_text(text)
    refused = run_evlive("process", clip, "--out", out)
    assert (refused.returncode, "--overwrite" in refused.stderr, out.read_text()) == (1, True, text)


def test_record_heeds_the_caps_among_the_settings(clip, tmp_path):
    assert run_evlive("record", clip, tmp_path / "a.aedat4", "--set", "record_seconds=0.1").returncode == 0
    assert len(Played(tmp_path / "a.aedat4").events) == 2000
