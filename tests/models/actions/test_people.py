import numpy as np
import pytest

from evlive.models.actions import Action, PersonAction
from evlive.models.actions.cast import Cast
from evlive.models.actions.recognizer import ActionContract, Decision, Opinion, Recognizer
from evlive.models.actions.trails import joint_features, partner_of
from evlive.models.people import Person

LABELS = ("idle", "other", "wave", "kick", "hug")
CONTRACT = ActionContract(labels=LABELS, subject="person", paired=("hug",), aimed=("kick",))


def trail(x, height=40.0, frames=32):
    points = np.random.default_rng(0).uniform((x - 5, 10), (x + 5, 10 + height), (frames, 15, 2))
    points[:, -2:] = (x - height / 6, 10), (x + height / 6, 10 + height)
    return points


def seen(*labels, rest="idle", partners=None):
    """The people, of whom the first is the largest, and the scene's action."""
    cast, sure = Cast(CONTRACT), lambda label: np.equal(LABELS, label) * 1.0
    opinions = {i: Opinion(sure(label), (partners or {}).get(i)) for i, label in enumerate(labels) if label}
    for t_us in (0, 200_000, 400_000):
        cast.update(Decision(opinions, sure(rest), t_us), 0.5)
    ids = range(len(labels))
    people = [Person(i, 1, 0, (0, 0, 40, 100 - i), (), None, None, cast.of_person(i, ids)) for i in ids]
    return [person.action for person in people], cast.of_scene(people)


@pytest.mark.parametrize(
    ("labels", "rest", "expected"),
    [
        ((), "idle", "idle"),
        ((), "wave", "other"),
        (("idle",), "kick", "other"),
        (("wave", "kick"), "idle", "wave"),
        (("idle", "kick"), "other", "kick"),
        (("other", "kick"), "idle", "kick"),
        (("idle", "other"), "idle", "other"),
        (("idle", None), "idle", None),
    ],
)
def test_the_scene_has_the_largest_active_persons_action_and_no_name_without_one(labels, rest, expected):
    _, scene = seen(*labels, rest=rest)
    assert (scene and scene.label) == expected
    assert scene is None or type(scene) is Action


def test_only_what_is_done_with_or_to_somebody_who_is_there_has_a_partner():
    actions, _ = seen("hug", "hug", "wave", "kick", "kick", partners={0: 1, 1: 0, 2: 3, 3: 2, 4: 99})
    assert all(isinstance(action, PersonAction) for action in actions)
    assert [action.partner_id for action in actions] == [1, 0, None, 2, None]


def test_a_partner_is_the_nearest_and_neither_far_off_nor_far_behind():
    assert partner_of(1, {1: trail(50), 2: trail(90), 3: trail(25)}) == 3
    assert partner_of(1, {1: trail(50), 2: trail(150), 3: trail(55, height=12)}) is None


def test_the_joint_models_input_ignores_place_size_and_which_side_is_left():
    pair = np.array([[trail(50, 400), trail(300, 400)]])
    swapped = pair[:, :, :, [0, 2, 1, 4, 3, 6, 5, 8, 7, 10, 9, 12, 11, 13, 14]]
    assert np.allclose(joint_features(pair), joint_features(2 * swapped + 30), atol=0.01)


def test_somebody_alone_is_never_given_a_label_that_takes_two():
    recognizer = Recognizer()
    activity = np.random.default_rng(0).random((32, 64, 200), np.float32)
    people = recognizer.judge(activity, {1: trail(20), 2: trail(45), 3: trail(180)}, 0).people
    paired = np.isin(recognizer.contract.labels, recognizer.contract.paired)
    assert [(one.partner_id, one.probabilities[paired].any()) for one in people.values()] == [
        (2, True),
        (1, True),
        (None, False),
    ]
