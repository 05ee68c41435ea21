"""Checks a driver's IMU: its units, the order of its quaternion, its gyro's frame, and how it is mounted.

The quaternion and the gyro are checked in the same manner. The signal is read as it was sent, and also as if the
driver had made each of the usual mistakes. A mistake that fits the other signals much better is named. If one fits
about as well, the robot has not been moved enough to tell.
"""

from collections.abc import Iterator

import numpy as np

from biped_adapt.core import rotations
from biped_adapt.core.arrays import Array
from biped_adapt.estimation.driver_checks.finding import Finding
from biped_adapt.estimation.driver_checks.stream import Stream
from biped_adapt.estimation.health.imu import angle_from_up
from biped_adapt.robot.kinematics import Kinematics
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.safety import MAX_TILT_RAD
from biped_adapt.robot.signals import GRAVITY

# The columns of the IMU's values.
_ORIENTATION = slice(0, 4)
_GYRO = slice(4, 7)
_FORCE = slice(7, 10)

_GRAVITY_TOLERANCE = 0.2  # share of 1 g by which the accelerometer may be off
_LEAST_FORCE = 0.5  # from which the accelerometer shows where up is. One that reads in g still does
_UNIT_TOLERANCE = 0.05  # of a quaternion's length

# Angles between the quaternion's vertical and the accelerometer's.
_TILT_QUANTILE = 0.75  # of the windows, so that a few jolts do not count
_HARMLESS_TILT_ERROR_DEG = 6
_LARGEST_TILT_ERROR_DEG = 20
_TILT_MISTAKE_SHARE = 0.5  # a mistake is named if it leaves less than this share of the error
_TILT_MARGIN_DEG = 5  # by which each mistake must fit worse, to be ruled out

# RMS differences between the gyro and the orientation's rate.
_NOTICEABLE_RAD_S = 0.05  # of that difference and of the rate itself. Below it no mistake is named
_GYRO_MISTAKE_SHARE = 0.4  # a mistake is named if it leaves less than this share of the error
_GYRO_ERROR_SHARE = 0.5  # of the rate, by which the gyro may differ from it
_GYRO_ERROR_RAD_S = 0.1  # on top of that, for a bias and noise
_GYRO_MARGIN_FACTOR = 2  # how many times worse each mistake must fit, to be ruled out
_GYRO_MARGIN_RAD_S = 0.02  # on top of that

_UPRIGHT_RAD = 0.35  # within which the base counts as upright
_DEGREES_PER_RAD = 180 / np.pi
_MOVE_THE_ROBOT = "tilt the robot by hand and turn it by 90 degrees while preflight listens"


def check_imu(imu: Stream) -> Iterator[Finding]:
    mean_forces = imu.window_means(imu.values[:, _FORCE])
    gravity = float(np.median(np.linalg.norm(mean_forces, axis=1)))
    yield _check_gravity(gravity)

    orientation = imu.values[:, _ORIENTATION]
    if not orientation.any():
        yield Finding("quaternion", "note", "imu reports no orientation, so the estimator works it out")
        return
    if np.abs(np.linalg.norm(orientation, axis=1) - 1).max() > _UNIT_TOLERANCE:
        detail = "imu's orientation is not a unit quaternion"
        yield Finding("quaternion", "FAIL", detail, "publish the IMU's own, or set orientation_covariance[0] to -1")
        return

    if gravity > _LEAST_FORCE:
        finding = _check_quaternion(imu)
        yield finding
        if finding.verdict == "FAIL":
            return  # the gyro is judged by the orientation, so it would be blamed too
    yield _check_gyro(imu)


def _check_gravity(gravity: float) -> Finding:
    detail = f"the accelerometer reads {gravity:.2f} at rest"
    if abs(gravity / GRAVITY - 1) < _GRAVITY_TOLERANCE:
        return Finding("units", "ok", detail)
    return Finding("units", "FAIL", detail, "send m/s^2 with gravity left in, about 9.81, and not g")


