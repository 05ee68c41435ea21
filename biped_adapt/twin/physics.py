"""How far a walk is from obeying physics, for given values of the unknowns.

On one foot, the base's equations of motion give the ground's wrench, so that each joint's torque follows
from the motion alone. No contact model is needed, nor the policy. The ground adds that a resting foot lies
level, and that two feet which carry the robot are at one height.
"""

from dataclasses import dataclass

import mujoco
import numpy as np
import pinocchio as pin
from scipy.signal import lfilter
from scipy.spatial.transform import Rotation

from biped_adapt.robot.description import link_frame, load_model
from biped_adapt.robot.kinematics import Kinematics
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.rotations import cross, matrix, rotate, unrotate
from biped_adapt.robot.signals import GRAVITY, Array
from biped_adapt.sim.actuator_network import MEMORIES_S, network_inputs, respond
from biped_adapt.sim.mismatch import Mismatch
from biped_adapt.twin.moments import Moments
from biped_adapt.twin.unknowns import Values, network_weights

_CREEP_RAD_S = 0.1
_RESTING_RAD_S, _NARROW_SOLE_M = 0.15, 0.02


@dataclass(frozen=True)
class _Motion:
    """What depends on the encoders' and the IMU's errors, and is slow to compute."""

    imu: tuple[Array, ...]  # up, angular velocity and acceleration, specific force
    torque: Array  # (N, J) that the described robot needs
    leverage: Array  # (N, J, 6) more of it for a further wrench that the base needs
    sole_tilt: Array  # (N, 2) of the foot that carries the robot
    foot_spin: Array  # (N,)
    step_height: Array  # (N,) of the left foot above the right


