"""Draws a scene at random: who is there, what else is, and where the camera and the lamp are."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from evlive.drivers.packets import Floats, Image
from evlive.drivers.simulator import Shake

from . import props
from .avatars import Outfit, dress, forearm, retarget
from .chance import Rng, log_uniform, pick, pick_weighted, ramp, wander
from .cutouts import stand_up
from .library import Library
from .meshes import Thing, transforms, unit
from .performances import ROUTINES, Performance
from .scene import Actor, Light, MeshScene

Cast = Literal["nobody", "one", "pair", "several"]
_PERSON_M = 1.72


@dataclass(frozen=True, slots=True)
class Plan:
    """What is fixed about a scene. The rest is drawn."""

    cast: Cast
    width: int = 346
    height: int = 260
    duration_s: float = 3.0
    frame_hz: float = 60.0
    focal_px: float = 300.0
    shake: Shake | None = None
    travelling: bool = False
    plain_wall: Outfit | None = None
    """The wall is plain, and people are dressed to match it or to stand out as flat shapes."""
    routine: str | None = None
    """What the first person does: one of `ROUTINES`."""
    person_share: float | None = None
    """A standing person's height over the image's, where the first one is."""
    performances: tuple[Performance, ...] = ()
    """What the first people do, in place of the one or the pair that would be drawn."""


@dataclass(frozen=True, slots=True)
class _Viewpoint:
    position: Floats
    rotation: Floats
    """From the camera's frame (x right, y down, z ahead) to the world's."""
    intrinsics: Floats
    distance_m: float

    def point(self, pixel: ArrayLike, depth_m: float) -> Floats:
        return np.asarray(
            self.position + self.rotation @ np.linalg.solve(self.intrinsics, np.append(pixel, 1)) * depth_m
        )


def sample_scene(rng: Rng, library: Library, plan: Plan) -> MeshScene:
    """The first person is at the world's origin halfway through, and the camera looks along +z."""
    t_s = np.arange(round(plan.duration_s * plan.frame_hz) + 1) / plan.frame_hz
    backdrop = _backdrop(rng, library, plan.plain_wall is not None)
    routine = plan.routine or pick_weighted(rng, ROUTINES)
    head_m = 1.6 if plan.cast == "pair" else {"lie": rng.uniform(0.4, 1.3), "seated": 1.2}.get(routine, 1.6)
    viewpoint = _viewpoint(rng, plan, head_m)
    actors = _cast(rng, library, plan, t_s, viewpoint, routine, float(np.median(backdrop[::8, ::8])))
    depth_m, (x0, x1), (y0, y1) = (
        viewpoint.distance_m * rng.uniform(1.3, 3),
        *np.outer((plan.width, plan.height), (-0.1, 1.1)),
    )
    corners = np.array(
        [viewpoint.point((x, y), depth_m) for x, y in ((x0, y0), (x1, y0), (x1, y1), (x0, y1))]
    )
    return MeshScene(
        *(plan.width, plan.height, t_s, _cameras(rng, plan, t_s, viewpoint), backdrop, corners, actors),
        _props(rng, library, plan, t_s, viewpoint),
        _light(rng, t_s, plan),
        blur_px=rng.uniform(0.35, 0.9) if rng.random() < 0.8 else rng.uniform(0.007, 0.016) * plan.height,
    )


def _backdrop(rng: Rng, library: Library, plain: bool) -> Image:
    if rng.random() < 0.12 and not plain:  # grass, gravel or a curtain
        photo = np.tile(0.5 + 0.45 * library.texture(rng), (4, 5))
    else:
        photo = library.backdrop(rng)[:, :: pick(rng, (1, -1))] + 0.02
    contrast = (
        rng.uniform(0, 0.12) if plain else pick(rng, (1.0, 1.0, rng.uniform(0, 1.4), rng.uniform(0, 0.5)))
    )
    return np.asarray(log_uniform(rng, 0.15, 0.75) * (photo / photo.mean()) ** contrast, np.float32).clip(
        0, 1.2
    )


