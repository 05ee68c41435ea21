"""Judges what a driver has published against the contract. This module needs no ROS."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from biped_adapt.core import rotations
from biped_adapt.core.arrays import Array
from biped_adapt.estimation.estimator import StateEstimator
from biped_adapt.estimation.health import DOWN
from biped_adapt.estimation.health.imu import angle_from_up
from biped_adapt.estimation.sampling import SensorBlocks
from biped_adapt.robot.kinematics import Kinematics
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.safety import MAX_TILT_RAD, WATCHDOG_S, JointLimits
from biped_adapt.robot.signals import GRAVITY

_SPAN_S = 0.1  # signals are compared over spans of this length
_MOVE = "tilt the robot by hand and turn it by 90 degrees while preflight listens"
_DEGREES = 180 / np.pi


@dataclass(frozen=True)
class Finding:
    check: str
    verdict: Literal["ok", "note", "FAIL"]  # a note is a doubt, or something that could not be seen
    detail: str
    remedy: str = ""


@dataclass(frozen=True)
class Stream:
    """N messages of one topic. Times are in seconds."""

    name: str
    arrivals: Array  # (N,) on the wall clock
    stamps: Array  # (N,)
    values: Array  # joints (N, 3, J) with NaN for what is missing, or imu (N, 10)

    def spans(self) -> tuple[Array, Array]:
        """The first and the last row of each span."""
        edges = np.unique(np.searchsorted(self.stamps, np.arange(self.stamps[0], self.stamps[-1], _SPAN_S)))
        return edges[:-1], edges[1:]

    def means(self, signal: Array) -> Array:
        """Of an (N, C) signal over each span."""
        first, last = self.spans()
        total = np.cumsum(signal, axis=0)
        return (total[last] - total[first]) / (last - first)[:, None]

    def lengths(self) -> Array:
        first, last = self.spans()
        return (self.stamps[last] - self.stamps[first])[:, None]

    def usable(self) -> "Stream | None":
        """The finite messages in the order of their stamps, if they cover a few spans."""
        finite = np.flatnonzero(np.isfinite(self.values).reshape(len(self.values), -1).all(axis=1))
        rows = finite[np.unique(self.stamps[finite], return_index=True)[1]]
        rows = rows[np.abs(self.stamps[rows] - np.median(self.stamps)) < 1e4]
        if len(rows) < 10 or np.ptp(self.stamps[rows]) < 3 * _SPAN_S:
            return None
        return Stream(self.name, self.arrivals[rows], self.stamps[rows], self.values[rows])


def _rms(signal: Array) -> float:
    return float(np.sqrt(np.square(signal).sum(axis=-1).mean()))


def check_timing(stream: Stream) -> Iterator[Finding]:
    name = stream.name
    steps = np.diff(stream.stamps)
    gaps = np.diff(stream.arrivals)
    if not stream.stamps.any() or (steps <= 0).mean() > 0.02:
        detail = f"{name}: {(steps <= 0).mean():.0%} of the stamps do not advance"
        yield Finding("stamps", "FAIL", detail, "set header.stamp to the time of each reading")
        return
    pace = float(np.ptp(stream.stamps) / np.ptp(stream.arrivals))
    if abs(pace - 1) > 0.1:
        detail = f"{name}: the stamps run at {pace:.2f} of the wall clock"
        yield Finding("stamps", "note", detail, "fine for a simulation; on hardware, check the stamps' unit")
    else:
        yield Finding("stamps", "ok", f"{name}: advancing")

    rate = 1 / np.median(steps)
    if 190 <= rate <= 1050:
        yield Finding("rate", "ok", f"{name}: {rate:.0f} Hz")
    else:
        yield Finding("rate", "FAIL", f"{name}: {rate:.0f} Hz", "publish at 200 to 1000 Hz")

    lost = max(0.0, 1 - 1 / (rate * steps.mean()))
    p99, longest = np.quantile(gaps, [0.99, 1.0])
    detail = f"{name}: {1e3 * p99:.1f} ms between messages at p99, {1e3 * longest:.1f} ms at most; {lost:.1%} missing"
    remedy = "keep blocking calls out of the driver's loop, raise its priority, and avoid wireless links"
    if steps.max() > WATCHDOG_S:
        yield Finding(
            "jitter", "FAIL", f"{detail}; a gap of {1e3 * steps.max():.0f} ms in the stamps trips the watchdog", remedy
        )
    elif lost > 0.05 or longest > WATCHDOG_S or p99 > 3 / rate:
        yield Finding("jitter", "note", detail, remedy)
    else:
        yield Finding("jitter", "ok", detail)


def check_clocks(joints: Stream, imu: Stream) -> Finding:
    skew = np.median(imu.stamps - np.interp(imu.arrivals, joints.arrivals, joints.stamps))
    if abs(skew) > 0.02:
        detail = f"imu's stamps are {skew:+.3f} s from joint_states'"
        return Finding("clocks", "FAIL", detail, "stamp both from one clock; check use_sim_time in the driver's nodes")
    age = np.median(joints.arrivals - joints.stamps)
    clock = f"the wall clock, {1e3 * age:.1f} ms old on arrival" if abs(age) < 1 else "one that is not the wall clock"
    return Finding("clocks", "ok", f"both topics use {clock}")


def check_joint_units(joints: Stream, profile: Profile) -> Iterator[Finding]:
    limits = JointLimits(profile)
    (position, velocity, effort) = joints.values.swapaxes(0, 1)
    beyond = limits.exceeded(position, velocity)
    if beyond.any():
        detail = limits.problem(joints.values[beyond.argmax(), :2])
        yield Finding("units", "FAIL", detail, "send radians, not degrees, with the description's zero and direction")
    else:
        yield Finding("units", "ok", "joint positions and speeds are within the description's limits")

    first, last = joints.spans()
    moved = (position[last] - position[first]) / joints.lengths()
    told = joints.means(velocity)
    moving = np.square(moved).mean(axis=0) > 0.1**2
    slopes = (moved * told).sum(axis=0) / np.maximum(np.square(moved).sum(axis=0), 1e-12)
    wrong = np.flatnonzero(moving & (np.abs(slopes - 1) > 0.35))
    if wrong.size:
        detail = f"the velocity of {profile.joint_names[wrong[0]]} is {slopes[wrong[0]]:.2g} times its position's rate"
        yield Finding("units", "FAIL", detail, "send rad/s at the joint, after the gearbox")
    elif moving.all():
        yield Finding("units", "ok", "joint velocities agree with the positions")
    else:
        detail = f"{(~moving).sum()} joints did not move, so their velocities are unchecked"
        yield Finding("units", "note", detail, "move each joint by hand while preflight listens")

    remedy = "send each motor's torque in N m; the estimator is more accurate with it"
    if (np.abs(effort) > 2 * profile.torque_limit).any():
        yield Finding(
            "units", "FAIL", f"an effort of {np.abs(effort).max():.3g} is far beyond the torque limit", remedy
        )
    elif not effort.any():
        yield Finding("units", "note", "every effort is zero", remedy)


def check_imu(imu: Stream) -> Iterator[Finding]:
    orientation = imu.values[:, :4]
    force = imu.values[:, 7:]
    gravity = float(np.median(np.linalg.norm(imu.means(force), axis=1)))
    weighs = abs(gravity / GRAVITY - 1) < 0.2
    detail = f"the accelerometer reads {gravity:.2f} at rest"
    if weighs:
        yield Finding("units", "ok", detail)
    else:
        yield Finding("units", "FAIL", detail, "send m/s^2 with gravity left in, about 9.81, and not g")
    if not orientation.any():
        yield Finding("quaternion", "note", "imu reports no orientation, so the estimator works it out")
        return
    if np.abs(np.linalg.norm(orientation, axis=1) - 1).max() > 0.05:
        detail = "imu's orientation is not a unit quaternion"
        yield Finding("quaternion", "FAIL", detail, "publish the IMU's own, or set orientation_covariance[0] to -1")
        return
    order = _check_quaternion(imu) if gravity > 0.5 else None
    if order is not None:
        yield order
    if order is None or order.verdict != "FAIL":
        yield _check_gyro(imu)


def _check_quaternion(imu: Stream) -> Finding:
    """The right reading of the quaternion turns the accelerometer's force upward."""
    orientation = imu.values[:, :4]
    force = imu.values[:, 7:]

    def error(reading: Array) -> float:
        angles = angle_from_up(imu.means(rotations.rotate(rotations.matrix(reading), force)))
        return float(np.degrees(np.quantile(angles, 0.75)))

    others = {
        "it holds (x, y, z, w) in the fields w, x, y, z: assign the parts by name": error(np.roll(orientation, 1, 1)),
        "it holds (w, x, y, z) in the fields x, y, z, w: assign the parts by name": error(np.roll(orientation, -1, 1)),
        "it is inverted: send the IMU's orientation in the world": error(orientation * rotations.CONJUGATE),
    }
    own = error(orientation)
    best = min(others, key=others.__getitem__)
    detail = f"its gravity is {own:.1f} degrees from the accelerometer's"
    if own > 6 and others[best] < 0.5 * own:
        return Finding("quaternion", "FAIL", detail, best)
    if own > 20:
        return Finding(
            "quaternion", "FAIL", detail, "use a world with z up, and one frame for all of the IMU's signals"
        )
    if others[best] < own + 5:
        return Finding("quaternion", "note", f"{detail}, but in this pose a wrong order would fit too", _MOVE)
    return Finding("quaternion", "ok", detail)


