import h5py
import numpy as np
import pytest

from evlive.drivers import SourceError, make_events
from evlive.drivers.files import open_file
from tests.drivers.files.samples import Played, columns, random_events, random_imu

EVENTS = random_events()
T, X, Y, P = (EVENTS[name].astype(np.int64) for name in "txyp")

ARRAYS = {
    "records": np.rec.fromarrays([X, Y, P == 1, T], names="x,y,polarity,timestamp"),
    "rows": np.column_stack([T, X, Y, P]),
    "rows in seconds, time third, signed": np.column_stack([X, Y, T / 1e6, 2 * P - 1]),
    "Fortran order": np.vstack([X, Y, P, T]).T,
    "a row for each field": np.vstack([T, X, Y, P]),
    "big-endian": np.column_stack([T, X, Y, P]).astype(">u4"),
}


@pytest.mark.parametrize("layout", ARRAYS)
def test_one_array_is_read_from_each_container(tmp_path, layout):
    np.save(tmp_path / "a.npy", ARRAYS[layout])
    np.savez_compressed(tmp_path / "a.npz", ARRAYS[layout])
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["davis/left/events"] = ARRAYS[layout]
    for name in ("a.npy", "a.npz", "a.h5"):
        assert Played(tmp_path / name, 1000).is_exactly(EVENTS)


