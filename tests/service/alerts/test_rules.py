"""Rules, judged on results written by hand, ten a second."""

import pytest

from evlive.drivers import Sensor, SettingsError
from evlive.models import Action, Face, PipelineSettings, Pose, Result
from evlive.models.people import Person
from evlive.service.alerts.checks import check_zones, checked_rules
from evlive.service.alerts.evaluator import RuleEvaluator
from evlive.service.alerts.rules import Rule
from evlive.service.config import load_config
from evlive.service.messages import Summary
from evlive.service.outputs.changes import ChangeTracker

SETTINGS = PipelineSettings(rate_hz=10)
LEFT = [[0, 0], [100, 0], [100, 200], [0, 200]]


def person(x=20, posture="standing", **fields):
    box = (x, 40, 40, 160)
    return Person(
        **{"id": x, "score": 1, "t_us": 0, "box": box, "joints": (), "face_id": None} | fields,
        posture=posture,
    )


def face(eyes_open, face_id=1):
    return Face(face_id, 1, 0, (0, 0, 50, 60), (), Pose(0, 0, 0), eyes_open)


def doing(label):
    return Action(label, 0.9, 0)


ASLEEP, AWAKE = face((0.1, 0.0)), face((1.0, 0.9), 2)
NOBODY, SOMEONE, SHED = {}, {"people": (person(),)}, {"skipped": ("people",)}


class Room:
    def __init__(self, **rule):
        self.evaluator, self.seq, self.alerts = RuleEvaluator("cam0", {"rule": Rule(**rule)}), 0, []

    def show(self, *stretches, epoch=0, settings=SETTINGS):
        """Each stretch is seconds and the result's fields. Returns the times of all alerts so far."""
        for seconds, fields in stretches:
            for _ in range(round(10 * seconds)):
                self.seq += 1
                facts = {"seq": self.seq, "t_us": self.seq * 100_000, "events": 0, "stabilized": False}
                self.alerts += self.evaluator.judge(
                    Result(**facts | {"skipped": ()} | fields), epoch, settings
                )
        return [alert["t_us"] / 1e6 for alert in self.alerts if "t_us" in alert]

    @property
    def state(self):
        return self.evaluator.states()["rule"]


@pytest.mark.parametrize(
    ("rule", "found", "state"),
    [
        ({"action": "fall"}, {"action": doing("fall")}, "raised"),
        ({"action": "fall"}, {"action": doing("walk")}, "clear"),
        ({"action": "fall"}, {}, "unknown"),
        ({"action": "fall"}, SHED | {"action": doing("idle")}, "unknown"),
        ({"posture": "lying"}, {"people": (person(), person(150, "lying"))}, "raised"),
        ({"posture": "lying"}, SOMEONE, "clear"),
        ({"posture": "lying"}, {"people": (person(posture=None),)}, "unknown"),
        ({"people_at_least": 2}, {"people": (person(), person(150))}, "raised"),
        ({"people_at_least": 2}, SOMEONE, "clear"),
        ({"zone": LEFT}, SOMEONE, "raised"),
        ({"zone": LEFT}, {"people": (person(90),)}, "clear"),
        ({"zone": [[0, 180], [100, 180], [100, 200], [0, 200]]}, SOMEONE, "raised"),
        ({"zone": [[0, 0], [100, 0], [100, 200], [90, 10]]}, SOMEONE, "clear"),
        ({"zone": LEFT, "people_at_least": 2}, {"people": (person(), person(150))}, "clear"),
        ({"zone": LEFT, "posture": "lying"}, {"people": (person(), person(150, "lying"))}, "clear"),
        ({"zone": LEFT, "action": "wave"}, SOMEONE | {"action": doing("wave")}, "raised"),
        ({"eyes_closed": True}, {"faces": (AWAKE, ASLEEP)}, "raised"),
        ({"eyes_closed": True}, {"faces": (AWAKE, face((0.0, 1.0)))}, "clear"),
        ({"eyes_closed": True}, {"faces": (AWAKE, face(None))}, "unknown"),
        ({"eyes_closed": True}, NOBODY, "clear"),
        ({"eyes_closed": True}, SOMEONE, "unknown"),
        ({"eyes_closed": True, "zone": LEFT}, {"faces": (ASLEEP,), "people": (person(face_id=1),)}, "raised"),
        (
            {"eyes_closed": True, "zone": LEFT},
            {"faces": (ASLEEP, AWAKE), "people": (person(face_id=2),)},
            "clear",
        ),
        ({"eyes_closed": True, "zone": LEFT}, SOMEONE | {"faces": (ASLEEP,)}, "unknown"),
        ({"blind": True}, SOMEONE, "clear"),
    ],
)
def test_all_conditions_must_hold_and_for_one_person(rule, found, state):
    room = Room(**rule)
    assert (room.show((1, found)), room.state) == ([0.1] * (state == "raised"), state)


