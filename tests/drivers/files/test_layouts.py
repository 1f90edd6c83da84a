"""Files as publishers and tools lay them out."""

import zipfile

import h5py
import hdf5plugin
import numpy as np
import pytest
import scipy.io

from evlive.drivers import SourceError
from evlive.drivers.files import companion_files, is_recording, open_file
from tests.drivers.files.samples import WRITERS, Played, columns, random_events, random_imu

EVENTS = random_events(width=200, height=150)
"""They fill no sensor, so that a size must come from the layout."""
T, X, Y, P = (EVENTS[name].astype(np.int64) for name in "txyp")
IMU = random_imu(EVENTS)
CALIB = "199.0 198.8 132.2 110.7 -0.368 0.151 -0.0003 -0.0008 0.0\n"
DSEC_CAMERA = """  {}:
    camera_type: event
    camera_matrix:
    - {}
    - 555.8
    - 342.5
    - 215.2
    distortion_model: radtan
    distortion_coeffs: [-0.09, 0.18, -0.0006, 0.0004]
    resolution: [640, 480]
"""


def write_h5(path, arrays, compression=None, **attributes):
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        file.attrs.update(attributes)
        for name, values in arrays.items():
            file.create_dataset(name, data=values, **(compression if compression and np.ndim(values) else {}))
    return path


def under(group, **arrays):
    return {f"{group}/{name}": values for name, values in arrays.items()}


def write_rows(path, header, *table, separator=" "):
    rows = (separator.join(map(str, row)) + "\n" for row in zip(*table, strict=True))
    path.write_text(header + "".join(rows))
    return path


def assert_imu(found, expected=IMU):
    assert np.array_equal(found["t"], expected["t"])
    for name in ("gyro", "accel"):
        np.testing.assert_allclose(found[name], expected[name], atol=1e-5)


@pytest.mark.parametrize(("side", "focal_px"), [("left", 555.6), ("right", 553.4)])
def test_dsec_has_its_offset_and_the_lens_of_its_side(tmp_path, side, focal_px):
    arrays = under("events", t=(T - 5000).astype("u4"), x=X, y=Y, p=P) | {
        "t_offset": 5000,
        "ms_to_idx": [0, 9],
    }
    path = write_h5(tmp_path / "events" / side / "events.h5", arrays, hdf5plugin.Blosc("zstd"))
    calibration = tmp_path / "calibration" / "cam_to_cam.yaml"
    calibration.parent.mkdir()
    calibration.write_text(
        "intrinsics:\n" + DSEC_CAMERA.format("cam0", 555.6) + DSEC_CAMERA.format("cam3", 553.4)
    )
    played = Played(path)
    assert played.is_exactly(EVENTS)
    assert (played.size, played.source.sensor.lens.fx_px) == ((640, 480), focal_px)
    assert companion_files(path) == [calibration]


@pytest.mark.parametrize(
    ("arrays", "attributes", "size", "layout"),
    [
        (under("events", **columns(EVENTS)) | {"ms_to_idx": [0, 9]}, {}, (1280, 720), "TUM-VIE"),
        (under("events", **columns(EVENTS), width=304, height=240), {}, (304, 240), "RVT"),
        (
            under("events", ts=T / 1e6, xs=X, ys=Y, ps=P == 1),
            {"sensor_resolution": [260, 346]},
            (346, 260),
            "event_utils",
        ),
    ],
)
def test_an_hdf5_layout_gives_its_size(tmp_path, arrays, attributes, size, layout):
    played = Played(write_h5(tmp_path / "a.h5", arrays, hdf5plugin.Zstd(), **attributes))
    assert played.is_exactly(EVENTS)
    assert (played.size, played.source.grounds["layout"]) == (size, layout)


def test_mvsec_gives_the_imu_of_the_chosen_camera(tmp_path):
    matrix, imu = np.c_[X, Y, T / 1e6, 2 * P - 1], np.c_[IMU["accel"], IMU["gyro"]]
    arrays = under("davis/left", events=matrix[:9], imu=imu * 0, imu_ts=IMU["t"] / 1e6)
    path = write_h5(
        tmp_path / "a.h5", arrays | under("davis/right", events=matrix, imu=imu, imu_ts=IMU["t"] / 1e6)
    )
    with pytest.raises(SourceError, match="--stream: davis/left/events, davis/right/events"):
        open_file(path)
    played = Played(path, stream="right")
    assert played.is_exactly(EVENTS)
    assert played.size == (346, 260)
    assert_imu(played.imu)


