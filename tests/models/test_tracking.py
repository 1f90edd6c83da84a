"""The tracker alone: events are drawn by hand, and a script plays the model."""

import itertools
import math
from dataclasses import dataclass, field

import numpy as np
import pytest

from evlive.drivers.packets import make_events, make_imu
from evlive.drivers.windows import Window
from evlive.models.tracking import Sighting, State, Tracker, TrackerParameters

SIZE = (320, 240)
IMAGE = (0, 0, *SIZE)
BOX = (120.0, 80.0, 60.0, 72.0)
# Windows a second, windows between two looks, and windows that a look takes.
EVERY_WINDOW, FAST, SLOW_JOB = (30, 1, 0), (240, 1, 0), (30, 3, 2)
PACES = pytest.mark.parametrize("pace", [EVERY_WINDOW, FAST, SLOW_JOB], ids=["30 Hz", "240 Hz", "slow job"])


@dataclass
class Scene:
    """For `seconds`: the events in some regions, and what the model says. Both may be functions of the
    share of the scene that has passed.
    """

    seconds: float
    regions: object = ()
    """Each is a box, events per pixel and second, and the share of them that are ON."""
    sightings: object = (BOX,)
    score: float = 0.999
    extras: dict = field(default_factory=dict)


def moves(seconds=0.6, **changes):
    return Scene(seconds, [(BOX, 3.0, 0.5)], **changes)


def rests(seconds, noise_hz=0.0, **changes):
    """The model goes on seeing the imprint."""
    return Scene(seconds, [(IMAGE, noise_hz, 0.5)], **changes)


def sweep(seconds, events_per_px=2.0, on_share=1.0, across=(100, 200), **changes):
    """An edge crosses from left to right. The model sees the thing throughout."""
    width = 6

    def edge(share):
        left = across[0] + share * (across[1] - across[0] - width)
        return [((left, 50, width, 130), events_per_px * (across[1] - across[0]) / width / seconds, on_share)]

    return Scene(seconds, edge, **changes)


class Player:
    def __init__(self, pace=EVERY_WINDOW, **parameters):
        self.tracker = Tracker(TrackerParameters(**parameters), itertools.count(1))
        self.rate_hz, self._period, self._delay = pace
        self._rng = np.random.default_rng(0)
        self._index, self._answers = 0, {}
        self.now_us = 0
        self.looks, self.camera_turns = True, False

    def play(self, *scenes):
        """The ids that were reported during the last scene, in each window."""
        for scene in scenes:
            count = max(1, round(scene.seconds * self.rate_hz))
            history = [self._step(scene, step / count, 1 / count) for step in range(count)]
        return history

    @property
    def ids(self):
        return tuple(self.tracker.reported())

    @property
    def track(self):
        (track,) = self.tracker.reported().values()
        return track

    def _step(self, scene, share, span):
        self._index += 1
        start_us, self.now_us = self.now_us, round(self._index * 1e6 / self.rate_hz)
        parts = 16 if callable(scene.regions) else 1
        events = np.concatenate(
            [make_events()]
            + [
                self._draw(*region, 1 / self.rate_hz / parts)
                for part in range(parts)
                for region in at(scene.regions, share + span * part / parts)
            ],
            dtype=make_events().dtype,
        )
        self.tracker.watch(Window(self._index, start_us, self.now_us, events, make_imu()), events, SIZE, 0.0)
        if self.looks and self._index % self._period == 0:
            boxes = at(scene.sightings, share + span)
            found = [Sighting(box, scene.score, None, **scene.extras) for box in boxes]
            self._answers[self._index + self._delay] = found, self.now_us
        if self._index in self._answers:
            self.tracker.update(*self._answers.pop(self._index), camera_turns=self.camera_turns)
        return self.ids

    def _draw(self, box, rate_hz, on_share, dt_s):
        left, top, width, height = box
        x, y, on = self._rng.random((3, self._rng.poisson(rate_hz * width * height * dt_s)))
        x, y = (left + width * x).astype(int), (top + height * y).astype(int)
        inside = (x >= 0) & (x < SIZE[0]) & (y >= 0) & (y < SIZE[1])
        return make_events(0 * x[inside], x[inside], y[inside], on[inside] < on_share)


def at(value, share):
    return value(share) if callable(value) else value


def travel(seconds, *paths):
    """Boxes of BOX's size that go from one (left, top) to another. The first hides those behind it."""

    def boxes(share):
        return [
            (*(np.add(start, share * np.subtract(end, start))).tolist(), *BOX[2:]) for start, end in paths
        ]

    def visible(share):
        front, *others = boxes(share)
        return [front] + [box for box in others if abs(box[0] - front[0]) > 25]

    return Scene(seconds, lambda share: [(box, 3.0, 0.5) for box in boxes(share)], visible)


