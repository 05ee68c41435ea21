"""A simulated robot with exactly the faults that an owner has written down."""

from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from biped_adapt.calibration.body import Body
from biped_adapt.calibration.known import read_known
from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import FileError
from biped_adapt.core.userfile import parse
from biped_adapt.robot.profile import Profile
from biped_adapt.sim.scenario import Scenario

_NEGLIGIBLE_DEG = 0.3  # of a turn about the IMU's z axis, which is left out


def rehearsal_scenario(path: Path | str, profile: Profile) -> Scenario:
    """Of a calibration file. What that leaves out is as the robot is described."""
    known = read_known(path, profile)
    body = Body(profile)
    base_center_b = body.load_centers_b[0]
    position_b = base_center_b if known.payload_position_m is None else np.array(known.payload_position_m)
    roll, pitch, yaw = _about_imu_axes(known.imu_tilt_deg or (0.0, 0.0), body)
    if abs(yaw) > _NEGLIGIBLE_DEG:
        raise FileError(path, "imu_tilt_deg turns this IMU about its own z axis, which a scenario cannot simulate")
    keys = {
        "imu_tilt_deg": (roll, pitch),
        "gyro_bias_rad_s": np.radians(known.gyro_bias_deg_s or np.zeros(3)).tolist(),
        "joint_encoder_offset_rad": {name: np.radians(zero) for name, zero in known.joint_zero_deg.items()},
        "joint_strength": known.joint_strength,
        "joint_friction_nm": known.joint_friction_nm,
        "payload_fraction": (known.payload_kg or 0.0) / body.mass,
        "payload_offset_m": (position_b - base_center_b).tolist(),
        "delay_s": (known.delay_ms or 0.0) / 1000,
    }
    return parse(Scenario, keys)


def _about_imu_axes(tilt_b: tuple[float, float], body: Body) -> Array:
    """A file's tilt is about the base's axes, and a scenario's about the IMU's. Both are in degrees."""
    pose = body.profile.default_pose[None]
    mount = Rotation.from_matrix(body.kinematics.imu(pose, 0 * pose).rotation_b.reshape(3, 3))
    return np.asarray(mount.inv().apply([*tilt_b, 0.0]))