def _viewpoint(rng: Rng, plan: Plan, head_m: float) -> _Viewpoint:
    share = plan.person_share or pick_weighted(
        rng, {log_uniform(rng, 0.18, 0.4): 2.0, rng.uniform(0.4, 1.05): 6.5, log_uniform(rng, 1.05, 5): 1.5}
    )
    distance_m = max(0.6, _PERSON_M * plan.focal_px / (share * plan.height))
    above_rad = np.radians(rng.uniform(-6, 14) if rng.random() < 0.62 else rng.uniform(14, 52))
    # From close by, the camera keeps the head in view.
    view_m = _PERSON_M / share
    target = np.array([0, max(head_m / 2 + 0.05, head_m - 0.25 * view_m), 0])
    position = target + distance_m * np.array([0, np.sin(above_rad), -np.cos(above_rad)])
    position[1] = max(position[1], 0.3)
    slack = np.array([0.33 * plan.width, plan.height * max(0.13, 0.55 * (1 - share))]) / plan.focal_px
    yaw, pitch = np.arctan(slack * rng.uniform(-1, 1, 2))
    pitch += np.arctan2(position[1] - target[1], -position[2])
    rotation = Rotation.from_euler("YXZ", (yaw, pitch, np.pi + rng.normal(0, 0.05))).as_matrix()
    intrinsics = np.array(
        [[plan.focal_px, 0, plan.width / 2], [0, plan.focal_px, plan.height / 2], [0, 0, 1]]
    )
    return _Viewpoint(position, rotation, intrinsics, distance_m)


def _cameras(rng: Rng, plan: Plan, t_s: Floats, viewpoint: _Viewpoint) -> Floats:
    rotations, positions = (
        np.tile(viewpoint.rotation, (len(t_s), 1, 1)),
        np.tile(viewpoint.position, (len(t_s), 1)),
    )
    if plan.travelling:
        from_middle_s = t_s - t_s[-1] / 2
        velocity = rng.normal(0, (0.07, 0, 0.12)) * viewpoint.distance_m
        positions += np.outer(from_middle_s, velocity) + 0.01 * wander(rng, t_s, 3, 1.5)
        rotations = props.turns((0, 1, 0), rng.normal(0, 0.1) * from_middle_s) @ rotations
    if plan.shake:
        rotations = rotations @ Rotation.from_rotvec(plan.shake.displacement(t_s)[:, :3]).as_matrix()
    return np.asarray(viewpoint.intrinsics @ transforms(rotations.swapaxes(1, 2), positions, (0, 0, 0)))


def _on_floor(rng: Rng, plan: Plan, viewpoint: _Viewpoint, nearest: float, furthest: float) -> Floats:
    """A place in view, at a share of the first person's distance."""
    depth_m = viewpoint.distance_m * rng.uniform(nearest, furthest)
    return viewpoint.point((rng.uniform(0, plan.width), plan.height / 2), depth_m) * (1, 0, 1)


