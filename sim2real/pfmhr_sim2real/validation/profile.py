"""The conditions under which a policy is tried."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pfmhr import rotations
from pfmhr.control import signals
from pfmhr.errors import InputError
from pfmhr.robot.g1 import NUM_JOINTS
from pfmhr.rotations import Array
from pfmhr_sim2real.sim.robot import Physique

MAX_TRIALS = 10_000
MAX_DELAY_MS = 1000


class Noise(NamedTuple):
    """Per step: what to add to the readings, and a 4 x 4 matrix that tilts the IMU's quaternion."""

    offsets: Array
    tilts: Array

    def added(self, readings: Array, step: int) -> Array:
        values = readings + self.offsets[step]
        values[signals.QUAT] = values[signals.QUAT].dot(self.tilts[step])
        return values


@dataclass(frozen=True)
class Profile:
    """Ranges are uniform, and single figures are bounds either way. The defaults are the default profile."""

    trials: int = 50
    heading: float = math.pi
    friction: tuple[float, float] = (0.5, 1.2)
    mass: float = 0.05
    torso_com: float = 0.02
    gains: float = 0.1
    delay: tuple[float, float] = (0.0, 0.02)
    push_speed: float = 0.3
    push_interval: float = 3.0
    joint_pos_noise: float = 0.005
    joint_vel_noise: float = 0.3
    gyro_noise: float = 0.1
    orientation_noise: float = 0.02
    hand_overs: bool = True
    """Also try the entry from standing and the return to it."""

    @property
    def name(self) -> str:
        return {DEFAULT: "default", NOMINAL: "nominal"}.get(self, "custom")

    def draw_physique(self, rng: np.random.Generator) -> Physique:
        return Physique(
            friction=rng.uniform(*self.friction),
            mass_scale=1 + self.mass * rng.uniform(-1, 1),
            torso_com_shift=self.torso_com * rng.uniform(-1, 1, 3),
            stiffness_scale=1 + self.gains * rng.uniform(-1, 1, NUM_JOINTS),
            damping_scale=1 + self.gains * rng.uniform(-1, 1, NUM_JOINTS),
            delay=rng.uniform(*self.delay),
        )

    def draw_push(self, rng: np.random.Generator) -> Array:
        """A horizontal change of velocity, uniform over the disc."""
        speed, angle = self.push_speed * math.sqrt(rng.uniform()), rng.uniform(0, math.tau)
        return speed * np.array([math.cos(angle), math.sin(angle), 0.0])

    def draw_noise(self, rng: np.random.Generator, steps: int) -> Noise:
        bounds = np.zeros(signals.STATE_SIZE)
        bounds[signals.JOINT_POS] = self.joint_pos_noise
        bounds[signals.JOINT_VEL] = self.joint_vel_noise
        bounds[signals.GYRO] = self.gyro_noise
        tilts = rotations.from_rotvec(self.orientation_noise * rng.uniform(-1, 1, (steps, 3)))
        return Noise(bounds * rng.uniform(-1, 1, (steps, len(bounds))), rotations.multiply(np.eye(4), tilts[:, None]))


DEFAULT = Profile()
NOMINAL = Profile(
    trials=1,
    friction=(1.0, 1.0),
    mass=0.0,
    torso_com=0.0,
    gains=0.0,
    delay=(0.0, 0.0),
    push_speed=0.0,
    joint_pos_noise=0.0,
    joint_vel_noise=0.0,
    gyro_noise=0.0,
    orientation_noise=0.0,
    heading=0.0,
    hand_overs=False,
)


def choose_profile(nominal: bool = False, trials: int | None = None, delay_ms: float | None = None) -> Profile:
    """The profile that the options of `pfmhr validate` stand for."""
    profile = NOMINAL if nominal else DEFAULT
    if trials is not None:
        if not 1 <= trials <= MAX_TRIALS:
            raise InputError(f"--trials is {trials}. Give 1 to {MAX_TRIALS}.")
        if nominal and trials != 1:
            raise InputError("--nominal is one trial with nothing random in it. Drop --trials or --nominal.")
        profile = replace(profile, trials=trials)
    if delay_ms is not None:
        if not 0 <= delay_ms <= MAX_DELAY_MS:
            raise InputError(f"--delay-ms is {delay_ms:g}. Give 0 to {MAX_DELAY_MS}.")
        profile = replace(profile, delay=(delay_ms / 1000,) * 2)
    return profile
