"""The graph's topics, and conversions to and from standard messages. Joints are matched by name."""

from array import array
from collections.abc import Sequence
from typing import Any

import numpy as np
from builtin_interfaces.msg import Duration, Time
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import Imu, JointState, TimeReference
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from pfmhr import CONTROL_HZ
from pfmhr.control.signals import Command, RobotState
from pfmhr.errors import InputError
from pfmhr.motion import checks
from pfmhr.motion.clip import Reference
from pfmhr.robot import g1
from pfmhr.rotations import Array

STEP_NS = 1_000_000_000 // CONTROL_HZ
STREAM = QoSProfile(depth=250)
"""Reliable, so that any subscriber matches; keep-last, so that a slow one never blocks the publisher."""
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
ROOT_NAMES = tuple(f"pelvis/{part}" for part in ("x", "y", "z", "qw", "qx", "qy", "qz"))


def _doubles(values: Array) -> array:
    return array("d", values.astype(float).tobytes())


def stamp(nanoseconds: int, kind: Any = Time) -> Any:
    sec, nanosec = divmod(nanoseconds, 1_000_000_000)
    return kind(sec=sec, nanosec=nanosec)


def nanoseconds(time: Time | Duration) -> int:
    return time.sec * 1_000_000_000 + time.nanosec


def columns(names: Sequence[str], wanted: Sequence[str]) -> list[int]:
    index = {name: column for column, name in enumerate(names)}
    if missing := [name for name in wanted if name not in index]:
        raise InputError(f"it lacks {missing[0]}")
    return [index[name] for name in wanted]


class StepMessages:
    """The messages of one control step. They are reused, because building one costs more than sending it."""

    def __init__(self) -> None:
        self.joint_states, self.joint_commands = (JointState(name=g1.JOINT_NAMES) for _ in range(2))
        self.imu, self.playhead = Imu(), TimeReference()
        self.imu.header.frame_id = "imu_in_pelvis"

    def fill(self, stamp_ns: int, state: RobotState, command: Command) -> None:
        joints, imu, now = self.joint_states, self.imu, stamp(stamp_ns)
        for message in (joints, imu, self.joint_commands, self.playhead):
            message.header.stamp = now
        joints.position, joints.velocity, joints.effort = map(
            _doubles, (state.joint_pos, state.joint_vel, state.joint_torque)
        )
        imu.orientation.w, imu.orientation.x, imu.orientation.y, imu.orientation.z = state.quat.tolist()
        for vector, values in ((imu.angular_velocity, state.gyro), (imu.linear_acceleration, state.accel)):
            vector.x, vector.y, vector.z = values.tolist()
        self.joint_commands.position = _doubles(command.target if command.stiffness.any() else np.empty(0))
        self.playhead.source = command.mode.name.lower()
        self.playhead.time_ref = stamp(max(command.frame, 0) * STEP_NS)


def reference_message(reference: Reference) -> JointTrajectory:
    """A whole clip in one message. The pelvis's pose travels as seven extra joints."""
    positions = np.hstack([reference.root_pos, reference.root_quat, reference.joint_pos])
    velocities = np.pad(reference.joint_vel, ((0, 0), (len(ROOT_NAMES), 0)))
    points = [
        JointTrajectoryPoint(
            positions=_doubles(position),
            velocities=_doubles(velocity),
            time_from_start=stamp(i * STEP_NS, Duration),
        )
        for i, (position, velocity) in enumerate(zip(positions, velocities, strict=True))
    ]
    return JointTrajectory(joint_names=ROOT_NAMES + g1.JOINT_NAMES, points=points)


def to_reference(message: JointTrajectory) -> Reference:
    order, points = columns(message.joint_names, ROOT_NAMES + g1.JOINT_NAMES), message.points
    if len(points) < 2 or any(nanoseconds(p.time_from_start) != i * STEP_NS for i, p in enumerate(points)):
        raise InputError(f"it needs two or more points, at {CONTROL_HZ} Hz from time 0")
    if any(not len(p.positions) == len(p.velocities) == len(message.joint_names) for p in points):
        raise InputError("each point needs a position and a velocity for every name")
    positions, velocities = np.array([(p.positions, p.velocities) for p in points])[..., order].swapaxes(0, 1)
    checks.check_finite(np.hstack([positions, velocities]))
    root_pos, root_quat, joint_pos = (part.copy() for part in np.hsplit(positions, [3, 7]))
    if not np.allclose(np.linalg.norm(root_quat, axis=1), 1, atol=1e-4):
        raise InputError("its pelvis quaternions are not of unit length")
    return Reference(root_pos, root_quat, joint_pos, velocities[:, 7:].copy())


def diagnostics(stamp_ns: int, name: str, level: bytes, summary: str, values: dict[str, Any]) -> DiagnosticArray:
    pairs = [KeyValue(key=key, value=str(value)) for key, value in values.items()]
    status = DiagnosticStatus(level=level, name=f"pfmhr: {name}", message=summary, hardware_id="g1", values=pairs)
    message = DiagnosticArray(status=[status])
    message.header.stamp = stamp(stamp_ns)
    return message
