import os
import sys

import numpy as np
import pytest

from tests.drivers.cameras.rig import has_ended
from tests.drivers.test_video import write_video
from tests.service.harness import (
    STAND_IN,
    Daemon,
    is_state,
    read_results,
    read_until,
    run_evlive,
    save_recording,
)
from tests.waiting import wait_until

latin_1_names = pytest.mark.skipif(sys.platform != "linux", reason="names files in Latin-1")


def test_a_looped_file_that_is_away_or_of_another_size_is_tried_again(tmp_path):
    path, short_us = tmp_path / "clip.npz", np.arange(0, 100_000, 100)
    original = save_recording(path, short_us).read_bytes()
    with Daemon(path, "--loop", "--rate", 100) as daemon, daemon.stream() as stream:
        read_results(stream, 1)
        path.unlink()
        assert "No such file" in read_until(stream, is_state("lost"))[-1]["error"]
        save_recording(tmp_path / "wider.npz", short_us, width=80).rename(path)
        assert "another sensor (80x48, after 64x48)" in read_until(stream, is_state("lost"))[-1]["error"]
        path.write_bytes(original)
        read_until(stream, is_state("streaming"))
        read_results(stream, 20)


def test_a_looped_file_that_is_absent_at_the_start_plays_once_it_is_there(clip, tmp_path):
    with Daemon(clip, tmp_path / "late.npz", "--loop") as daemon:
        daemon.wait_for_state("failed", 1)
        (tmp_path / "late.npz").write_bytes(clip.read_bytes())
        daemon.wait_for_state("streaming", 1)


def test_the_log_does_not_grow_with_laps(tmp_path):
    t_us = np.concatenate([np.arange(0, 20_000, 100), np.arange(20_000_000, 20_020_000, 100)])
    np.savez(tmp_path / "sizeless.npz", t=t_us, x=t_us // 100 % 64, y=t_us // 100 % 48, p=t_us // 100 % 2)
    with Daemon(tmp_path / "sizeless.npz", "--loop", "--rate", 100) as daemon:
        wait_until(lambda: daemon.camera()["epoch"] >= 2)
        early = daemon.log()
        wait_until(lambda: daemon.camera()["epoch"] >= 10)
        assert "jumped a gap" in early
        assert daemon.log() == early


@latin_1_names
def test_the_daemon_serves_and_records_names_that_are_not_utf_8(clip, tmp_path):
    source, absent, target = (
        tmp_path / os.fsdecode(b"caf\xe9" + end) for end in (b".npz", b".raw", b".aedat4")
    )
    source.write_bytes(clip.read_bytes())
    with Daemon(source, absent, "--loop", f"--set=cameras.cam0.record={target}") as daemon:
        with daemon.stream() as stream:
            read_results(stream, 3)
        assert daemon.camera()["source"].endswith("caf\\xe9.npz")
        assert daemon.camera()["recording"]["path"].endswith("caf\\xe9.aedat4")
        assert "caf\\xe9.raw" in daemon.wait_for_state("failed", 1)["error"]
    assert target.exists()


@latin_1_names
def test_a_video_is_read_and_written_under_such_names(tmp_path):
    source, target = (tmp_path / os.fsdecode(name) for name in (b"caf\xe9.mp4", b"th\xe9.mp4"))
    write_video(source)
    assert run_evlive("process", source, "--video", target).returncode == 0
    assert run_evlive("info", target).returncode == 0


def test_a_silent_source_shows_in_a_metric(rig):
    rig.set(serials=["P1"], mode="still")
    with Daemon("prophesee", *STAND_IN) as daemon:

        def age_s():
            text = daemon.http.get("/metrics").text
            return float(text.partition('evlive_last_event_age_seconds{camera="cam0"}')[2].split()[0])

        first_s = age_s()
        wait_until(lambda: age_s() > first_s + 0.3)


def test_at_a_first_start_children_compile_the_kernels_and_end_with_the_daemon(clip, tmp_path):
    with Daemon(clip, NUMBA_CACHE_DIR=str(tmp_path)) as daemon:
        wait_until(lambda: list(tmp_path.rglob("denoise.*.nbi")))
        [child] = daemon.process.children()
        assert (daemon.camera()["state"], daemon.stop()) == ("connecting", 0)
    wait_until(lambda: has_ended(child))
