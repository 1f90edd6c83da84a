"""Real processes: this machine's workers, and a Dask cluster on the loopback address."""

import contextlib
import fcntl
import json
import os
import re
import select
import signal
import struct
import subprocess
import sys
import termios
import time

import psutil
import pytest

from tests.drivers.cameras.rig import has_ended
from tests.service.batch.runs import (
    drafts_in,
    run_here,
    save_clips,
    save_long_clips,
    started,
    tree,
    wait_for_work,
)
from tests.service.harness import patched
from tests.waiting import PATIENCE_S, wait_until

LOOPBACK_ONLY = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
DASK = {"launcher": (sys.executable, "-m", "dask"), "stderr": subprocess.DEVNULL}


@pytest.fixture
def endless(tmp_path):
    """A command that would take minutes."""
    data = save_long_clips(tmp_path / "data", count=2, seconds=3600)
    return ("process", data, "--out", tmp_path / "out", "--rate", 1000)


def test_ctrl_c_stops_a_run_with_a_progress_bar_at_once_and_leaves_nothing(endless, tmp_path):
    screen, terminal = os.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    shown = bytearray()

    def shows(pattern):
        while select.select([screen], [], [], 0)[0]:
            shown.extend(os.read(screen, 4096))
        return re.search(pattern, shown)

    with started(*endless, "--workers", 2, stderr=terminal) as run:
        wait_until(lambda: shows(rb"\d%\|") and len(drafts_in(tmp_path / "out")) == 2)
        workers, began_s = run.children(), time.monotonic()
        os.killpg(run.pid, signal.SIGINT)
        assert run.wait(PATIENCE_S) == 130
        assert time.monotonic() - began_s < 2
    assert shows(b"2 left for the next run")
    assert b"Traceback" not in shown
    assert len(workers) >= 2
    wait_until(lambda: all(map(has_ended, workers)))
    assert list((tmp_path / "out").iterdir()) == []
    os.close(screen)
    os.close(terminal)


def test_a_killed_run_leaves_no_worker_and_no_output_and_the_next_clears_up(endless, tmp_path):
    out = tmp_path / "out"
    with started(*endless, "--workers", 2) as run:
        wait_for_work(run, out, jobs=2)
        workers = run.children()
        run_here("process", save_clips(tmp_path / "other", "a.npz"), "--out", out)
        assert len(drafts_in(out)) == 2
        run.kill()
        wait_until(lambda: all(map(has_ended, workers)))
    assert list(tree(out)) == ["a.npz.jsonl"]
    assert run_here(*endless, "--seconds", 0.01)[0] == 0
    assert (len(tree(out)), list(out.glob(".evlive*"))) == (3, [])


@pytest.mark.skipif(sys.platform != "linux", reason="only forked workers inherit the fault")
def test_a_file_that_kills_its_worker_fails_alone(tmp_path):
    data = save_clips(tmp_path / "data", "a.npz", "fatal.npz", "c.npz", "d.npz", "e.npz", "f.npz")
    crash = (
        "import os, evlive.drivers as drivers; real = drivers.open_source\n"
        "drivers.open_source = lambda name, *more: os._exit(1) if 'fatal' in name else real(name, *more)"
    )
    with started("process", data, "--out", tmp_path / "out", "--workers", 2, launcher=patched(crash)) as run:
        said = run.communicate(timeout=PATIENCE_S)[1]
    assert (run.returncode, len(tree(tmp_path / "out"))) == (1, 5), said
    assert "fatal.npz: its worker died" in said
    assert "Traceback" not in said


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Its address, and its two workers. They start in a folder of their own."""
    pytest.importorskip("distributed")
    home = tmp_path_factory.mktemp("cluster")
    card = home / "scheduler.json"
    with contextlib.ExitStack() as stack:
        stack.enter_context(
            started("scheduler", *LOOPBACK_ONLY, "--port", 0, "--scheduler-file", card, **DASK)
        )
        wait_until(lambda: card.exists() and card.read_text().rstrip().endswith("}"))
        address = json.loads(card.read_text())["address"]
        worker = ("worker", address, *LOOPBACK_ONLY, "--nthreads", 1, "--no-nanny", "--local-directory", home)
        yield address, [stack.enter_context(started(*worker, cwd=home, **DASK)) for _ in range(2)]


def test_ctrl_c_stops_the_jobs_on_a_cluster(cluster, endless, tmp_path):
    address, workers = cluster
    with started(*endless, "--scheduler", address) as run:
        wait_for_work(run, tmp_path / "out", jobs=2)
        began_s = time.monotonic()
        run.send_signal(signal.SIGINT)
        said = run.communicate(timeout=PATIENCE_S)[1]
    assert (run.returncode, time.monotonic() - began_s < 2, "Traceback" in said) == (130, True, False), said
    wait_until(lambda: not any(".part" in file.path for worker in workers for file in worker.open_files()))
    assert list((tmp_path / "out").iterdir()) == []


def test_a_cluster_that_loses_a_worker_gives_the_outputs_of_this_machine(cluster, tmp_path):
    address, workers = cluster
    data = save_long_clips(tmp_path / "data", count=4, seconds=2)
    (data / "empty.raw").touch()
    command = ("process", "--rate", 1000, "--format", "csv")
    with started(*command, "data", "--out", "there", "--scheduler", address, cwd=tmp_path) as run:
        while True:  # until it is caught with a file half written
            wait_until(lambda: run.poll() is not None or drafts_in(tmp_path / "there"))
            assert run.poll() is None, run.stderr.read()
            workers[0].suspend()
            wait_until(lambda: workers[0].status() == psutil.STATUS_STOPPED)
            if any(".part" in file.path for file in workers[0].open_files()):
                break
            workers[0].resume()
            time.sleep(0.02)
        workers[0].kill()
        said = run.communicate(timeout=PATIENCE_S)[1]
    assert (run.returncode, "empty.raw is empty" in said, "4 written" in said) == (1, True, True), said
    run_here(*command, data, "--out", tmp_path / "here")
    assert tree(tmp_path / "there") == tree(tmp_path / "here")
    assert not list((tmp_path / "there").glob(".evlive*"))