def _check_gyro(imu: Stream) -> Finding:
    orientation = imu.values[:, :4]
    gyro = imu.values[:, 4:7]
    steps = np.diff(imu.stamps)[:, None]
    rate = imu.means(
        np.vstack([np.zeros(3), rotations.turn_between(orientation[:-1], orientation[1:]) / np.median(steps)])
    )
    first, last = imu.spans()
    rate *= (last - first)[:, None] * np.median(steps) / imu.lengths()  # messages may be missing
    readings = {
        "it is in the world frame: send it in the IMU's": rotations.unrotate(rotations.matrix(orientation), gyro),
        "it is in degrees per second: send rad/s": gyro / _DEGREES,
        "its sign is reversed": -gyro,
    }
    others = {remedy: _rms(imu.means(reading) - rate) for remedy, reading in readings.items()}
    own = _rms(imu.means(gyro) - rate)
    motion = _rms(rate)
    best = min(others, key=others.__getitem__)
    detail = f"it differs from the orientation's rate of {motion:.2f} rad/s by {own:.2f}"
    if own > 0.05 and motion > 0.05 and others[best] < 0.4 * own:
        return Finding("gyro frame", "FAIL", detail, best)
    if own > 0.5 * motion + 0.1:
        return Finding("gyro frame", "FAIL", detail, "send rad/s about the same axes as the orientation, with no bias")
    if others[best] < 2 * own + 0.02:
        return Finding("gyro frame", "note", f"{detail}, but this motion would not show a wrong frame", _MOVE)
    return Finding("gyro frame", "ok", detail)


