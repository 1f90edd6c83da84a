import numpy as np
import pytest

from evlive.drivers import make_events
from tests.drivers.files.samples import WRITERS, Played, evt2_words, evt21_words, random_events, write_raw


def times(path):
    played = Played(path)
    assert played.error is None
    return played.events["t"].tolist()


@pytest.mark.parametrize(
    ("name", "start_us", "mean_step_us"),
    [
        ("evt3", 4094 << 12, 30_000),
        ("evt2", (1 << 34) - 9000, 20),
        ("evt21", (1 << 34) - 9000, 20),
        ("dat", (1 << 32) - 9000, 20),
    ],
)
def test_time_runs_on_across_wraps(tmp_path, name, start_us, mean_step_us):
    events = random_events(start_us=0, mean_step_us=mean_step_us)
    events["t"] += start_us - events["t"][0]
    assert Played(WRITERS[name](tmp_path / "file", events), 998).is_exactly(events)


def test_an_evt3_wrap_inside_a_gap_is_counted(tmp_path):
    path = write_raw(
        tmp_path / "file", "evt3", [0x8000 | 4000, 0x6001, 5, 0x2007, 0x8000 | 104, 0x6002, 0x2007]
    )
    assert times(path) == [(4000 << 12) + 1, (1 << 24) + (104 << 12) + 2]


def test_a_fall_in_evt3_time_low_is_no_carry_and_a_repeated_time_high_keeps_it(tmp_path):
    words = [0x8001, 0x6FFF, 5, 0x2007, 0x6FF0, 0x2007, 0x8001, 0x2007, 0x8002, 0x2007]
    assert times(write_raw(tmp_path / "file", "evt3", words)) == [0x1FFF, 0x1FF0, 0x1FF0, 0x2000]


def test_a_small_backward_step_in_evt2_is_no_wrap(tmp_path):
    events = make_events([64_000, 63_900, 64_100], 1, 2, 1)
    assert Played(write_raw(tmp_path / "file", "evt2", evt2_words(events))).is_exactly(events)


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("evt2", [0x10000801, 0x80000001, 0xA0000001, 0xD0000000, *[0xF0001234] * 5, 0xE0000014, 0x10003805]),
        ("evt3", [0x2001, 0x8000, 0x6040, 5, 0xA001, 0xE014, 0xF123, 0xF456, 0x7001, 0xB000, 0x2807]),
    ],
)
def test_trigger_and_other_words_are_skipped_and_an_undated_event_is_counted(tmp_path, encoding, words):
    played = Played(write_raw(tmp_path / "file", encoding, words))
    assert played.is_exactly(make_events([64], 7, 5, 1))
    assert played.dropped == 1


def test_full_vectors_give_every_pixel_and_those_past_the_edge_are_counted(tmp_path):
    words = [0x8000, 0x6000, 9, 0x3800 | 600, 0x4FFF, 0x2001, 0x4FFF, 0x50FF, 0x4FFF]
    played = Played(write_raw(tmp_path / "evt3", "evt3", words))
    assert played.events["x"].tolist() == [*range(600, 612), 1, *range(612, 640)]
    assert (played.events["p"].sum(), played.dropped) == (40, 4)
    played = Played(
        write_raw(tmp_path / "evt21", "evt21", [8 << 60, (1 << 28 | 64 << 11) << 32 | 0xFFFFFFFF])
    )
    assert played.events["x"].tolist() == list(range(64, 96))


@pytest.mark.parametrize(
    ("header", "encoding", "size"),
    [
        ("% system_ID 21\n", "evt2", (640, 480)),
        ("% plugin_name hal_plugin_gen41_evk3\n% system_ID 40\n", "evt3", (640, 480)),
        ("% evt 2.0\n% system_ID 49\n", "evt2", (1280, 720)),
        ("% evt 3.0\r\n% geometry 320x320\r\n", "evt3", (320, 320)),
        ("% evt 2.0\n% format EVT3;height=720;width=1280\n% system_ID 21\n% end\n", "evt3", (1280, 720)),
    ],
)
def test_a_header_is_read_in_the_vendors_order_of_authority(tmp_path, header, encoding, size):
    played = Played(write_raw(tmp_path / "file", encoding, [], header))
    assert (played.source.format, played.size) == (encoding, size)


def test_data_may_start_with_a_percent_sign(tmp_path):
    events = make_events([ord("%") << 6], 1, 2, 1)
    assert Played(write_raw(tmp_path / "file", "evt2", evt2_words(events), "% system_ID 21\n")).is_exactly(
        events
    )


@pytest.mark.parametrize(
    "header", ["% format EVT21;endianness=legacy;height=480;width=640\n", "% evt 2.1\n% system_ID 49\n", None]
)
def test_legacy_evt21_has_its_halves_swapped(tmp_path, header):
    events = random_events()
    words = [(word & 0xFFFFFFFF) << 32 | word >> 32 for word in evt21_words(events)]
    assert Played(write_raw(tmp_path / "file", "evt21", words, header)).is_exactly(events)


@pytest.mark.parametrize("name", ["evt2", "evt21", "evt3", "dat"])
def test_garbage_ends_the_file_at_one_position_for_any_chunking(tmp_path, name):
    events = random_events()
    path = WRITERS[name](tmp_path / "file", events)
    path.write_bytes(path.read_bytes() + np.random.default_rng(0).bytes(4000))
    whole, in_pieces = Played(path), Played(path, 24)
    assert "damaged at byte" in whole.error
    assert (whole.error, whole.events.tolist()) == (in_pieces.error, in_pieces.events.tolist())
    assert np.array_equal(whole.events[: len(events)], events)
