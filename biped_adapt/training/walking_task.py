"""The reinforcement-learning task that a walking policy is trained on."""

import mujoco
import numpy as np

from biped_adapt.core import rotations
from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import FileError
from biped_adapt.policy.observation import Observation
from biped_adapt.policy.term_values import Moment
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import MotorCommand, RobotState
from biped_adapt.sim.distribution import draw_scenario
from biped_adapt.sim.plant import Plant, Truth
from biped_adapt.sim.scenario import Scenario
from biped_adapt.sim.scripts import draw_command
from biped_adapt.training.feet import FootKinematics

TIMESTEP_S = 0.005
EPISODE_S = 16.0
SWING_HEIGHT = 0.09  # of the standing height
SWING_SHARE = 0.42  # of the stride, for each foot

# Per second. Tracking and gait terms reach 1; the penalties are squares in SI units. The gait terms
# pay next to nothing for standing still, which is otherwise the first thing that PPO settles on.
WEIGHTS = {
    "velocity": 1.0, "stride_velocity": 1.2, "yaw_rate": 0.5, "stride_yaw_rate": 0.5,
    "swing": 2.0, "contact": 1.5, "upright": 0.4,
    "height": -20.0, "bounce": -0.5, "wobble": -0.06, "slip": -0.4, "impact": -0.5, "foot_tilt": -1.0,
    "toe_in": -1.5, "crossing": -150.0, "joint_limit": -10.0, "torque": -0.15, "action_rate": -0.015,
    "action_jerk": -0.008,
}  # fmt: skip


_UNTRAINABLE = {
    "history", "action_joints", "action_offset_rad", "action_clip", "target_clip_rad",
    "joints", "constant", "roll_pitch",
}  # fmt: skip


