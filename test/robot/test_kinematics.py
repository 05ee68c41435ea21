"""Rotations against SciPy, and Pinocchio against MuJoCo."""

import mujoco
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from biped_adapt.core import rotations
from biped_adapt.estimation.contact import ground_force
from biped_adapt.robot.kinematics import Kinematics
from biped_adapt.robot.profile import load_profile
from biped_adapt.robot.safety import tilt
from biped_adapt.sim.scenario import NOMINAL
from biped_adapt.sim.world import build_model
from test.helpers import ROBOTS, edited_strider, profile_or_skip

turns = st.tuples(*[st.floats(-3, 3)] * 3).map(Rotation.from_rotvec)


def wxyz(rotation):
    return np.roll(rotation.as_quat(), 1)


@given(turns, turns)
def test_quaternions_agree_with_scipy(a, b):
    product = rotations.multiply(wxyz(a), wxyz(b))
    np.testing.assert_allclose(rotations.matrix(product), (a * b).as_matrix(), atol=1e-12)
    np.testing.assert_allclose(rotations.gravity_b(wxyz(a)), a.inv().apply([0, 0, -1]), atol=1e-12)
    assert np.cos(tilt(wxyz(a))) == pytest.approx(a.as_matrix()[2, 2], abs=1e-9)


@pytest.mark.parametrize("yaw", [0, 90, 180])
def test_planar_velocity_is_level_and_follows_the_heading(yaw):
    pose = Rotation.from_euler("ZY", [yaw, 30], degrees=True)
    linear_w = Rotation.from_euler("z", yaw, degrees=True).apply([0.5, 0.1, 0.7])
    planar = rotations.planar_velocity(wxyz(pose), pose.inv().apply(linear_w), pose.inv().apply([0, 0, 0.3]))
    np.testing.assert_allclose(planar, [0.5, 0.1, 0.3], atol=1e-12)


@pytest.mark.parametrize("name", ROBOTS)
def test_legs_agree_with_mujoco(name):
    profile = profile_or_skip(name)
    model, kinematics = build_model(profile, NOMINAL, 0.002), Kinematics(profile)
    data = mujoco.MjData(model)
    pose = 2 * profile.default_pose + np.random.default_rng(0).uniform(-0.1, 0.1, len(profile.joint_names))
    dofs = np.array([model.joint(joint).dofadr[0] for joint in profile.joint_names])
    data.qpos[:7], data.qpos[dofs + 1] = [0, 0, 0, 1, 0, 0, 0], pose
    mujoco.mj_forward(model, data)
    legs = kinematics.legs(pose[None], 0 * pose[None], np.array([[0, 0, 9.81]]))
    np.testing.assert_allclose(legs.unloaded_effort[0], effort := data.qfrc_bias[dofs], atol=2e-3)

    for side, (foot, share) in enumerate(zip(profile.feet, (0.8, 0.2), strict=True)):
        body, jacobian = data.body(foot.link), np.zeros((6, model.nv))
        mujoco.mj_jacBody(model, data, jacobian[:3], jacobian[3:], body.id)
        np.testing.assert_allclose(legs.position_b[0, side], body.xpos, atol=1e-5)
        np.testing.assert_allclose(legs.jacobian_b[0, side], jacobian[:, dofs], atol=1e-5)
        effort -= jacobian[2, dofs] * share * model.body_mass.sum() * 9.81
    load = ground_force(legs, effort[None], kinematics.weight) @ np.array([[0, 0, 1.0]])[0]
    assert load[0, 0] > 3 * load[0, 1] > 0
    assert load.sum() == pytest.approx(1.0, abs=0.35)  # the prior shrinks it where a knee is nearly straight


def test_an_imu_behind_joints_moves_as_mujoco_says(tmp_path):
    keys = "imu_link: left_shank\nimu_rpy_deg: [0, 0, 90]\nimu_position_m: [0.1, 0, 0]"
    profile = load_profile(edited_strider(tmp_path, "imu_link: base_link", keys))
    model = build_model(profile, NOMINAL, 0.002)
    data, (pose, speed) = mujoco.MjData(model), np.random.default_rng(0).uniform(-0.4, 0.4, (2, 12))
    data.qpos[:] = [0, 0, 0, 1, 0, 0, 0, *pose]
    mujoco.mj_forward(model, data)
    body, jacobian = data.body("left_shank"), np.zeros((6, model.nv))
    x, y, z = body.xmat.reshape(3, 3).T
    mujoco.mj_jac(model, data, jacobian[:3], jacobian[3:], body.xpos + 0.1 * x, body.id)
    imu = Kinematics(profile).imu(pose, speed)
    np.testing.assert_allclose([imu.position_b, *imu.rotation_b.T], [body.xpos + 0.1 * x, y, -x, z], atol=1e-6)
    np.testing.assert_allclose([*imu.linear_velocity_b, *imu.angular_velocity_b], jacobian[:, 6:] @ speed, atol=1e-6)
