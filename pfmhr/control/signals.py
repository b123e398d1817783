"""What goes into the controller and what comes out."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from pfmhr.robot.g1 import NUM_JOINTS
from pfmhr.rotations import Array

JOINT_POS, JOINT_VEL, JOINT_TORQUE = (slice(i * NUM_JOINTS, (i + 1) * NUM_JOINTS) for i in range(3))
QUAT, GYRO, ACCEL = slice(87, 91), slice(91, 94), slice(94, 97)
STATE_SIZE = ACCEL.stop


class RobotState:
    """All that a G1 reports of its motion: the encoders, the motors' torque and the pelvis IMU.

    The fields are views of one vector, `values`, so a state is checked or sent in one operation.
    """

    __slots__ = ("accel", "gyro", "joint_pos", "joint_torque", "joint_vel", "quat", "time", "values")

    def __init__(self, time: float, values: Array) -> None:
        self.time = time
        self.values = values
        self.joint_pos = values[JOINT_POS]
        self.joint_vel = values[JOINT_VEL]
        self.joint_torque = values[JOINT_TORQUE]
        self.quat = values[QUAT]
        """Pelvis to world, wxyz. The heading's origin is arbitrary."""
        self.gyro = values[GYRO]
        self.accel = values[ACCEL]
        """Specific force in pelvis axes: +9.81 upwards at rest."""


class Mode(IntEnum):
    PASSIVE = 0
    """Damping; waiting for a start."""
    TRACKING = 1
    HOLDING = 2
    """The clip has ended, and the policy balances on its last frame."""
    FAULT = 3
    """Damping, latched until the fault is cleared."""


@dataclass(slots=True)
class Command:
    """PD targets: each motor gives `stiffness * (target - position) - damping * velocity`."""

    target: Array
    stiffness: Array
    damping: Array
    mode: Mode
    frame: int = -1
    """The clip frame that this command follows, or -1."""
    fault: str = ""


_ZEROS = np.zeros(NUM_JOINTS)
_PASSIVE_DAMPING = np.full(NUM_JOINTS, 3.0)  # the figure in Unitree's own controller


def damping_command(fault: str = "") -> Command:
    return Command(_ZEROS, _ZEROS, _PASSIVE_DAMPING, Mode.FAULT if fault else Mode.PASSIVE, fault=fault)