class WalkingTask:
    """Follow velocity commands in time with a gait clock, under random dynamics and pushes.

    `difficulty` (0 to 1) is the share of episodes with mismatch, and scales pushes and penalties.
    """

    def __init__(self, profile: Profile, robots: int, seed: int, threads: int) -> None:
        keys = profile.file.policy.model_fields_set.union(
            *(t.model_fields_set for t in profile.file.policy.observation)
        )
        terms = {term.term for term in profile.file.policy.observation}
        if beyond := sorted((keys | terms) & _UNTRAINABLE) or ["no gait clock"] * (not profile.file.policy.clocked):
            raise FileError(profile.path, f"train-policy cannot train a policy with {beyond[0]}")
        self.profile = profile
        self.difficulty = 0.0
        self._rng = np.random.default_rng(seed)
        self._nominal = Scenario(timestep_s=TIMESTEP_S)
        self.plant = Plant(profile, [self._nominal] * robots, range(seed, seed + robots), TIMESTEP_S, threads)
        for model in self.plant.models:
            model.opt.iterations = 6
            model.opt.ls_iterations = 8
            model.opt.tolerance = 1e-5
            model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_ISLAND)
        self._observation = Observation(profile)
        self._feet = FootKinematics(self.plant.nominal, profile)
        self._range = np.array([self.plant.nominal.joint(name).range for name in profile.joint_names])
        self._home_soles = self._feet.locate(self.plant.observe())[0][0]

        joints = len(profile.joint_names)
        self._steps, self._phase = np.zeros((2, robots))
        self._wanted, self._command, self._gyro_bias, self._tilt = np.zeros((4, robots, 3))
        self._actions = np.zeros((robots, 2, joints))
        self._errors = np.zeros((robots, profile.stride_steps, 3))
        self._soles = np.tile(self._home_soles, (robots, 1, 1, 1))
        self._secrets = np.zeros((robots, 13))
        self._cursor = 0
        self._reset(np.arange(robots))
        self._steps = self._rng.integers(0, round(EPISODE_S / profile.period), robots).astype(float)

    def observe(self) -> tuple[Array, Array]:
        """The actor's noisy input, and the critic's exact and privileged one."""
        truth = self.plant.observe()
        noise = self._rng.standard_normal
        orientation = truth.orientation[:, 0]
        spin = truth.angular_velocity_b[:, 0]
        linear_b = rotations.unrotate(rotations.matrix(orientation), truth.linear_velocity_w[:, 0])
        angles = truth.position[:, 0]
        speeds = truth.velocity[:, 0]
        place = truth.base_position_w[:, 0]
        tilt = np.insert(0.5 * (self._tilt + 0.005 * noise(spin.shape)), 0, 1.0, axis=1)
        measured = RobotState(
            position=truth.encoder[:, 0] + 0.003 * noise(angles.shape),
            velocity=speeds + 0.2 * noise(angles.shape),
            effort=truth.effort[:, 0],
            orientation=rotations.multiply(orientation, tilt),
            angular_velocity_b=spin + self._gyro_bias + 0.05 * noise(spin.shape),
            linear_velocity_b=linear_b + 0.05 * noise(spin.shape),
            base_position_w=place,
            foot_load=np.zeros((len(place), 2)),
        )
        exact = RobotState(angles, speeds, truth.effort[:, 0], orientation, spin, linear_b, place, measured.foot_load)
        actor, critic = (
            self._observation.build(Moment(state, self._command, self._actions, self._phase))
            for state in (measured, exact)
        )
        privileged = [
            2 * linear_b,
            5 * self._errors.mean(axis=1),
            2 * (self._wanted - self._command),
            20 * self._soles[..., 2].min(axis=2),
            20 * (place[:, 2:] - self.plant.base_height),
            self._secrets,
        ]
        return actor, np.concatenate([critic, *privileged], axis=1, dtype=np.float32)

    def step(self, action: Array) -> tuple[Array, Array, Array, float]:
        """Returns each robot's reward, who fell, who ran out of time, and the velocity error."""
        profile = self.profile
        rng = self._rng
        robots = len(action)
        action = np.clip(action, -8, 8)
        zeros = np.zeros(action.shape)
        target = profile.default_pose + action * profile.file.policy.action_scale
        command = MotorCommand(target, zeros, zeros, zeros + profile.kp, zeros + profile.kd)
        truth = self.plant.step(command, round(profile.period / TIMESTEP_S))
        self._steps += 1
        self._phase += 2 * np.pi * profile.period / profile.stride

        terms, error = self._reward_terms(truth, action)
        strictness = 0.25 + 0.75 * self.difficulty
        total = sum(terms[name] * weight * (strictness if weight < 0 else 1) for name, weight in WEIGHTS.items())
        reward = np.maximum(total, 0) * profile.period
        self._actions = np.stack([action, self._actions[:, 0]], axis=1)
        upright = rotations.matrix(truth.orientation[:, -1])[:, 2, 2]
        fell = (self.plant.height() < 0.7 * self.plant.standing_height) | (upright < 0.7)
        timed_out = (self._steps * profile.period >= EPISODE_S) & ~fell

        for row in np.flatnonzero(rng.random(robots) < profile.period / 3.0):
            self._wanted[row] = draw_command(rng, profile, reach=1.0)
        self._command += np.clip(self._wanted - self._command, -3 * profile.period, 3 * profile.period)
        pushed = np.flatnonzero(rng.random(robots) < profile.period / 6.0)
        self.plant.kick(pushed, self.difficulty * rng.uniform(-0.45, 0.45, (len(pushed), 2)))
        self._reset(np.flatnonzero(fell | timed_out))
        return reward, fell, timed_out, error

    def _reward_terms(self, truth: Truth, action: Array) -> tuple[dict[str, Array], float]:
        profile = self.profile
        standing = self.plant.standing_height
        error = truth.planar_velocity() - self._command
        self._cursor = (self._cursor + 1) % profile.stride_steps
        self._errors[:, self._cursor] = error
        mean_error = self._errors.mean(axis=1)
        speed_error = np.linalg.norm(mean_error[:, :2], axis=1)

        soles, foot_rotation = self._feet.locate(truth)
        sole_velocity = (soles - self._soles) / profile.period
        self._soles = soles
        clearance = soles[..., 2].min(axis=2)
        touching = soles[..., 2] < 0.003
        progress = ((self._phase[:, None] / (2 * np.pi) + [0.0, 0.5]) % 1.0) / SWING_SHARE
        swinging = progress < 1
        lift = SWING_HEIGHT * standing * np.sin(np.pi * progress) ** 2 * swinging

        rotation = rotations.matrix(truth.orientation[:, -1])
        apart = rotations.unrotate(rotation, (soles[:, 0] - soles[:, 1]).mean(axis=1))[:, 1]
        home_apart = (self._home_soles[0] - self._home_soles[1])[:, 1].mean()
        toe_in = np.sin(rotations.heading(foot_rotation) - rotations.heading(rotation)[:, None])
        angles = truth.position[:, -1]
        beyond = np.maximum(np.maximum(self._range[:, 0] + 0.08 - angles, angles - self._range[:, 1] + 0.08), 0)
        last = self._actions[:, 0]
        before = self._actions[:, 1]

        def squares(values: Array) -> Array:
            return np.square(values).reshape(len(values), -1).sum(axis=1)

        return {
            "velocity": np.exp(-squares(error[:, :2]) / 0.16),
            "stride_velocity": np.exp(-speed_error / 0.15),
            "yaw_rate": np.exp(-squares(error[:, 2]) / 0.25),
            "stride_yaw_rate": np.exp(-np.abs(mean_error[:, 2]) / 0.15),
            "swing": (lift - np.abs(clearance - lift)).sum(axis=1) / (SWING_SHARE * SWING_HEIGHT * standing),
            "contact": (touching.any(axis=2) != swinging).all(axis=1),
            "upright": np.exp(-squares(rotation[:, 2, :2]) / 0.01),
            "height": squares(self.plant.height() - 0.985 * standing),
            "bounce": squares(truth.linear_velocity_w[:, -1, 2]),
            "wobble": squares(truth.angular_velocity_b[:, -1, :2]),
            "slip": squares(sole_velocity[..., :2] * touching[..., None]) / soles.shape[2],
            "impact": squares(np.minimum(sole_velocity[..., 2], 0) * touching) / soles.shape[2],
            "foot_tilt": squares(foot_rotation[..., 2, :2]),
            "toe_in": squares(toe_in),
            "crossing": squares(np.maximum(0.72 * home_apart - apart, 0)),
            "joint_limit": squares(beyond),
            "torque": squares(truth.effort / profile.torque_limit) / truth.effort.shape[1],
            "action_rate": squares(action - last),
            "action_jerk": squares(action - 2 * last + before),
        }, float(speed_error.mean())

    def _reset(self, rows: Array) -> None:
        rng = self._rng
        for row in rows:
            scenario = self._draw() if rng.random() < self.difficulty else self._nominal
            self.plant.reset(row, scenario)
            self._wanted[row] = draw_command(rng, self.profile, reach=1.0)
            self._tilt[row, :2] = np.radians(scenario.imu_tilt_deg)
            pull = 25 * scenario.pull_fraction * np.exp(1j * np.radians(scenario.pull_direction_deg))
            strength = scenario.motor_strength * np.array([scenario.left_leg_strength, scenario.right_leg_strength])
            center = np.add(scenario.com_shift_m, np.multiply(scenario.payload_offset_m, scenario.payload_fraction))
            self._secrets[row] = [
                5 * scenario.payload_fraction, *25 * center, *3 * (strength - 1), 50 * scenario.delay_s,
                60 * scenario.joint_friction_fraction, (scenario.ground_friction or 1) - 1,
                pull.real, pull.imag, *20 * self._tilt[row, :2],
            ]  # fmt: skip
        self._steps[rows] = self._command[rows] = self._actions[rows] = self._errors[rows] = 0.0
        self._phase[rows] = rng.uniform(0, 2 * np.pi, len(rows))
        self._gyro_bias[rows] = rng.normal(0, 0.01, (len(rows), 3))
        self._soles[rows] = self._home_soles

    def _draw(self) -> Scenario:
        """The adaptation's training distribution, widened by an arm's worth of mass off center."""
        rng = self._rng
        scenario = draw_scenario(rng, self.profile)
        changes: dict[str, object] = {
            "timestep_s": TIMESTEP_S,
            "armature_scale": rng.uniform(0.7, 1.4),
            "link_mass_scale": rng.uniform(0.95, 1.05),
            "ground_friction": scenario.ground_friction or rng.uniform(0.6, 1.2),
        }
        if rng.random() < 0.2:  # up to 2.5 kg, as far as 0.25 m in front of the torso
            arm = rng.uniform(1.0, 2.5) / self.plant.mass
            offset = rng.uniform([0, -0.15, 0], [0.25, 0.15, 0.2])
            total = arm + scenario.payload_fraction
            moment = arm * offset + scenario.payload_fraction * np.array(scenario.payload_offset_m)
            changes |= {"payload_fraction": total, "payload_offset_m": tuple(moment / total)}
        return scenario.model_copy(update=changes)