def test_a_condition_must_last_and_a_flicker_does_not_start_it_over():
    assert Room(people_at_least=1, for_s=2).show((1.9, SOMEONE), (1, NOBODY), (1.9, SOMEONE)) == []
    assert Room(people_at_least=1, for_s=2).show((1, SOMEONE), (0.3, NOBODY), (3, SOMEONE)) == [2.4]


def test_a_spell_raises_one_alert_and_one_that_begins_in_the_cool_down_waits_for_its_end():
    assert Room(people_at_least=1, cooldown_s=0).show((5, SOMEONE), (1, NOBODY), (5, SOMEONE)) == [0.1, 6.1]
    visits = [(1, SOMEONE), (1, NOBODY)] * 2
    assert Room(people_at_least=1, cooldown_s=10).show(*visits, (20, SOMEONE)) == [0.1, 10.1]


def test_the_cool_down_outlasts_a_restart_of_the_clock_and_runs_while_the_camera_is_lost():
    room = Room(people_at_least=1, cooldown_s=10)
    room.show((1, SOMEONE), (1, NOBODY))
    room.evaluator.note_silence(5, "lost")
    room.seq = 0
    assert room.show((9, SOMEONE), epoch=1) == [0.1, 3.1]


def test_a_stage_that_is_shed_or_off_or_a_lost_camera_is_no_empty_room():
    room = Room(people_at_least=1)
    room.show((0.5, NOBODY))
    assert room.evaluator.summary().occupied is None
    room.show((1, NOBODY))
    assert room.evaluator.summary() == Summary(False, 0, None, {"rule": False})
    unknown = Summary(None, None, None, {"rule": None})
    room.show((1, SHED))
    assert room.evaluator.summary() == unknown
    room.show((2, NOBODY), settings=PipelineSettings(rate_hz=10, people={"enabled": False}))
    assert room.evaluator.summary() == unknown
    room.show((1, SOMEONE))
    assert room.evaluator.summary() == Summary(True, 1, None, {"rule": True})
    room.evaluator.note_silence(0.1, "lost")
    assert room.evaluator.summary() == unknown