def test_hdf5_columns_with_their_own_chunks_and_a_time_offset_are_read(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for name, values, chunk in (("t", T - 5000, 7), ("x", X, 500), ("y", Y, 333), ("p", P, 2000)):
            file.create_dataset(f"events/{name}", data=values, chunks=(chunk,))
        file["t_offset"], file["ms_to_idx"] = 5000, np.arange(40)
    assert Played(tmp_path / "a.h5", 1000).is_exactly(EVENTS)


@pytest.mark.parametrize("shape", [(-1, 1), (1, -1)])
def test_vectors_may_have_two_axes(tmp_path, shape):
    np.savez(tmp_path / "a.npz", **{name: values.reshape(shape) for name, values in columns(EVENTS).items()})
    assert Played(tmp_path / "a.npz", 1000).is_exactly(EVENTS)


def arrivals_ns(events_per_s, count):
    return np.random.default_rng(0).exponential(1e9 / events_per_s, count).cumsum().astype(np.int64)


def save_times(path, t, **more):
    np.savez(path, **columns(random_events(len(t))) | {"t": t}, **more)
    return path


SIZE = {"width": 640, "height": 480}


@pytest.mark.parametrize(
    ("t_ns", "size"),
    [
        (T * 1000, SIZE),
        (T * 1000 + 123, SIZE),
        (arrivals_ns(3e6, 400_000) // 1000 * 1000, SIZE),
        (arrivals_ns(1e6, 200_000), {}),
    ],
    ids=["a sparse sensor", "one with an offset", "a busy sensor", "a simulator"],
)
def test_nanoseconds_are_not_taken_for_microseconds(tmp_path, t_ns, size):
    path = save_times(tmp_path / "a.npz", t_ns, **size)
    with pytest.raises(SourceError, match="may not be microseconds; set --time-unit"):
        open_file(path)
    assert np.abs(Played(path, time_unit="ns").events["t"] - t_ns / 1000).max() <= 0.5


@pytest.mark.parametrize(
    ("t_us", "size"),
    [
        (arrivals_ns(100, 50_000) // 1000, SIZE),
        (np.arange(200_000) * 1000, SIZE),
        (np.arange(2000) * 1000 + np.repeat([0, 3_600_000_000], 1000), {}),
        (np.concatenate([arrivals_ns(2000, 30_000), 16 * 10**9 + arrivals_ns(1e6, 900_000)]) // 1000, {}),
    ],
    ids=["a quiet scene", "a script's frames", "an hour's gap", "a quiet start"],
)
def test_slow_microseconds_are_not_doubted(tmp_path, t_us, size):
    assert np.array_equal(Played(save_times(tmp_path / "a.npz", t_us, **size)).events["t"], t_us)


def test_an_hdf5_size_may_be_arrays_of_one_number_as_matlab_writes(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["events"], file.attrs["width"], file.attrs["height"] = EVENTS, [700.0], [500.0]
    assert Played(tmp_path / "a.h5").size == (700, 500)


def test_two_sets_of_events_need_a_choice(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["left/events"], file["right/events"] = EVENTS[:500], EVENTS[500:]
    with pytest.raises(SourceError, match="--stream: left/events, right/events"):
        open_file(tmp_path / "a.h5")
    assert Played(tmp_path / "a.h5", stream="right/events").is_exactly(EVENTS[500:])


def test_an_npz_carries_its_size_and_imu(tmp_path):
    imu = random_imu(EVENTS)
    extras = {"imu_t": imu["t"], "gyro": imu["gyro"], "accel": imu["accel"]}
    np.savez(tmp_path / "a.npz", **columns(EVENTS), width=700, height=500, **extras)
    played = Played(tmp_path / "a.npz")
    assert played.size == (700, 500)
    assert np.array_equal(played.imu, imu)


def test_an_npz_with_no_events_plays_to_its_end(tmp_path):
    np.savez(tmp_path / "a.npz", **columns(EVENTS[:0]), width=64, height=48)
    assert Played(tmp_path / "a.npz").is_exactly(EVENTS[:0])


def test_coordinates_that_would_overflow_are_dropped_not_wrapped(tmp_path):
    np.savez(
        tmp_path / "a.npz", t=T[:4], x=[5, -1, 65536 + 5, np.nan], y=Y[:4], p=P[:4], width=640, height=480
    )
    played = Played(tmp_path / "a.npz")
    assert (played.events["x"].tolist(), played.dropped) == ([5], 3)


def test_a_wild_timestamp_does_not_disturb_the_imu(tmp_path):
    events = random_events(50_000)
    imu = random_imu(events)
    events["t"][[0, 16_383, 20_000]] = 1 << 50
    np.savez(tmp_path / "a.npz", **columns(events), imu_t=imu["t"], gyro=imu["gyro"])
    played = Played(tmp_path / "a.npz")
    assert played.is_exactly(events)
    event_us = 0
    for packet in played.packets:
        event_us = max(event_us, packet.events["t"][packet.events["t"] < 1 << 50].max(initial=0))
        assert packet.imu["t"].max(initial=0) < event_us + 50_000


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": X[:-1]}, "differ in length"),
        ({"t": np.random.default_rng(0).permutation(T * 20)}, "not in the order of their times"),
        ({"width": 480, "height": 640}, "its events fit 640x480"),
        ({"x": X / 640, "y": Y / 480}, "shares of the picture"),
        ({"p": P.reshape(2, -1)}, "needs arrays or fields t, x, y and p"),
        ({"x": X.astype(object)}, "pickled"),
        ({"x": X.astype(str)}, "plain numbers"),
        ({"width": 65535, "height": 65535}, "limit"),
        ({"width": [1, 2]}, "one number"),
        ({"gyro": np.zeros((5, 3))}, "imu_t"),
        ({"t": T + 0.123456}, "--time-unit"),
        ({"t": (T / 1000).astype(np.float32)}, "--time-unit"),
        ({"t": T // 10_000}, "--time-unit"),
        ({"t": T // 10_000, "width": 640, "height": 480}, "--time-unit"),
        ({"t": T // 1000 + 1_700_000_000_000, "width": 640, "height": 480}, "--time-unit"),
        ({"t": (T / 1e6 + 1.5e9).astype(np.float32)}, "its times are lost"),
        ({"t": (T + 1.5e15).astype(np.float32)}, "its times are lost"),
        ({"t": 1.7e9 + (np.diff(T, prepend=0) / 1000 + 2e-7).cumsum()}, "--time-unit"),
    ],
)
def test_a_faulty_npz_is_refused_with_the_cause(tmp_path, change, message):
    np.savez(tmp_path / "a.npz", **columns(EVENTS) | change)
    with pytest.raises(SourceError, match=message):
        open_file(tmp_path / "a.npz")


@pytest.mark.parametrize(("chunk", "message"), [(1 << 26, "limit of 128 MiB"), (1000, "none was written")])
def test_an_hdf5_file_that_claims_a_huge_array_is_refused(tmp_path, chunk, message):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("CD/events", (1 << 40,), EVENTS.dtype, chunks=(chunk,))
    with pytest.raises(SourceError, match=message):
        open_file(tmp_path / "a.h5")


def scene(span_us):
    """An edge that crosses a patch of the sensor, so that each pixel fires several times in a row."""
    random = np.random.default_rng(0)
    t_us = np.sort(random.integers(0, span_us, 8000))
    x = 100 + t_us * 5 // span_us + random.integers(0, 8, 8000)
    return {"t": t_us, "x": x, "y": random.integers(0, 260, 8000), "p": x % 2}


@pytest.mark.parametrize(
    ("span_us", "convert"),
    [
        (2_000_000, lambda t: t // 1000),
        (5_000_000, lambda t: t * 1000 + t % 997),
        (95_000, lambda t: t / 1000 + t % 997 / 1e6),
    ],
    ids=["a quiet scene's whole ms", "a simulator's ns", "a simulator's ms"],
)
@pytest.mark.parametrize("size", [{}, SIZE], ids=["bare", "with its size"])
def test_pixels_that_fire_again_too_soon_or_too_late_show_a_wrong_unit(tmp_path, span_us, convert, size):
    events = scene(span_us)
    np.savez(tmp_path / "right.npz", **events, **size)
    assert np.array_equal(Played(tmp_path / "right.npz").events["t"], events["t"])
    np.savez(tmp_path / "wrong.npz", **events | size | {"t": convert(events["t"])})
    with pytest.raises(SourceError, match="--time-unit"):
        open_file(tmp_path / "wrong.npz")


def test_nanoseconds_since_a_boot_days_ago_are_not_taken_for_microseconds(tmp_path):
    with pytest.raises(SourceError, match="--time-unit"):
        open_file(save_times(tmp_path / "a.npz", T * 1000 + 3 * 10**14))


@pytest.mark.parametrize(
    ("t", "more", "is_said"),
    [
        (T, {}, True),
        (T / 1e6, {}, True),
        (T // 100, SIZE, True),
        (T * 1000 + T % 997, SIZE, True),
        (T, SIZE, False),
        (T + 17 * 10**14, {}, False),
        (T, {"time_unit": "us"}, False),
    ],
)
def test_an_assumed_unit_is_said(tmp_path, caplog, t, more, is_said):
    Played(save_times(tmp_path / "a.npz", t, **more))
    assert ("is assumed (--time-unit" in caplog.text) == is_said


@pytest.mark.parametrize(("owner", "key"), [("/", "time_unit"), ("events", "t_unit"), ("events/t", "units")])
def test_an_attribute_may_state_the_unit_and_the_offset_is_in_it(tmp_path, owner, key):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for name, values in (columns(EVENTS) | {"t": T / 1000 - 4.5}).items():
            file[f"events/{name}"] = values
        file[owner].attrs[key], file["t_offset"] = "milliseconds", 4.5
    assert Played(tmp_path / "a.h5").is_exactly(EVENTS)


def test_an_imu_in_another_unit_is_not_read_in_the_events(tmp_path):
    imu = random_imu(EVENTS)
    path = save_times(tmp_path / "a.npz", T, imu_t=imu["t"] / 1e6, gyro=imu["gyro"], **SIZE)
    with pytest.raises(SourceError, match=r"IMU's times are in s, .* --time-unit"):
        open_file(path)
    assert np.array_equal(Played(path, time_unit="us").imu["t"], imu["t"])


@pytest.mark.parametrize(
    "size", [{"sensor_size": (700, 500, 2)}, {"resolution": (500, 700)}, {"sensor_resolution": (700, 650)}]
)
def test_a_size_may_have_other_names_and_either_order(tmp_path, size):
    assert Played(save_times(tmp_path / "a.npz", T, **size)).size == tuple(
        sorted(next(iter(size.values()))[:2])[::-1]
    )


def test_cameras_that_share_a_table_or_differ_by_a_word_need_a_choice(tmp_path):
    camera = np.arange(len(T)) // 1500 * 3
    np.savez(tmp_path / "a.npz", **columns(EVENTS), cam=camera)
    np.savetxt(tmp_path / "a.csv", np.c_[camera, T, X, Y, P], "%d", ",", header="camera_id,t,x,y,p")
    np.savez(tmp_path / "b.npz", events_0=EVENTS[camera == 0], events_3=EVENTS[camera == 3])
    np.savez(
        tmp_path / "c.npz",
        **columns(EVENTS[:9]),
        **{f"{key}_right": EVENTS[camera == 3][key] for key in "txyp"},
    )
    for name, stream in (("a.npz", "3"), ("a.csv", "3"), ("b.npz", "3"), ("c.npz", "right")):
        with pytest.raises(SourceError, match=rf"--stream: \S+, \w*{stream}"):
            open_file(tmp_path / name)
        played = Played(tmp_path / name, 1000, stream=stream)
        assert played.is_exactly(EVENTS[camera == 3])
        assert not played.dropped


@pytest.mark.parametrize("p", [P * 255, P * 2 - 1])
def test_255_is_on_beside_0_and_off_beside_1(tmp_path, p):
    np.savez(tmp_path / "a.npz", **columns(EVENTS) | {"p": p.astype(np.uint8)})
    assert Played(tmp_path / "a.npz").is_exactly(EVENTS)


@pytest.mark.parametrize(
    ("dtype", "overflow_us", "name"),
    [("i4", 1 << 31, "t"), ("u4", 1 << 32, "t"), ("u2", 1 << 16, "t"), ("i4", 1 << 31, "t_ns")],
)
@pytest.mark.parametrize("chunk_bytes", [800, 1 << 18])
def test_times_run_on_across_the_overflow_of_their_counter(tmp_path, dtype, overflow_us, name, chunk_bytes):
    per_us = 1000 if name == "t_ns" else 1
    events = random_events(start_us=overflow_us // per_us - 20_000)
    table = {name: (events["t"] * per_us).astype(dtype)} | {key: events[key] for key in "xyp"}
    np.savez(tmp_path / "a.npz", **table)
    assert Played(tmp_path / "a.npz", chunk_bytes).is_exactly(events)
    if dtype != "u2":
        np.savetxt(tmp_path / "a.csv", np.c_[tuple(table.values())], "%d", ",", header=",".join(table))
        assert Played(tmp_path / "a.csv", chunk_bytes).is_exactly(events)


def test_an_imus_times_overflow_with_the_events(tmp_path):
    events = random_events(start_us=(1 << 31) - 20_000)
    imu = random_imu(events)
    narrow = {"t": events["t"].astype("i4"), "imu_t": imu["t"].astype("i4"), "gyro": imu["gyro"]}
    np.savez(tmp_path / "a.npz", **columns(events) | narrow)
    assert np.array_equal(Played(tmp_path / "a.npz").imu["t"], imu["t"])


LONG = random_events(60_000)
"""1.2 s, and longer than the sample that is judged."""


@pytest.mark.parametrize(
    ("events", "keys", "name"),
    [
        (EVENTS, [P], "polarity"),
        (LONG, [LONG["p"]], "polarity"),
        (LONG, [1 - LONG["p"]], "polarity"),
        (LONG, [LONG["p"], LONG["t"] // 500_000], "polarity"),
        (LONG, [LONG["y"]], "y"),
    ],
    ids=["a short file", "OFF first", "ON first", "in blocks", "by row"],
)
def test_rows_grouped_by_another_column_are_refused_with_its_name(tmp_path, events, keys, name):
    np.savez(tmp_path / "a.npz", **columns(events[np.lexsort(keys)]))
    with pytest.raises(SourceError, match=f"grouped by {name}, .* sort them by time"):
        open_file(tmp_path / "a.npz")


@pytest.mark.parametrize(
    "change",
    [
        lambda events: events[np.lexsort([events["p"], events["t"] // 40_000])],
        lambda events: make_events(events["t"], events["x"], events["y"], events["t"] > 900_000),
        lambda events: events[events["p"] == 1],
    ],
    ids=["grouped within frames", "a flash", "one polarity"],
)
def test_a_polarity_that_seldom_changes_is_no_fault(tmp_path, change):
    np.savez(tmp_path / "a.npz", **columns(change(LONG)))
    assert Played(tmp_path / "a.npz").is_exactly(change(LONG))
