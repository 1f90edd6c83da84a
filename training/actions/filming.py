"""Films a shot with the simulated camera."""

from dataclasses import dataclass, replace

import numpy as np

from evlive.drivers.simulator import SHAKE_TIERS_DEG_S, Pixels, Shake, SimulatedCamera

from .skeletons import Take
from .staging import Look, Shot
from .studio import Studio

DAVIS_346 = (346, 260)

_EXAM_TIERS = ("low", "medium", "high") * 3 + ("medium",)
_EXAM_SEED = 346

_STEP_HZ = {"still": 60, "low": 60, "medium": 120, "high": 240}
_SWAY_PER_WIDTH = 0.012


@dataclass(frozen=True, slots=True)
class Conditions:
    tier: str
    """`still`, or a tier of shake."""
    darkness: float
    """From 0, good light, to 1, low light."""
    has_imu: bool = True


def random_conditions(rng: np.random.Generator) -> Conditions:
    """A training mix, from bright and still to dark and shaken."""
    tier = str(rng.choice(["still", "low", "medium", "high"], p=[0.25, 0.22, 0.3, 0.23]))
    darkness = 1.0 if rng.random() < 0.55 else max(0.0, rng.uniform(-0.5, 1))
    return Conditions(tier, darkness, has_imu=rng.random() > {"still": 0.5, "low": 0.1}.get(tier, 0))


def random_shake(tier: str, width: int, rng: np.random.Generator) -> Shake:
    speed_deg_s, sway_px, seed = (
        rng.random(),
        rng.uniform(0, _SWAY_PER_WIDTH * width),
        int(rng.integers(2**31)),
    )
    if tier == "still":
        return Shake(0.0, seed)
    return Shake(float(np.interp(speed_deg_s, [0, 1], SHAKE_TIERS_DEG_S[tier])), seed, sway_px=sway_px)


def film(shot: Shot, conditions: Conditions, rng: np.random.Generator) -> SimulatedCamera:
    """A camera as large as the shot's background. The same `rng` gives the same pixels in any conditions."""
    height, width = shot.scene(0.0)[0].image.shape
    pixels = Pixels(
        threshold=rng.uniform(0.15, 0.25),
        off_ratio=rng.uniform(0.85, 1.15),
        darkness=conditions.darkness,
        dark_noise_hz=rng.uniform(1, 5),
    )
    camera = SimulatedCamera(
        shot.scene,
        width,
        height,
        duration_s=shot.duration_s,
        pixels=pixels,
        shake=random_shake(conditions.tier, width, rng),
        step_hz=max(60, _STEP_HZ[conditions.tier] * width / DAVIS_346[0]),
        seed=int(rng.integers(2**31)),
    )
    camera.sensor = replace(camera.sensor, has_imu=conditions.has_imu)
    return camera


def exam_camera(
    studio: Studio, take: Take, index: int, tier: str | None = None, look: Look = "distinct"
) -> tuple[Shot, SimulatedCamera]:
    """The exam's clip of this number: a DAVIS-346 in low light, by default in the clip's own tier."""
    rng = np.random.default_rng([_EXAM_SEED, index])
    shot = studio.exam_shot(take, rng, DAVIS_346, look)
    return shot, film(shot, Conditions(tier or exam_tier(index), darkness=1.0), rng)


def exam_tier(index: int) -> str:
    return _EXAM_TIERS[index % len(_EXAM_TIERS)]
