"""The reinforcement-learning task that a walking policy is trained on."""

from dataclasses import replace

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
from biped_adapt.training.walking_reward import WalkingReward

TIMESTEP_S = 0.005
EPISODE_S = 16.0

_LARGEST_ACTION = 8
_FALLEN_HEIGHT = 0.7  # of the standing height
_FALLEN_COSINE = 0.7  # of the base's tilt: about 45 degrees

_COMMAND_LASTS_S = 3.0  # on average
_COMMAND_SLEW = 3  # m/s^2 or rad/s^2
_PUSH_EVERY_S = 6.0  # on average
_PUSH_M_S = 0.45  # the largest change of the base's velocity along each axis, at full difficulty
_ARM_SHARE = 0.2  # of the mismatched robots, which carry the mass of an arm

# Standard deviations of the actor's sensors.
_ANGLE_NOISE_RAD = 0.003
_JOINT_SPEED_NOISE_RAD_S = 0.2
_TILT_NOISE_RAD = 0.005
_GYRO_NOISE_RAD_S = 0.05
_GYRO_BIAS_RAD_S = 0.01
_VELOCITY_NOISE_M_S = 0.05

_MISMATCH_VALUES = 13  # of `_describe_mismatch`

# The keys of a profile's policy, and the terms of its observation, that the task does not implement.
_UNTRAINABLE = {
    "history",
    "action_joints",
    "action_offset_rad",
    "action_clip",
    "target_clip_rad",
    "joints",
    "constant",
    "roll_pitch",
}


def _require_trainable(profile: Profile) -> None:
    policy = profile.file.policy
    used = set(policy.model_fields_set)
    for term in policy.observation:
        used |= {term.term, *term.model_fields_set}

    unsupported = sorted(used & _UNTRAINABLE)
    if unsupported:
        raise FileError(profile.path, f"train-policy cannot train a policy with {unsupported[0]}")
    if not policy.clocked:
        raise FileError(profile.path, "train-policy cannot train a policy with no gait clock")


def _describe_mismatch(scenario: Scenario) -> list[float]:
    """What the critic is told of a robot. The factors bring each value to order one."""
    center_m = np.add(scenario.com_shift_m, np.multiply(scenario.payload_offset_m, scenario.payload_fraction))
    leg_strengths = scenario.motor_strength * np.array([scenario.left_leg_strength, scenario.right_leg_strength])
    pull = 25 * scenario.pull_fraction * np.exp(1j * np.radians(scenario.pull_direction_deg))
    return [
        5 * scenario.payload_fraction,
        *(25 * center_m),
        *(3 * (leg_strengths - 1)),
        50 * scenario.delay_s,
        60 * scenario.joint_friction_fraction,
        (scenario.ground_friction or 1) - 1,
        pull.real,
        pull.imag,
        *(20 * np.radians(scenario.imu_tilt_deg)),
    ]