def _cast(
    rng: Rng, library: Library, plan: Plan, t_s: Floats, viewpoint: _Viewpoint, routine: str, wall: float
) -> list[Actor]:
    def embody(performance: Performance) -> Actor:
        avatar = library.avatar(rng)
        gaze = Rotation.from_euler("yx", wander(rng, t_s, 2, 0.25) * (0.4, 0.15) * rng.random()).as_matrix()
        bones, points = retarget(avatar, performance.joints, gaze)
        mesh = dress(rng, avatar, library.texture(rng), wall, plan.plain_wall)
        # People differ in height. Scaling about their own place keeps a pair together.
        scale, place = rng.uniform(0.9, 1.06), points[len(t_s) // 2, 7] * (1, 0, 1)
        bones *= scale
        bones[..., 3] += (1 - scale) * place
        points = place + scale * (points - place)
        return Actor(Thing(mesh, bones), points, performance.postures(), performance.actions.tolist())

    def single(position: Floats, routine: str) -> Actor:
        if library.photos and routine in ("walk", "stand") and not plan.plain_wall and rng.random() < 0.2:
            thing, joints = stand_up(rng, library.cutout(rng), t_s, position)
            points = np.pad(joints, ((0, 0), (0, 2), (0, 0)), constant_values=np.nan)
            return Actor(thing, points, ["standing"] * len(t_s), [None] * len(t_s))
        heading = (
            rng.uniform(-np.pi, np.pi)
            if rng.random() < 0.6
            else rng.normal(pick(rng, (-1, 0, 1)) * np.pi / 2, 0.3)
        )
        return embody(library.repertoire.solo(rng, t_s, routine).placed(heading, position))

    if plan.cast == "nobody":
        return []
    if plan.performances:
        actors = [embody(performance) for performance in plan.performances]
    elif plan.cast == "pair":
        heading = pick(rng, (0, np.pi)) + rng.normal(0, 0.5)
        actors = [embody(one.placed(heading, np.zeros(3))) for one in library.repertoire.pair(rng, t_s)]
    else:
        actors = [single(np.zeros(3), routine)]
    places: list[Floats] = [np.zeros(3)]
    for _ in range(
        {"one": 0, "pair": int(rng.random() < 0.25), "several": int(rng.integers(1, 4))}[plan.cast]
    ):
        place = _on_floor(rng, plan, viewpoint, 0.75, 1.7)
        if np.linalg.norm(np.array(places) - place, axis=1).min() > 0.6:
            places.append(place)
            actors.append(single(place, pick_weighted(rng, ROUTINES)))
    return actors


def _props(rng: Rng, library: Library, plan: Plan, t_s: Floats, viewpoint: _Viewpoint) -> list[Thing]:
    things = []
    for _ in range(rng.integers(2, 8) if plan.travelling else pick(rng, (0, 0, 0, 1, 1, 2))):
        place = _on_floor(rng, plan, viewpoint, 0.65, 2.0 if plan.travelling else 1.1)
        things.append(props.furniture(rng, t_s, library.texture(rng), place))
    if plan.travelling and rng.random() < 0.5:
        things.append(props.floor(rng, t_s, library.texture(rng)))
    for _ in range(pick(rng, (1, 1, 1, 2, 3) if plan.cast == "nobody" else (0, 0, 0, 1))):
        depth_m = viewpoint.distance_m * rng.uniform(0.8, 1.3)
        view_m = depth_m * plan.height / plan.focal_px
        place = viewpoint.point(rng.uniform(0.1, 0.9, 2) * (plan.width, plan.height), depth_m)
        size_m = view_m * log_uniform(rng, 0.15, 1.0 if plan.cast == "nobody" else 0.6)
        if rng.random() < 0.4:
            things.append(
                props.photo_card(rng, t_s, library.backdrop(rng), viewpoint.rotation, place, size_m)
            )
        else:
            things.append(props.moving_prop(rng, t_s, library.texture(rng), place, size_m))
    if plan.cast == "nobody" and rng.random() < 0.3:
        things += _reaching_arm(rng, library, plan, t_s, viewpoint)
    return things


def _reaching_arm(rng: Rng, library: Library, plan: Plan, t_s: Floats, viewpoint: _Viewpoint) -> list[Thing]:
    """An arm that reaches in from beyond the image, perhaps with something in its hand. It is no person."""
    avatar = library.avatar(rng)
    mesh = dress(rng, avatar, library.texture(rng), 0.5)
    triangles, wrist = forearm(avatar, mesh)
    depth_m, angle = 0.6 * viewpoint.distance_m, rng.uniform(0, 2 * np.pi)
    scale = depth_m * plan.height / plan.focal_px * rng.uniform(1.2, 2.5)
    inwards = np.array([np.cos(angle), np.sin(angle)])
    reach = rng.uniform(0.1, 0.4) + 0.12 * wander(rng, t_s, 2, 0.4)
    places = np.array(
        [viewpoint.point((0.5 - inwards * share) * (plan.width, plan.height), depth_m) for share in reach]
    )
    turns = props.turns((0, 0, 1), angle + 0.15 * wander(rng, t_s, 1, 0.5)[:, 0]) @ props.turns(
        (1, 0, 0), rng.uniform(0, 6, 1)
    )
    bones = transforms(scale * viewpoint.rotation @ turns, wrist, places)[:, None]
    arm = replace(
        mesh,
        triangles=triangles,
        closed=False,
        normals=mesh.normals / scale,
        weights=np.ones((len(mesh.tone), 1)),
    )
    held = props.held_object(rng, library.texture(rng), places, scale * rng.uniform(0.15, 0.35))
    return [Thing(arm, bones), held][: rng.integers(1, 3)]


def _light(rng: Rng, t_s: Floats, plan: Plan) -> Light:
    level = np.ones(len(t_s))
    if (change := rng.random()) < 0.04:  # a lamp is switched, or a cloud passes
        level += rng.uniform(-0.6, 0.8) * ramp(t_s, rng.uniform(0, t_s[-1]), log_uniform(rng, 0.03, 1.5))
    elif change < 0.12:
        level += log_uniform(rng, 0.01, 0.08) * wander(rng, t_s, 1, 8)[:, 0]
    light = Light(unit(np.array([rng.normal(0, 0.7), rng.uniform(0.4, 1.5), rng.normal(-0.5, 0.6)])), level)
    if plan.travelling or rng.random() < 0.6:
        return light
    light = replace(
        light, shadow=rng.uniform(0.1, 0.55), shadow_blur_px=log_uniform(rng, 0.005, 0.025) * plan.height
    )
    if rng.random() < 0.25:
        direction = unit(np.array([rng.normal(0, 0.5), rng.uniform(0.2, 0.8), -1]))
        return replace(
            light,
            direction=direction,
            shadow=light.shadow / 2,
            shadow_plane=(0, 0, 1, -rng.uniform(0.4, 1.2)),
        )
    return light
