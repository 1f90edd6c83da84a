import numpy as np

from evlive.drivers.demo.body import Body, Physique
from evlive.drivers.demo.body_moves import MOVES, pose, skeleton
from evlive.drivers.demo.portrait import Features, draw_portrait, random_portrait
from evlive.drivers.demo.scene import HEIGHT, ROUTINE_S, SHAKES_S, WIDTH, DemoScene, open_demo
from evlive.drivers.demo.visitor import FALL_S, GETS_UP_S, VISIT_S, Visitor
from evlive.drivers.packets import join_events


def test_the_demo_starts_with_movement_and_is_the_same_every_time():
    first, second = (join_events([packet.events for packet in open_demo(0.3)]) for _ in range(2))
    noise_events = 0.1 * WIDTH * HEIGHT * 0.3
    assert len(first) > 3 * noise_events
    assert np.array_equal(first, second)


def test_the_demo_says_that_it_is_simulated_and_has_an_imu():
    demo = open_demo()
    assert demo.simulated
    assert demo.sensor.has_imu
    assert len(next(iter(demo)).imu)


def test_the_camera_shakes_only_now_and_then():
    demo = open_demo()
    assert np.allclose(demo.view(1.0), np.eye(3))
    assert not np.allclose(demo.view(np.mean(SHAKES_S[0])), np.eye(3), atol=0.1)


def test_the_face_stays_in_view_and_never_jumps_even_where_the_routine_starts_over():
    demo = open_demo()
    times_s = np.arange(0, sum(seconds for _, seconds in ROUTINE_S) + 1, 1 / 30)
    boxes = np.array([demo.true_face(t_s)[0] for t_s in times_s])
    assert boxes.min() > 0
    assert (boxes[:, :2] + boxes[:, 2:] < (WIDTH, HEIGHT)).all()
    assert np.abs(np.diff(boxes, axis=0)).max() < 10


def test_the_idle_person_holds_still():
    scene = DemoScene()
    assert scene.action(16.0)[0] == scene.action(18.0)[0] == "idle"
    assert np.array_equal(scene(16.0)[1].image, scene(18.0)[1].image)


def test_the_visitor_comes_and_goes_out_of_sight_and_lies_on_the_floor_after_the_fall():
    def extent(t_s):
        [layer] = Visitor().layers(t_s)
        rows, columns = np.nonzero(layer.alpha > 0.5)
        return layer.placement[0, 2] + columns.min(), np.ptp(columns), np.ptp(rows)

    assert not Visitor().layers(VISIT_S[0] - 0.01) + Visitor().layers(VISIT_S[1])
    assert min(extent(VISIT_S[0])[0], extent(VISIT_S[1] - 0.001)[0]) > WIDTH
    _, width, height = extent(FALL_S[0])
    assert height > 2 * width
    for t_s in (FALL_S[1], GETS_UP_S):
        left, width, height = extent(t_s)
        assert width > 3 * height
        assert left + width < WIDTH


def test_bones_keep_their_length_in_every_move():
    def shin_and_forearm(joints):
        return np.linalg.norm(joints[[13, 9]] - joints[[14, 10]], axis=1)

    for move in MOVES.values():
        for phase in np.linspace(0, 6, 7):
            assert np.allclose(
                shin_and_forearm(skeleton(move.at(phase), 1.0)), shin_and_forearm(skeleton(pose()))
            )


def test_a_hand_hides_the_chest_only_when_it_is_nearer():
    body = Body(Physique(skin=0.9, top=0.1, pattern=0.0, shading=0.0))

    def brightness_at_hand(depth_px):
        joints_px = skeleton(pose()) * (100, -100, 100)
        joints_px[[10, 11]] = joints_px[1] + (0, -10, depth_px)
        layer = body.draw(joints_px, 100.0)
        column, row = (joints_px[11, :2] - layer.placement[:2, 2]).astype(int)
        return layer.image[row, column]

    assert brightness_at_hand(-30) > 0.8
    assert brightness_at_hand(30) < 0.2


def test_a_portraits_eye_landmarks_lie_on_its_pupils():
    portrait = draw_portrait(Features(turn=0.08), 120)
    for column, row in portrait.landmarks[:2].round().astype(int):
        assert portrait.image[row, column] < 0.1


def test_a_random_portraits_landmarks_lie_inside_its_box():
    for seed in range(5):
        portrait = random_portrait(np.random.default_rng(seed))
        left, top, width, height = portrait.box
        assert (
            (portrait.landmarks > (left, top)) & (portrait.landmarks < (left + width, top + height))
        ).all()