MOUTH = (138, 130, 24, 12)
LAMP = [(IMAGE, 30.0, 1.0)]

STORIES = {
    "moves": ([moves()], State.SEEN),
    "comes to rest": ([moves(), rests(2)], State.HELD),
    "rests in noise": ([moves(), rests(3, noise_hz=0.05)], State.HELD),
    "fades at rest": ([moves(), rests(0.2), rests(2, noise_hz=0.05, sightings=())], State.HELD),
    "moves one part": ([moves(), Scene(2, [(MOUTH, 8.0, 0.5)])], State.SEEN),
    "moves again": ([moves(), rests(1), moves()], State.SEEN),
    "a lamp is switched": ([moves(), rests(0.5), Scene(1 / 15, LAMP), rests(1)], State.HELD),
    "something passes by": ([moves(), rests(0.3), sweep(0.4, across=(20, 118)), rests(1)], State.HELD),
    "an imprint": ([rests(2)], None),
    "an imprint in noise": ([rests(3, noise_hz=0.05, extras={"events": 4000})], None),
    "a few events": ([Scene(0.3, [(BOX, 0.005, 0.5)])], None),
    "a poor likeness": ([moves(1, score=0.8)], None),
    "a negative": ([Scene(1, [(MOUTH, 8.0, 0.5)], extras={"negative": True})], None),
    "a negative that plainly moves": ([moves(extras={"negative": True})], State.SEEN),
    "first found under a sweep": ([sweep(0.5), rests(0.5)], None),
    "a fair likeness comes to rest": ([moves(score=0.92), rests(5.5, score=0.92)], None),
    "is covered quickly": ([moves(), rests(0.3), sweep(1 / 30), rests(0.5)], None),
    "is covered slowly": ([moves(), rests(0.3), sweep(2), rests(0.3)], None),
    "is covered while it moves": ([moves(), sweep(0.1), rests(0.5)], None),
    "is covered faintly": ([moves(), rests(0.3), sweep(0.4, events_per_px=0.3), rests(0.5)], None),
    "is covered by a texture": (
        [moves(), Scene(0.2, [(BOX, 20.0, 0.5)], ()), rests(0.5, sightings=())],
        None,
    ),
    "stays covered": ([moves(), sweep(0.3), rests(4, noise_hz=0.05, extras={"events": 8000})], None),
    "stays under a cover that stirs": (
        [moves(), sweep(0.3), rests(0.6, extras={"negative": True}), moves(extras={"negative": True})],
        None,
    ),
    "is uncovered": ([moves(), sweep(0.3), rests(0.6), sweep(0.3, on_share=0), rests(1)], State.HELD),
    "moves after a sweep": ([moves(), sweep(0.3), rests(0.6), moves()], State.SEEN),
    "leaves": ([moves(), travel(0.8, ((120, 80), (330, 80))), rests(0.3, sightings=())], None),
}


@PACES
@pytest.mark.parametrize("story", STORIES)
def test_how_a_story_ends(story, pace):
    scenes, state = STORIES[story]
    player = Player(pace)
    player.play(*scenes)
    assert {key: track.state for key, track in player.tracker.reported().items()} == (
        {1: state} if state else {}
    )


@pytest.mark.parametrize(
    ("scenes", "states"),
    [
        ([moves(), rests(0.2)], ["CANDIDATE", "SEEN", "HELD"]),
        ([moves(), moves(0.07, sightings=()), moves()], ["CANDIDATE", "SEEN", "MISSED", "SEEN"]),
        ([moves(), sweep(0.2), rests(0.4)], ["CANDIDATE", "SEEN", "HELD", "SWEPT", "LOST"]),
        ([rests(0.5)], ["CANDIDATE", "ENDED"]),
    ],
)
def test_the_states_that_a_track_goes_through(scenes, states):
    player, first, seen = Player(), None, []
    for scene in scenes:
        count = round(scene.seconds * player.rate_hz)
        for step in range(count):
            player._step(scene, step / count, 1 / count)
            first = first or player.tracker.tracks[0]
            seen.append(first.state.name)
    assert [state for state, _ in itertools.groupby(seen)] == states


@PACES
@pytest.mark.parametrize("noise_hz", [0, 10 / math.prod(SIZE), 0.02, 0.12])
def test_noise_does_not_renew_the_time(noise_hz, pace):
    player = Player(pace)
    player.play(rests(0.5, noise_hz, sightings=()), Scene(0.6, [(BOX, 3.0, 0.5), (IMAGE, noise_hz, 0.5)]))
    stopped_us = player.now_us
    assert set(player.play(rests(4, noise_hz))) == {(1,)}
    assert player.track.t_us == pytest.approx(stopped_us, abs=150_000)
    assert not player.track.needs_look


def test_a_hot_pixel_does_not_renew_the_time():
    player = Player()
    player.play(moves(), Scene(2, [((150, 100, 1, 1), 1000.0, 1.0)]))
    assert player.track.t_us < 700_000


