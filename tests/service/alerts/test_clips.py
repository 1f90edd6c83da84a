"""Clips and their folder, without a daemon."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from evlive.drivers import Sensor, Window, make_events, make_imu, open_source
from evlive.drivers.files.notes import Notes
from evlive.drivers.packets import join_events
from evlive.drivers.recording.growing_file import RecordingFile
from evlive.models import Result
from evlive.models.custom.result import BoxesAnswer, RawAnswer
from evlive.service.alerts.clip_writer import ClipWriter
from evlive.service.alerts.history import History
from evlive.service.alerts.store import AlertStore
from evlive.service.camera import Report
from evlive.service.messages import Alert

WINDOW_BYTES = 1000 * 16 + 4096


def run(coroutine):
    with ThreadPoolExecutor(1) as thread:  # a browser test may hold this thread's event loop
        return thread.submit(asyncio.run, coroutine).result()


def report(seq, epoch=0, dropped=0):
    """A tenth of a second, with 1,000 events."""
    start_us, end_us = seq * 100_000, (seq + 1) * 100_000
    window = Window(seq, start_us, end_us, make_events(np.arange(start_us, end_us, 100), 1, 2, 1), make_imu())
    result = Result(seq=seq, t_us=end_us, events=1000, stabilized=False, skipped=())
    return Report("cam0", result, epoch, 0, window, dropped)


WHOLE = [report(seq) for seq in range(30, 50)]


@pytest.mark.parametrize(
    ("later", "limits", "saved", "problem"),
    [
        (WHOLE, {}, range(20, 35), None),
        (WHOLE[:2], {}, range(20, 32), "ends early: the camera is lost"),
        ([*WHOLE[:2], report(0, epoch=1)], {}, range(20, 32), "ends early: the source's clock started over"),
        ([WHOLE[0], report(500)], {}, range(20, 31), None),
        ([report(seq, dropped=9) for seq in range(30, 40)], {}, range(20, 35), "events were dropped"),
        ([], {"windows": 4}, range(26, 30), "begins late: the memory"),
        (WHOLE[:5], {"windows": 12}, range(23, 35), "missing: the memory"),
        (WHOLE, {"max_bytes": 40_000}, None, "would not fit"),
    ],
)
def test_a_clip_holds_its_span_or_says_why_not(tmp_path, later, limits, saved, problem):
    """The disk is slow: all the later windows come before it writes the first."""
    history = History(1.0, limits.get("windows", 99) * WINDOW_BYTES)
    for seq in range(30):
        history.add(report(seq), history.end)
    assert history.end - history.first <= 11
    clip = ClipWriter(history, 1.0, 0.5)
    for each in later:
        history.add(each, clip.cursor)
    clip.cut("the camera is lost")
    file = RecordingFile(tmp_path / "a.aedat4", Sensor(8, 8), Notes(), limits.get("max_bytes"))
    run(clip.save(file, asyncio.to_thread))
    assert problem in clip.problems[0] if problem else not clip.problems
    with open_source(file.path) as source:
        t_us = join_events([packet.events for packet in source])["t"]
    if saved:
        assert np.array_equal(t_us, np.arange(saved.start * 100_000, saved.stop * 100_000, 100))
    else:
        assert 0 < file.path.stat().st_size <= limits["max_bytes"]


def test_the_history_does_not_hold_a_models_raw_outputs():
    answers = {"raw": RawAnswer(0, {"map": [0.5] * 16_384}), "cars": BoxesAnswer(0, ())}
    history, first = History(1.0, WINDOW_BYTES), report(0)
    history.add(first._replace(result=replace(first.result, custom=answers)), 0)
    assert list(history.latest.result.custom) == ["cars"]


def keep(store, days_old, clip_bytes=4000, **fields):
    unix_us = round((time.time() - 86_400 * days_old) * 1e6)
    name = store.new_id("fell", unix_us)
    store.make_folder()
    (store.folder / f"{name}.aedat4").write_bytes(bytes(clip_bytes))
    (store.folder / f"{name}.mp4").write_bytes(bytes(500))
    files = {"clip": f"{name}.aedat4", "video": f"{name}.mp4"}
    store.add(Alert(alert_id=name, name="fell", camera="cam0", reason="", unix_us=unix_us, **files | fields))
    return name


def settle(store):
    async def prune():
        await store.prune()
        await store.on_disk(lambda: None)

    run(prune())
    return {path.name for path in store.folder.iterdir() if path.is_file()}


def test_pruning_takes_the_old_and_the_oldest_and_never_a_file_that_is_not_ours(tmp_path):
    strangers = {"a.aedat4", "20200101T000000Z-fell-0123abcd.aedat4", "20200101T000000Z-x-0123abcd.json"}
    for name in strangers:
        (tmp_path / name).write_bytes(bytes(50_000))
    store = AlertStore(tmp_path, max_megabytes=0.01, max_days=30)
    _, crowded_out, *kept = (keep(store, days_old) for days_old in (31, 3, 2, 1))
    ours = {f"{name}.{suffix}" for name in kept for suffix in ("json", "aedat4", "mp4")}
    assert settle(store) == strangers | ours | {f"{crowded_out}.json"}
    listed = AlertStore(tmp_path, 0.01, 30).newest()
    assert [alert.alert_id for alert in listed] == [*kept[::-1], crowded_out]
    assert (listed[-1].clip, "clips_megabytes" in listed[-1].clip_problem) == (None, True)


def test_the_newest_clip_gives_up_its_video_rather_than_its_events(tmp_path):
    store = AlertStore(tmp_path, 0.01, 30)
    name = keep(store, 0, clip_bytes=9900)
    assert settle(store) == {f"{name}.json", f"{name}.aedat4"}


def test_a_file_that_the_user_has_taken_away_is_no_longer_listed_and_the_other_stays(tmp_path):
    store = AlertStore(tmp_path, 1, 30)
    name = keep(store, 0)
    (tmp_path / f"{name}.aedat4").rename(tmp_path / "kept.aedat4")
    assert settle(store) == {"kept.aedat4", f"{name}.json", f"{name}.mp4"}
    assert (store.get(name).clip, store.get(name).video) == (None, f"{name}.mp4")


def test_a_record_that_names_another_file_is_not_ours(tmp_path):
    store = AlertStore(tmp_path, 1, 30)
    keep(store, 0, clip="../notes.txt")
    run(store.on_disk(lambda: None))
    assert (len(list(tmp_path.glob("*.json"))), AlertStore(tmp_path, 1, 30).newest()) == (1, [])


def test_a_record_that_the_disk_refused_is_written_once_it_can_be(tmp_path):
    store = AlertStore(tmp_path, 1, 30)
    store.drafts.touch()
    name = store.new_id("fell", unix_us := time.time_ns() // 1000)
    store.add(Alert(alert_id=name, name="fell", camera="cam0", reason="", unix_us=unix_us, clip=None))
    assert settle(store) == {store.drafts.name}
    store.drafts.unlink()
    assert settle(store) == {f"{name}.json"}


def test_after_a_crash_a_clip_is_kept_as_far_as_it_got_and_says_so(tmp_path):
    store = AlertStore(tmp_path, 1, 30)
    name = keep(store, 0, saving=True, video=None, webhook="sending")
    settle(store)
    for suffix in ("aedat4", "mp4"):
        (tmp_path / f"{name}.{suffix}").rename(store.drafts / f"{name}.{suffix}")
    [alert] = (store := AlertStore(tmp_path, 1, 30)).newest()
    assert (alert.saving, alert.webhook, "daemon stopped" in alert.clip_problem) == (False, "failed", True)
    assert (settle(store), list(store.drafts.iterdir())) == ({f"{name}.json", alert.clip}, [])