def test_m3ed_gives_its_lens_and_its_imu_turned_into_the_cameras_frame(tmp_path):
    imu_pose, camera_pose = np.eye(4)[[1, 2, 0, 3]], np.diag([-1.0, -1, 1, 1])
    to_imu = (imu_pose.T @ camera_pose)[:3, :3].T
    lens = {
        "intrinsics": [1030.0, 1031, 630, 360],
        "distortion_coeffs": [-0.1, 0.2, 0, 0],
        "resolution": [1280, 720],
    }
    arrays = {
        **under("prophesee/left", **columns(EVENTS[:9])),
        **under("prophesee/right", **columns(EVENTS), ms_map_idx=[0, 9]),
        **under("prophesee/right/calib", **lens, distortion_model="radtan", T_to_prophesee_left=camera_pose),
        **under("ovc/imu", ts=IMU["t"], omega=IMU["gyro"] @ to_imu, accel=IMU["accel"] @ to_imu),
        "ovc/imu/calib/T_to_prophesee_left": imu_pose,
    }
    played = Played(write_h5(tmp_path / "a.h5", arrays), stream="right")
    assert played.is_exactly(EVENTS)
    assert (played.size, played.source.sensor.lens.fy_px) == ((1280, 720), 1031)
    assert_imu(played.imu)


def test_an_imu_under_unknown_names_is_not_dropped_in_silence(tmp_path, caplog):
    Played(write_h5(tmp_path / "a.h5", columns(EVENTS) | {"imu/rates": IMU["gyro"]}))
    assert "imu/rates is not used" in caplog.text


def test_bs_ergb_counts_in_32nds_of_a_pixel_but_a_file_with_the_same_names_need_not(tmp_path):
    np.savez(tmp_path / "a.npz", x=X * 32 + 9, y=Y * 32, timestamp=T, polarity=P)
    np.savez(tmp_path / "b.npz", x=X, y=Y, timestamp=T, polarity=P)
    for name, size in (("a.npz", (970, 625)), ("b.npz", (200, 150))):
        played = Played(tmp_path / name)
        assert played.is_exactly(EVENTS)
        assert played.size == size


@pytest.mark.parametrize(
    "variables",
    [
        {"ts": T, "x": X, "y": 179 - Y, "pol": P},
        {"TD": {"ts": T, "x": X + 1, "y": Y + 1, "p": P + 1}},
        {"TD": {"ts": T, "x": X, "y": Y, "p": 2 * P - 1}},
        {"events": np.c_[T / 1e6, X, Y, P], "note": "run 3"},
    ],
    ids=["ASL-DVS", "a struct that counts from one", "a struct that does not", "a matrix"],
)
def test_matlab_files_are_read_upright(tmp_path, variables):
    scipy.io.savemat(tmp_path / "a.mat", variables, oned_as="column", do_compression=True)
    assert Played(tmp_path / "a.mat").is_exactly(EVENTS)


@pytest.mark.parametrize("first_pixel", [0, 1])
def test_matlab_pixels_that_end_just_beyond_a_sensor_count_from_one(tmp_path, first_pixel):
    events = random_events(width=346, height=260)
    shifted = {side: events[side] + first_pixel for side in "xy"}
    scipy.io.savemat(tmp_path / "a.mat", columns(events) | shifted)
    assert Played(tmp_path / "a.mat").is_exactly(events)


@pytest.fixture
def ecd(tmp_path):
    folder = tmp_path / "ecd"
    folder.mkdir()
    write_rows(folder / "events.txt", "", T / 1e6, X, Y, P)
    write_rows(folder / "imu.txt", "", IMU["t"] / 1e6, *IMU["accel"].T, *IMU["gyro"].T)
    write_rows(folder / "groundtruth.txt", "", IMU["t"] / 1e6, *IMU["accel"].T, *IMU["gyro"].T, IMU["t"] * 0)
    (folder / "calib.txt").write_text(CALIB)
    (folder / "images.txt").write_text("0.1 images/frame_00000000.png\n")
    return folder