def check_mounting(joints: Stream, imu: Stream, profile: Profile) -> Finding:
    mount = Kinematics(profile).imu(joints.values[0, 0], joints.values[0, 1])
    tilt = float(angle_from_up(mount.rotation_b @ imu.means(imu.values[:, 7:])[0]))
    detail = f"the base starts {np.degrees(tilt):.0f} degrees from upright"
    if tilt < 0.35:
        return Finding("mounting", "ok", detail)
    remedy = "hold the robot upright; if it is, correct imu_link and imu_rpy_deg in the profile"
    return Finding("mounting", "FAIL" if tilt > MAX_TILT_RAD else "note", detail, remedy)


def check_health(joints: Stream, imu: Stream, profile: Profile) -> Finding:
    """What the running stack would make of these samples."""
    blocks = SensorBlocks(profile.period)
    estimator = StateEstimator(profile)
    samples = [(stamp, blocks.add_imu, row) for stamp, row in zip(imu.stamps, imu.values, strict=True)]
    samples += [
        (stamp, blocks.add_joints, row.ravel()) for stamp, row in zip(joints.stamps, joints.values, strict=True)
    ]
    for stamp, add, row in sorted(samples, key=lambda sample: sample[0]):
        add(round(stamp * 1e9), row)
        if (block := blocks.take()) is not None:
            estimator.step(block[1])
            if (ailment := estimator.health.ailment()) and ailment.sensor != DOWN:
                return Finding("health", "FAIL", ailment.text, "the stack would refuse to stand")
    return Finding("health", "ok", "the sensors agree with each other, as far as this motion shows")