class WalkingTask:
    """Follow velocity commands in time with a gait clock, under random dynamics and pushes.

    `difficulty` (0 to 1) is the share of episodes with mismatch, and scales pushes and penalties.
    """

    def __init__(self, profile: Profile, robots: int, seed: int, threads: int) -> None:
        _require_trainable(profile)
        self.profile = profile
        self.difficulty = 0.0
        self._rng = np.random.default_rng(seed)

        self._nominal = Scenario(timestep_s=TIMESTEP_S)
        self.plant = Plant(profile, [self._nominal] * robots, range(seed, seed + robots), TIMESTEP_S, threads)
        for model in self.plant.models:  # a cheaper solver
            model.opt.iterations = 6
            model.opt.ls_iterations = 8
            model.opt.tolerance = 1e-5
            model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_ISLAND)
        self._observation = Observation(profile)
        self._reward = WalkingReward(profile, self.plant, robots)

        self._steps = np.zeros(robots)  # in the episode
        self._phase = np.zeros(robots)
        self._goal = np.zeros((robots, 3))  # toward which the command moves
        self._command = np.zeros((robots, 3))
        self._past_actions = np.zeros((robots, 2, len(profile.joint_names)))  # the newest first
        self._gyro_bias = np.zeros((robots, 3))
        self._imu_tilt_rad = np.zeros((robots, 3))
        self._mismatch = np.zeros((robots, _MISMATCH_VALUES))
        self._reset(np.arange(robots))

        # So that the episodes do not all end together.
        self._steps = self._rng.integers(0, round(EPISODE_S / profile.period), robots).astype(float)

    def observe(self) -> tuple[Array, Array]:
        """The actor's noisy input, and the critic's exact and privileged one."""
        truth = self.plant.observe()
        orientation = truth.orientation[:, 0]
        exact = RobotState(
            position=truth.position[:, 0],
            velocity=truth.velocity[:, 0],
            effort=truth.effort[:, 0],
            orientation=orientation,
            angular_velocity_b=truth.angular_velocity_b[:, 0],
            linear_velocity_b=rotations.unrotate(rotations.matrix(orientation), truth.linear_velocity_w[:, 0]),
            base_position_w=truth.base_position_w[:, 0],
            foot_load=np.zeros((len(orientation), 2)),
        )
        measured = self._measure(exact, truth.encoder[:, 0])
        actor = self._observation.build(Moment(measured, self._command, self._past_actions, self._phase))

        # The factors bring each signal to order one.
        critic = [
            self._observation.build(Moment(exact, self._command, self._past_actions, self._phase)),
            2 * exact.linear_velocity_b,
            5 * self._reward.stride_error(),
            2 * (self._goal - self._command),
            20 * self._reward.soles_w[..., 2].min(axis=2),
            20 * (exact.base_position_w[:, 2:] - self.plant.base_height),
            self._mismatch,
        ]
        return actor, np.concatenate(critic, axis=1, dtype=np.float32)

    def _measure(self, exact: RobotState, encoders: Array) -> RobotState:
        """The state with the sensors' errors, in place of the estimator."""

        def noisy(signal: Array, spread: float) -> Array:
            return signal + spread * self._rng.standard_normal(signal.shape)

        tilt_rad = noisy(self._imu_tilt_rad, _TILT_NOISE_RAD)
        small_rotation = np.insert(0.5 * tilt_rad, 0, 1.0, axis=1)  # as a quaternion
        return replace(
            exact,
            position=noisy(encoders, _ANGLE_NOISE_RAD),
            velocity=noisy(exact.velocity, _JOINT_SPEED_NOISE_RAD_S),
            orientation=rotations.multiply(exact.orientation, small_rotation),
            angular_velocity_b=noisy(exact.angular_velocity_b + self._gyro_bias, _GYRO_NOISE_RAD_S),
            linear_velocity_b=noisy(exact.linear_velocity_b, _VELOCITY_NOISE_M_S),
        )

    def step(self, action: Array) -> tuple[Array, Array, Array, float]:
        """Returns each robot's reward, who fell, who ran out of time, and the mean velocity error in m/s."""
        profile = self.profile
        action = np.clip(action, -_LARGEST_ACTION, _LARGEST_ACTION)
        truth = self._simulate(action)
        self._steps += 1
        self._phase += 2 * np.pi * profile.period / profile.stride

        reward, error = self._reward.step(
            truth, self._command, self._phase, action, self._past_actions, self.difficulty
        )
        self._past_actions = np.stack([action, self._past_actions[:, 0]], axis=1)

        is_low = self.plant.height() < _FALLEN_HEIGHT * self.plant.standing_height
        is_tilted = rotations.matrix(truth.orientation[:, -1])[:, 2, 2] < _FALLEN_COSINE
        fell = is_low | is_tilted
        timed_out = (self._steps * profile.period >= EPISODE_S) & ~fell

        self._change_commands()
        self._push()
        self._reset(np.flatnonzero(fell | timed_out))
        return reward, fell, timed_out, error

    def _simulate(self, action: Array) -> Truth:
        profile = self.profile
        targets = profile.default_pose + action * profile.file.policy.action_scale
        zeros = np.zeros(action.shape)
        motors = MotorCommand(targets, velocity=zeros, effort=zeros, kp=zeros + profile.kp, kd=zeros + profile.kd)
        return self.plant.step(motors, round(profile.period / TIMESTEP_S))

    def _change_commands(self) -> None:
        for row in self._random_robots(_COMMAND_LASTS_S):
            self._goal[row] = draw_command(self._rng, self.profile, reach=1.0)
        largest_change = _COMMAND_SLEW * self.profile.period
        self._command += np.clip(self._goal - self._command, -largest_change, largest_change)

    def _push(self) -> None:
        pushed = self._random_robots(_PUSH_EVERY_S)
        self.plant.kick(pushed, self.difficulty * self._rng.uniform(-_PUSH_M_S, _PUSH_M_S, (len(pushed), 2)))

    def _random_robots(self, every_s: float) -> Array:
        """The rows for which an event happens in this step, if it does so once in `every_s` on average."""
        return np.flatnonzero(self._rng.random(len(self._command)) < self.profile.period / every_s)

    def _reset(self, rows: Array) -> None:
        """Starts a new episode for those robots."""
        rng = self._rng
        for row in rows:
            scenario = self._draw_scenario() if rng.random() < self.difficulty else self._nominal
            self.plant.reset(row, scenario)
            self._goal[row] = draw_command(rng, self.profile, reach=1.0)
            self._imu_tilt_rad[row, :2] = np.radians(scenario.imu_tilt_deg)
            self._mismatch[row] = _describe_mismatch(scenario)

        self._steps[rows] = 0.0
        self._command[rows] = 0.0
        self._past_actions[rows] = 0.0
        self._phase[rows] = rng.uniform(0, 2 * np.pi, len(rows))
        self._gyro_bias[rows] = rng.normal(0, _GYRO_BIAS_RAD_S, (len(rows), 3))
        self._reward.reset(rows)

    def _draw_scenario(self) -> Scenario:
        """The adaptation's training distribution, widened by an arm's worth of mass off center."""
        rng = self._rng
        scenario = draw_scenario(rng, self.profile)
        changes: dict[str, object] = {
            "timestep_s": TIMESTEP_S,
            "armature_scale": rng.uniform(0.7, 1.4),
            "link_mass_scale": rng.uniform(0.95, 1.05),
            "ground_friction": scenario.ground_friction or rng.uniform(0.6, 1.2),
        }
        if rng.random() < _ARM_SHARE:
            # Up to 2.5 kg, as far as 0.25 m in front of the torso. It is merged with the payload.
            arm_fraction = rng.uniform(1.0, 2.5) / self.plant.mass
            arm_offset_m = rng.uniform([0, -0.15, 0], [0.25, 0.15, 0.2])
            total_fraction = arm_fraction + scenario.payload_fraction
            moment = arm_fraction * arm_offset_m + scenario.payload_fraction * np.array(scenario.payload_offset_m)
            changes["payload_fraction"] = total_fraction
            changes["payload_offset_m"] = tuple(moment / total_fraction)
        return scenario.model_copy(update=changes)
