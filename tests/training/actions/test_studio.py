import numpy as np

from evlive.training.actions.filming import exam_camera, exam_tier
from evlive.training.actions.footage import record
from evlive.training.actions.skeletons import LABELS
from evlive.training.actions.studio import Studio
from tests.shared_data import shared_path


def studio(split):
    shared_path("faces")
    return Studio(shared_path("actions").parent, split)


def test_no_person_is_in_two_splits():
    people = [{take.person for take in studio(split).takes} for split in ("train", "val", "test")]
    assert len(set.union(*people)) == sum(map(len, people))


def test_the_exam_has_every_class_and_its_tiers_are_30_40_30():
    assert [take.label for take in studio("val").exam_takes(1)] == list(LABELS)
    tiers = [exam_tier(index) for index in range(100)]
    assert [tiers.count(tier) for tier in ("low", "medium", "high")] == [30, 40, 30]


def test_the_truth_in_shaken_footage_lies_where_the_events_are():
    validation = studio("val")
    take = validation.exam_takes(1)[LABELS.index("jumping_jack")]
    planes = record(*exam_camera(validation, take, 0, "medium")).planes.astype(float)
    events, truth = planes[:, 0], planes[:, 4]
    shifts = [(down, right) for down in (-2, 0, 2) for right in (-2, 0, 2)]
    assert max(shifts, key=lambda shift: (np.roll(truth, shift, (1, 2)) * events).sum()) == (0, 0)