@pytest.mark.parametrize("rate_hz", [1, 10, 25])
def test_a_stage_that_begins_to_fail_neither_empties_the_room_nor_ends_a_spell(rate_hz):
    watch = RuleEvaluator("cam0", {"rule": Rule(people_at_least=1, cooldown_s=0)})
    alerts, occupied, settings = [], set(), PipelineSettings(rate_hz=rate_hz)
    for seq in range(6 * rate_hz):
        facts = {"seq": seq, "t_us": seq * 1_000_000 // rate_hz, "events": 0, "stabilized": False}
        found = SHED if 2 <= seq / rate_hz < 4 else SOMEONE | {"skipped": ()}
        alerts += watch.judge(Result(**facts | found), 0, settings)
        occupied.add(watch.summary().occupied)
    assert (len(alerts), occupied) == (1, {True, None})


def test_the_action_is_unknown_while_its_stage_is_out():
    room = Room(blind=True)
    room.show((1, {"action": doing("idle")}))
    assert room.evaluator.summary().action == "idle"
    room.show((1, {"action": doing("idle"), "skipped": ("action",)}))
    assert room.evaluator.summary().action is None


@pytest.mark.parametrize(("skipped", "mark"), [(("people",), True), (("detector",), None)])
def test_a_person_who_leaves_with_their_stage_is_marked(skipped, mark):
    changes, facts = ChangeTracker("cam0"), {"seq": 0, "t_us": 0, "events": 0, "stabilized": False}
    changes.since_last(Result(**facts, **SOMEONE, skipped=()))
    [change] = changes.since_last(Result(**facts, skipped=skipped))
    assert (change["type"], change.get("skipped")) == ("person_left", mark)


def test_time_in_which_nothing_is_known_neither_ends_a_spell_nor_counts():
    assert Room(people_at_least=1, for_s=2).show((1, SOMEONE), (9, SHED), (3, SOMEONE)) == [11.1]


def test_blind_is_raised_by_a_model_that_keeps_failing_and_by_a_lost_camera_but_not_by_one_late_run():
    room = Room(blind=True, for_s=1, cooldown_s=0)
    assert room.show((0.1, SHED), (5, NOBODY)) == []
    assert room.show(*[(0.1, {"skipped": ("custom.cars",)}), (0.3, NOBODY)] * 8, (3, NOBODY)) == [7.0]
    assert (room.alerts[0]["reason"], room.state) == ("not running: custom.cars", "clear")
    assert room.evaluator.note_silence(60, None) == []
    assert [len(room.evaluator.note_silence(0.5, "it is lost")) for _ in range(5)] == [0, 0, 1, 0, 0]


def rules_of(tmp_path, text, source="a.raw"):
    (tmp_path / "evlive.toml").write_text(text)
    [camera] = load_config(tmp_path / "evlive.toml", [source], {}).cameras.values()
    check_zones(camera.alerts, Sensor(346, 260))
    return checked_rules(camera)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ('alerts.a.action = "waves"', "no label 'waves'; the nearest is 'wave'"),
        ('alerts.a.posture = "laying"', "'lying'"),
        ('alerts.a.posture = "lying"\npeople.enabled = false', "needs the people stage"),
        ("alerts.a.eyes_closed = true\nfaces.eyes = false", "with faces.eyes, which is switched off"),
        ("alerts.a.for_s = 2", "needs a condition"),
        ("alerts.a.for = 2", "alerts.a.for_s"),
        ("alerts.a = {blind = true, people_at_least = 1}", "a rule of its own"),
        ("alerts.a.zone = [[0, 0], [9, 9]]", "at least 3"),
        ("alerts.a.zone = [[0, 0], [0.5, 0], [0.5, 1]]", "in pixels"),
        ("alerts.a.zone = [[400, 0], [500, 0], [500, 99]]", "outside the 346x260 image"),
        ('alerts."../a".blind = true', "alerts"),
        ('alerts."a/b".blind = true', "a rule's name"),
        ("alerts.a = {blind = true, clip_before_s = 1e9}", "300"),
        ('alerts.a = {blind = true, webhook = "hub.local/sesame"}', "http://"),
        ('alerts.a = {blind = true, webhook = "http://hub:sesame/"}', "http://"),
        ('alerts.a = {blind = true, webhook = ["http://hub/sesame"]}', "string"),
    ],
)
def test_a_rule_that_could_never_hold_is_refused_and_no_secret_is_quoted(tmp_path, text, named):
    with pytest.raises(SettingsError, match=named) as refusal:
        rules_of(tmp_path, text)
    assert "sesame" not in str(refusal.value)


def test_a_camera_can_opt_out_and_the_demo_has_rules_of_its_own_until_it_is_given_some(tmp_path):
    assert rules_of(tmp_path, "alerts.a.blind = true\ncameras.cam0.alerts.a.enabled = false") == {}
    assert "second_person" in rules_of(tmp_path, "", "demo")
    assert "second_person" not in rules_of(tmp_path, "people.enabled = false", "demo")
    assert list(rules_of(tmp_path, "alerts.a.blind = true", "demo")) == ["a"]