def test_the_event_camera_dataset_opens_as_a_folder_a_file_or_a_zip(tmp_path, ecd):
    with zipfile.ZipFile(tmp_path / "ecd.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for path in ecd.iterdir():
            archive.write(path, path.name)
        archive.writestr("__MACOSX/._events.txt", bytes(100))
    for path in (ecd, ecd / "events.txt", tmp_path / "ecd.zip"):
        played = Played(path)
        assert played.is_exactly(EVENTS)
        assert (played.size, played.source.sensor.lens.cx_px) == ((240, 180), 132.2)
        assert_imu(played.imu)
    assert companion_files(ecd / "events.txt") == [ecd / "imu.txt", ecd / "calib.txt"]
    assert [path.name for path in ecd.iterdir() if is_recording(path)] == ["events.txt"]


def test_a_sidecars_header_overrides_the_usual_columns(ecd):
    header = "# id timestamp ang_vel_x ang_vel_y ang_vel_z lin_acc_x lin_acc_y lin_acc_z\n"
    write_rows(ecd / "imu.txt", header, range(len(IMU)), IMU["t"] / 1e6, *IMU["gyro"].T, *IMU["accel"].T)
    assert_imu(Played(ecd).imu)


def test_a_sidecar_with_its_columns_in_another_order_is_not_believed(ecd, caplog):
    write_rows(ecd / "imu.txt", "", IMU["t"] / 1e6, *IMU["gyro"].T, *np.tile([0, -9.8, 0], (len(IMU), 1)).T)
    assert not Played(ecd).source.sensor.has_imu
    assert "reading gravity" in caplog.text


def test_sidecars_that_make_no_sense_cost_a_warning_and_not_the_events(ecd, caplog):
    for name in ("imu.txt", "calib.txt"):
        (ecd / name).write_text("see the other disk\n")
    played = Played(ecd)
    assert played.is_exactly(EVENTS)
    assert not played.source.sensor.has_imu
    assert "imu.txt is not used" in caplog.text
    assert "calib.txt is not used" in caplog.text


@pytest.mark.parametrize(
    ("legend", "table", "separator"),
    [
        (" timestamp(int32 us) x y polarity(off/on=0/1)", (T, X, 179 - Y, P), " "),
        (
            " timestamp(float s) x y polarity(off/on=-1/+1), Special event (1=special, 0=normal)",
            (T / 1e6, X, 179 - Y, 2 * P - 1, P * 0),
            ",",
        ),
        ("x,y,polarity(off/on=0/1),(flipped),timestamp(int32,us)", (X, 179 - Y, 1 - P, T), ","),
        (
            "x y polarity(off/on=0/1) timestamp(int32 us) special(1=special,0=normal)",
            (X, 179 - Y, P, T, P * 0),
            " ",
        ),
    ],
    ids=range(4),
)
def test_jaers_text_is_turned_upright_and_has_its_imu(tmp_path, legend, table, separator):
    header = f"# created Mon Jan 4 10:00:00 CET 2021\n# dvs-events: One event per line: {legend}\n"
    path = write_rows(tmp_path / "walk-events.txt", header, *table, separator=separator)
    header = (
        "# imu-samples: One measurement per line: timestamp(us) ax(g) ay(g) az(g) gx(d/s) gy(d/s) gz(d/s)\n"
    )
    device = np.c_[IMU["accel"] / 9.80665, np.degrees(IMU["gyro"])] * np.tile([-1, 1, -1], 2)
    write_rows(tmp_path / "walk-imu.txt", header, IMU["t"], *device.T)
    played = Played(path)
    assert played.is_exactly(EVENTS)
    assert_imu(played.imu)


def test_v2es_column_of_labels_is_passed_over(tmp_path):
    header = (
        "#!events.txt\n# This is a text DVS created by v2e\n"
        "# Format is time (float s), x, y, polarity (0=off, 1=on), signal/noise (1/0)\n# User name: a\n"
    )
    assert Played(write_rows(tmp_path / "a", header, T / 1e6, X, Y, P, X % 2)).is_exactly(EVENTS)


def test_thu_eact_50s_rows_of_polarity_zero_are_counted_even_if_they_are_most(tmp_path):
    is_event = X % 3 == 0
    played = Played(
        write_rows(tmp_path / "a.csv", "", Y, X, X * 20, (2 * P - 1) * is_event, T, separator=",")
    )
    assert played.is_exactly(EVENTS[is_event])
    assert (played.size, played.dropped) == ((1280, 800), (~is_event).sum())


@pytest.mark.parametrize("per_us", [1, 1e-6])
def test_frames_written_row_by_row_keep_their_columns(tmp_path, per_us):
    order = np.lexsort((Y, T // 10_000))
    played = Played(write_rows(tmp_path / "a", "", T[order] * per_us, X[order], Y[order], P[order]))
    assert played.is_exactly(EVENTS[order])


def test_a_known_sensor_transposed_is_pointed_out(tmp_path, caplog):
    events = random_events(width=346, height=260)
    Played(write_rows(tmp_path / "a", "", *(events[name] for name in "tyxp")))
    assert "346x260, transposed" in caplog.text


def test_nmnist_has_its_size_and_its_overflow_records(tmp_path):
    events = random_events(300, width=30, height=30)
    data = WRITERS["nmnist"](tmp_path / "a.bin", events).read_bytes()
    (tmp_path / "a.bin").write_bytes(data[:500] + bytes([0, 240, 0, 0, 0]) + data[500:])
    events["t"][100:] += 1 << 13
    played = Played(tmp_path / "a.bin", 64)
    assert played.is_exactly(events)
    assert played.size == (34, 34)


def test_a_zip_of_two_recordings_needs_a_choice(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.write(WRITERS["text"](tmp_path / "a", EVENTS[:500]), "run/left.csv")
        archive.write(WRITERS["text"](tmp_path / "a", EVENTS[500:]), "run/right.csv")
    with pytest.raises(SourceError, match=r"--stream: run/left\.csv, run/right\.csv"):
        open_file(tmp_path / "a.zip")
    assert Played(tmp_path / "a.zip", stream="right.csv").is_exactly(EVENTS[500:])


@pytest.mark.parametrize(
    "content",
    [
        "t,gx,gy,gz\n5000000,n/a,0,0\n5001000,0,0.5,1\n5002000,0,0.5,1\n",
        "5000000 0 0.5 -0.2\n5001000 0 0.5 -0.2\n",
        "5000000 0.1 0.5 0.2\n5001000 0.1 0.5 0.2\n",
        "class,startTime_usec,endTime_usec\n1,80048239,85092709\n",
        "frame,x,y,w,h,class\n1,20,30,40,50,0\n2,20,30,40,50,1\n",
        "t_us,x,y,visible\n33333,101,91,1\n66666,102,90,0\n",
        "0 0.5 0.5 0.1 0.2\n1 0.4 0.5 0.1 0.2\n",
        '{"t_us": 5, "box": [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]}\n',
        "# Notes\n\nNothing moved.\n",
        CALIB,
        "",
    ],
)
def test_logs_labels_and_notes_are_no_recordings(tmp_path, content):
    (tmp_path / "a.txt").write_text(content)
    assert not is_recording(tmp_path / "a.txt")


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.npy", ""), ("a.MP4", ""), ("a.csv", "t,x,y,p\n"), ("a.csv", "t,x,y,p\n5,1,2,up\n")],
)
def test_a_recording_with_nothing_to_read_is_still_one(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    assert is_recording(tmp_path / name)


def test_boxes_and_maps_are_no_recordings_but_a_damaged_or_ambiguous_one_is(tmp_path):
    np.save(
        tmp_path / "a_bbox.npy", np.zeros(3, [(name, "f4") for name in ("t", "x", "y", "w", "h", "class_id")])
    )
    write_h5(tmp_path / "rectify_map.h5", {"rectify_map": np.zeros((48, 64, 2))})
    assert not any(map(is_recording, tmp_path.iterdir()))
    (tmp_path / "empty.raw").touch()
    (tmp_path / "cut").write_bytes(WRITERS["npz"](tmp_path / "whole", EVENTS).read_bytes()[:500])
    write_rows(tmp_path / "ms", "", T / 1000, X, Y, P)
    assert all(is_recording(tmp_path / name) for name in ("empty.raw", "cut", "whole", "ms"))
    with pytest.raises(SourceError, match=r"several recordings \(cut, empty\.raw"):
        open_file(tmp_path)


@pytest.mark.parametrize("is_compressed", [False, True])
def test_a_matlab_file_with_a_blank_stretch_is_refused(tmp_path, is_compressed):
    scipy.io.savemat(tmp_path / "a.mat", columns(EVENTS), do_compression=is_compressed)
    data = (tmp_path / "a.mat").read_bytes()
    (tmp_path / "a.mat").write_bytes(data[:176] + bytes(64) + data[240:])
    with pytest.raises(SourceError, match="damaged"):
        open_file(tmp_path / "a.mat")