def test_noise_of_one_polarity_is_no_sweep():
    player = Player()
    player.play(moves(), Scene(20, [(IMAGE, 0.1, 1.0)]))
    assert player.ids == (1,)


@pytest.mark.parametrize(("hold_s", "held_s"), [(300, 300), (math.inf, 2000)])
def test_the_hold_lasts_as_long_as_it_is_set_to(hold_s, held_s):
    player = Player((2, 1, 0), hold_s=hold_s)
    player.play(moves(3))
    history = player.play(rests(2000, noise_hz=10 / math.prod(SIZE)))
    assert history.count((1,)) / 2 == pytest.approx(held_s, abs=1)
    assert set(history) <= {(1,), ()}


def test_without_looks_a_quiet_track_stays_and_a_busy_one_goes():
    player = Player()
    player.play(moves(), rests(0.2))
    player.looks = False
    assert set(player.play(rests(2))) == {(1,)}
    assert player.play(moves(0.7))[-1] == ()


@PACES
def test_two_that_cross_keep_their_ids(pace):
    player = Player(pace)
    player.play(travel(2.4, ((10, 80), (250, 80)), ((250, 90), (10, 90))))
    assert {key: round(track.box[0] / 250) for key, track in player.tracker.reported().items()} == {
        1: 1,
        2: 0,
    }


@PACES
def test_two_that_touch_and_part_keep_their_ids(pace):
    player = Player(pace)
    apart, close = [(30, 80), (230, 80)], [(112, 80), (148, 80)]
    player.play(travel(1, *zip(apart, close, strict=True)))
    assert set(player.play(travel(0.5, *zip(close, close, strict=True)))) == {(1, 2)}
    assert set(player.play(travel(1, *zip(close, apart, strict=True)))) == {(1, 2)}
    assert player.tracker.reported()[1].box[0] < 50


def test_whoever_enters_where_another_left_gets_a_new_id():
    player = Player()
    player.play(travel(1, ((150, 80), (320, 80))), travel(1, ((320, 80), (150, 80))))
    assert player.ids == (2,)


@pytest.mark.parametrize(("part_size", "ids"), [(0.5, (1,)), (0.0, (1, 2))])
def test_a_small_thing_that_begins_inside_another_is_a_part_of_it(part_size, ids):
    player = Player(part_size=part_size)
    player.play(moves(), moves(sightings=[BOX, (125, 90, 20, 24)]))
    assert player.ids == ids


def test_two_sightings_of_one_thing_and_a_broken_one_make_one_track():
    player = Player()
    player.play(moves(sightings=[BOX, (124, 83, 60, 72), (math.nan, 0, 9, 9)]))
    assert player.ids == (1,)


def test_no_more_tracks_are_kept_than_allowed():
    boxes = [(10.0 + 75 * place, 80.0, 60.0, 72.0) for place in range(4)]
    player = Player(max_tracks=3)
    player.play(Scene(0.5, [(box, 3.0, 0.5) for box in boxes], boxes))
    assert player.ids == (1, 2, 3)


@pytest.mark.parametrize(("hidden_s", "kept_for_s"), [(0.0, 0.0), (2.0, 2.0)])
def test_a_thing_that_another_covers_is_kept_for_a_while_with_its_true_age(hidden_s, kept_for_s):
    def beside(share):
        return (BOX[0] + 70 - 50 * share, *BOX[1:])

    player, both = Player(hidden_s=hidden_s, duplicate_share=1.0), [((120, 80, 130, 72), 3.0, 0.5)]
    player.play(Scene(1, both, [BOX, beside(0)]), Scene(1, both, lambda share: [BOX, beside(share)]))
    history = player.play(Scene(1, both, [beside(1)]))
    if hidden_s:
        hidden = player.tracker.reported()[1]
        assert (hidden.state, hidden.t_us) == (State.HIDDEN, 2_000_000)
    history += player.play(Scene(2, both, [beside(1)]))
    assert history.count((1, 2)) / player.rate_hz == pytest.approx(kept_for_s, abs=0.3)
    assert player.ids == (2,)


@pytest.mark.parametrize(
    ("before", "camera_turns", "kept_for_s"),
    [([moves(), rests(5)], True, 2), ([moves(), rests(5)], False, 0), ([moves()], True, 0)],
    ids=["at rest", "the camera is still", "on the move"],
)
def test_a_turning_camera_excuses_only_a_thing_at_rest_and_only_for_a_while(before, camera_turns, kept_for_s):
    player = Player(hidden_at_rest_s=2.0)
    player.play(*before)
    player.camera_turns = camera_turns
    history = player.play(Scene(3, [(BOX, 3.0, 0.5)], ()))
    assert history.count((1,)) / player.rate_hz == pytest.approx(kept_for_s, abs=0.35)