class Physics:
    def __init__(self, profile: Profile, nominal: mujoco.MjModel, moments: Moments) -> None:
        self._profile, self._moments, self._model = profile, moments, (model := load_model(profile))
        model.gravity = pin.Motion.Zero()  # the specific force carries it
        self._data, self._feet = model.createData(), [link_frame(model, profile, foot.link) for foot in profile.feet]
        self._v = np.array([model.joints[model.getJointId(name)].idx_v for name in profile.joint_names])
        dofs = [nominal.joint(name).dofadr[0] for name in profile.joint_names]
        self._armature, self._damping = nominal.dof_armature[dofs], nominal.dof_damping[dofs]
        self._friction, mismatch = nominal.dof_frictionloss[dofs], Mismatch(profile, nominal)
        self._mass, self.legs, self._base = mismatch.mass, mismatch.legs, nominal.body(profile.file.base_link)
        axes = matrix(self._base.iquat)
        self._inertia = axes @ np.diag(self._base.inertia) @ axes.T
        self._mount = Rotation.from_matrix(Kinematics(profile).imu(profile.default_pose, 0 * profile.kp).rotation_b)
        self._motions: dict[bytes, _Motion] = {}
        self._frictions: dict[bytes, Array] = {}
        self._responses: dict[bytes, tuple[Array, ...]] = {}
        keeps = np.exp(-moments.period / np.array(MEMORIES_S))
        past = np.stack([lfilter([1 - keep], [1, -keep], moments.raw_effort, axis=0) for keep in keeps], axis=-1)
        self._inputs = network_inputs(moments.raw_effort, past, moments.creep, profile.kp)

        soles = [np.array(foot.sole_m) - np.mean(foot.sole_m, axis=0) for foot in profile.feet]
        self._sole_axes = np.array([np.linalg.svd(sole)[2][:2] for sole in soles])  # along each, and across
        support, still = moments.support, {"offset": 0 * profile.kp, "tilt": np.zeros(2)}
        resting = self._motion(still).foot_spin < _RESTING_RAD_S
        self._broad = [
            np.ptp(sole @ axes.T, axis=0) > _NARROW_SOLE_M for sole, axes in zip(soles, self._sole_axes, strict=True)
        ]
        self._rows = [support == 0, support == 1, resting & (support == 0), resting & (support == 1), support == 2]
        self.times = [moments.times[rows] for rows in self._rows]

    def strengths(self, values: Values) -> Array:
        return np.exp(values["strength"] + values["leg_strength"] @ self.legs + values["joint_strength"])

    def play(self, values: Values) -> float:
        """The RMS angle between motors and links that the actuator network gives."""
        return float(np.sqrt(np.square(self._response(values)[1]).mean()))

    def residuals(self, values: Values) -> list[Array]:
        """An (n, k) array for each of `times`: torques on each foot, the tilt of each sole, the step's height."""
        moments, profile, motion = self._moments, self._profile, self._motion(values)
        torque = (1 + values["heft"]) * motion.torque + rotate(motion.leverage, self._extra_wrench(values, *motion.imu))
        torque += (self._armature + values["late_damping"] * profile.kd) * moments.acceleration
        torque += (self._damping + values["damping"] * profile.kp) * moments.velocity
        torque += (self._friction + values["friction"] * profile.torque_limit) * self._direction(values["creep"])
        effort = moments.effort - values["lag"] * moments.effort_rate + self._response(values)[0]
        # Noise in the needed torque would inflate a strength that divides it, and errors in the effort deflate one
        # that multiplies it. A loaded leg's strength is tied to the mass; a free one's takes a share of each.
        strengths = self.strengths(values)
        error = (torque - strengths * effort) / np.where(self.legs[moments.support % 2], strengths, strengths**0.75)
        left, right, left_resting, right_resting, both = self._rows
        tilts = [
            (motion.sole_tilt[rows] - bias)[:, broad]
            for rows, bias, broad in zip(
                (left_resting, right_resting), values["sole_tilt"].reshape(2, 2), self._broad, strict=True
            )
        ]
        return [error[left], error[right], *tilts, motion.step_height[both, None] - values["sole_height"]]

    def _direction(self, creep: Array) -> Array:
        if (key := creep.tobytes()) not in self._frictions:
            self._frictions[key] = self._moments.mean(np.tanh(self._moments.creep / _CREEP_RAD_S / np.exp(creep)))
        return self._frictions[key]

    def _response(self, values: Values) -> tuple[Array, ...]:
        """The actuator network's torque, and its play with that play's speed and acceleration."""
        if "hidden" not in values:
            return (np.zeros(1),) * 4
        weights, moments = network_weights(values), self._moments
        if (key := b"".join(part.tobytes() for part in weights)) not in self._responses:
            torque, play = respond(self._inputs, weights, self._profile.kp)
            speed = np.diff(play, axis=0, prepend=play[:1]) / moments.period
            self._responses[key] = moments.mean(torque), moments.state(play), moments.state(speed), moments.rate(speed)
        return self._responses[key]

    def forget(self) -> None:
        for cache in (self._motions, self._frictions, self._responses):
            cache.clear()

    def _extra_wrench(self, values: Values, up: Array, spin: Array, spin_rate: Array, force: Array) -> Array:
        def wrench(mass: Array, center: Array, inertia: Array, pull: Array) -> Array:
            push = mass * (force + cross(spin_rate, center) + cross(spin, cross(spin, center))) - pull
            return np.hstack([push, spin_rate @ inertia + cross(spin, spin @ inertia) + cross(center, push)])

        left = cross(up, np.array([1.0, 0, 0]))
        left /= np.linalg.norm(left, axis=1, keepdims=True)
        pull = self._mass * GRAVITY * (values["pull"][0] * cross(left, up) + values["pull"][1] * left)
        base, inertia = self._base, self._inertia + np.diag(values["inertia"] * self._inertia.trace() / 3)
        loaded = wrench(base.mass + values["payload"] * self._mass, base.ipos + values["com"], inertia, pull)
        return loaded - wrench(base.mass, base.ipos, self._inertia, 0 * pull)

    def _motion(self, values: Values) -> _Motion:
        moments, (_, play, speed, acceleration) = self._moments, self._response(values)
        if (key := values["offset"].tobytes() + values["tilt"].tobytes() + play.tobytes()) not in self._motions:
            links = moments.position - values["offset"] + play, moments.velocity + speed
            self._motions[key] = self._move(*links, moments.acceleration + acceleration, values["tilt"])
        return self._motions[key]

    def _move(self, position: Array, velocity: Array, acceleration: Array, tilt: Array) -> _Motion:
        model, data, moments, count = self._model, self._data, self._moments, len(position)
        turn = (self._mount * Rotation.from_euler("xy", tilt) * self._mount.inv()).as_matrix()
        imu = [part @ turn.T for part in (moments.up, moments.spin, moments.spin_rate, moments.specific_force)]
        q, (v, a) = np.zeros((count, model.nq)), np.zeros((2, count, model.nv))
        q[:, 6], q[:, self._v + 1], v[:, self._v], a[:, self._v] = 1.0, position, velocity, acceleration
        up, v[:, 3:6], a[:, 3:6], a[:, :3] = imu
        needed, jacobian, poses = np.empty_like(v), np.empty((count, 6, model.nv)), np.empty((count, 2, 4, 4))
        sides = moments.support % 2
        for row, side in enumerate(sides.tolist()):
            needed[row] = pin.rnea(model, data, q[row], v[row], a[row])
            pin.computeJointJacobians(model, data, q[row])
            for other, frame in enumerate(self._feet):
                poses[row, other] = pin.updateFramePlacement(model, data, frame).homogeneous
            jacobian[row] = pin.getFrameJacobian(model, data, self._feet[side], pin.LOCAL_WORLD_ALIGNED)
        leverage = -np.linalg.solve(jacobian[..., :6], jacobian[..., self._v]).swapaxes(1, 2)
        ups = unrotate(poses[..., :3, :3], up[:, None])  # in each foot's frame
        left, right = (
            (poses[:, side, :3, 3] * up).sum(axis=1) + (ups[:, side] @ np.transpose(foot.sole_m)).min(axis=1)
            for side, foot in enumerate(self._profile.feet)
        )
        return _Motion(
            tuple(imu),
            needed[:, self._v] + rotate(leverage, needed[:, :6]),
            leverage,
            rotate(self._sole_axes[sides], ups[np.arange(count), sides]),
            np.linalg.norm(rotate(jacobian[:, 3:], v), axis=1),
            left - right,
        )
