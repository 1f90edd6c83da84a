import numpy as np

from evlive.models.actions import clips, sampling


def greedy_keyframes(frames, count):
    return sampling.greedy_keyframes(np.array(frames), count)


def cut_clip(frames, keyframes, side, trail=None):
    return clips.cut_clip(np.array(frames), keyframes, side, trail)


def trail_of(lefts):
    """Of someone whose box is a blob's."""
    trail = np.zeros((len(lefts), 15, 2))
    trail[:, -2:] = [((left, 26), (left + 12, 38)) for left in lefts]
    return trail


def blob(left=40, level=1.0, side=12):
    image = np.zeros((64, 128), np.float32)
    image[26 : 26 + side, left : left + side] = level
    return image


def test_a_brief_movement_is_picked_first():
    frames = [blob(level=0.1)] * 32
    frames[13] = blob()
    assert greedy_keyframes(frames, 1) == [13]


def test_of_two_frames_with_as_much_movement_the_sharper_is_picked():
    assert greedy_keyframes([blob(level=0.5, side=24), blob(level=1.0, side=12)], 1) == [1]


def test_equal_frames_are_picked_far_apart():
    assert np.diff(greedy_keyframes([blob()] * 32, 8)).min() >= 3


def test_a_frame_that_looks_different_beats_a_copy():
    frames = [blob()] * 32
    frames[27] = blob(left=90, level=0.9)
    assert 27 in greedy_keyframes(frames, 2)


def test_too_few_frames_are_repeated_in_order():
    assert greedy_keyframes([blob()] * 2, 4) == [0, 0, 1, 1]


def test_a_clip_is_the_same_wherever_the_subject_stands():
    here, there = (cut_clip([blob(left)] * 10, 4, 48).pixels.astype(int) for left in (20, 90))
    assert here[..., 1].max() > 200
    assert np.abs(here - there).max() <= 1


def test_the_crop_glides_with_someone_who_crosses_the_view():
    clip = cut_clip([blob(left) for left in range(5, 101, 3)], 8, 48)
    assert clip.crops[0, 2] < 40
    assert (clip.pixels[:, 24, 24, 1] > 200).all()


def test_nothing_at_all_gives_an_empty_clip():
    assert not cut_clip([blob(level=0.0)] * 6, 8, 48).pixels[..., :3].any()


def test_a_persons_keyframes_and_crop_ignore_a_livelier_neighbour():
    alone = [blob(20, 0.3 + 0.3 * (index == 5)) for index in range(32)]
    both = [own + blob(100, 3.0 * (index > 20)) for index, own in enumerate(alone)]
    first, second = (cut_clip(frames, 8, 48, trail_of([20] * 32)) for frames in (alone, both))
    assert 5 in second.keyframes
    assert np.array_equal(first.pixels, second.pixels)


def test_the_crop_follows_a_person_who_was_found_late_and_who_leaves_the_grid():
    lefts = np.r_[[80] * 12, 80:140:3]
    trail = trail_of(lefts)
    trail[:10] = np.nan
    clip = cut_clip([blob(left) for left in lefts], 8, 48, trail)
    offsets = lefts[clip.keyframes] + 6 - (clip.crops[:, 0] + clip.crops[:, 2] / 2)
    assert abs(offsets).max() < clip.crops[0, 2] / 3
    assert not cut_clip([blob()] * 8, 8, 48, trail_of([500] * 8)).pixels[..., :3].any()