def _check_quaternion(imu: Stream) -> Finding:
    """The right reading of the quaternion turns the accelerometer's force upward."""
    orientation = imu.values[:, _ORIENTATION]
    readings = {
        "it holds (x, y, z, w) in the fields w, x, y, z: assign the parts by name": np.roll(orientation, 1, axis=1),
        "it holds (w, x, y, z) in the fields x, y, z, w: assign the parts by name": np.roll(orientation, -1, axis=1),
        "it is inverted: send the IMU's orientation in the world": orientation * rotations.CONJUGATE,
    }
    error = _tilt_error_deg(imu, orientation)
    mistake, error_if_mistaken = _best_fit({text: _tilt_error_deg(imu, reading) for text, reading in readings.items()})

    detail = f"its gravity is {error:.1f} degrees from the accelerometer's"
    if error > _HARMLESS_TILT_ERROR_DEG and error_if_mistaken < _TILT_MISTAKE_SHARE * error:
        return Finding("quaternion", "FAIL", detail, mistake)
    if error > _LARGEST_TILT_ERROR_DEG:
        remedy = "use a world with z up, and one frame for all of the IMU's signals"
        return Finding("quaternion", "FAIL", detail, remedy)
    if error_if_mistaken < error + _TILT_MARGIN_DEG:
        return Finding("quaternion", "note", f"{detail}, but in this pose a wrong order would fit too", _MOVE_THE_ROBOT)
    return Finding("quaternion", "ok", detail)


def _tilt_error_deg(imu: Stream, orientation: Array) -> float:
    """How far from up these (N, 4) orientations turn the accelerometer's force."""
    force_w = rotations.rotate(rotations.matrix(orientation), imu.values[:, _FORCE])
    angles = angle_from_up(imu.window_means(force_w))
    return float(np.degrees(np.quantile(angles, _TILT_QUANTILE)))


def _check_gyro(imu: Stream) -> Finding:
    """The right reading of the gyro is the rate at which the orientation turns."""
    gyro = imu.values[:, _GYRO]
    rotation = rotations.matrix(imu.values[:, _ORIENTATION])
    readings = {
        "it is in the world frame: send it in the IMU's": rotations.unrotate(rotation, gyro),
        "it is in degrees per second: send rad/s": gyro / _DEGREES_PER_RAD,
        "its sign is reversed": -gyro,
    }
    rate = _orientation_rate(imu)
    motion = _rms(rate)
    error = _rms(imu.window_means(gyro) - rate)
    errors = {text: _rms(imu.window_means(reading) - rate) for text, reading in readings.items()}
    mistake, error_if_mistaken = _best_fit(errors)

    detail = f"it differs from the orientation's rate of {motion:.2f} rad/s by {error:.2f}"
    is_noticeable = error > _NOTICEABLE_RAD_S and motion > _NOTICEABLE_RAD_S
    if is_noticeable and error_if_mistaken < _GYRO_MISTAKE_SHARE * error:
        return Finding("gyro frame", "FAIL", detail, mistake)
    if error > _GYRO_ERROR_SHARE * motion + _GYRO_ERROR_RAD_S:
        return Finding("gyro frame", "FAIL", detail, "send rad/s about the same axes as the orientation, with no bias")
    if error_if_mistaken < _GYRO_MARGIN_FACTOR * error + _GYRO_MARGIN_RAD_S:
        return Finding("gyro frame", "note", f"{detail}, but this motion would not show a wrong frame", _MOVE_THE_ROBOT)
    return Finding("gyro frame", "ok", detail)


def _orientation_rate(imu: Stream) -> Array:
    """(W, 3) rad/s in the IMU's frame, over each window."""
    orientation = imu.values[:, _ORIENTATION]
    usual_step_s = np.median(np.diff(imu.stamps))
    turns = rotations.turn_between(orientation[:-1], orientation[1:])
    rate = imu.window_means(np.vstack([np.zeros(3), turns / usual_step_s]))

    # A window from which messages are missing has lasted longer than its rows account for.
    first, last = imu.windows()
    received_share = (last - first)[:, None] * usual_step_s / imu.window_durations()
    return rate * received_share


def _best_fit(errors: dict[str, float]) -> tuple[str, float]:
    """The mistake that leaves the least error, and that error."""
    return min(errors.items(), key=lambda item: item[1])


def _rms(vectors: Array) -> float:
    return float(np.sqrt(np.square(vectors).sum(axis=-1).mean()))


def check_mounting(joints: Stream, imu: Stream, profile: Profile) -> Finding:
    """On a robot that starts upright, the profile's mount must turn the first force to the base's z axis."""
    position, velocity, _ = joints.values[0]
    mount = Kinematics(profile).imu(position, velocity)
    first_force = imu.window_means(imu.values[:, _FORCE])[0]
    tilt = float(angle_from_up(mount.rotation_b @ first_force))

    detail = f"the base starts {np.degrees(tilt):.0f} degrees from upright"
    if tilt < _UPRIGHT_RAD:
        return Finding("mounting", "ok", detail)
    remedy = "hold the robot upright; if it is, correct imu_link and imu_rpy_deg in the profile"
    return Finding("mounting", "FAIL" if tilt > MAX_TILT_RAD else "note", detail, remedy)
