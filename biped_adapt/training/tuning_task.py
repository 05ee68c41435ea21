"""The reinforcement-learning task of fine-tuning: track the velocity in a twin, and stay near the original policy.

It knows nothing of gaits, so it suits any robot: the frozen policy supplies the walk.
"""

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from biped_adapt.adaptation.history import History, averager, flatten, stride_weights
from biped_adapt.core import rotations
from biped_adapt.core.arrays import Array
from biped_adapt.core.bounded import clamp, slew
from biped_adapt.core.errors import FileError
from biped_adapt.evaluation.rollout import FALLEN_HEIGHT
from biped_adapt.perception.scanner import Scanner
from biped_adapt.policy.policy import Policy
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.safety import is_too_tilted, tilt
from biped_adapt.robot.signals import AXES, MotorCommand, RobotState
from biped_adapt.robot.terms import FILTERED_TERMS
from biped_adapt.sim.elevation_map import SimulatedMap
from biped_adapt.sim.plant import SAMPLE_PERIOD_S, Plant
from biped_adapt.sim.scenario import Scenario
from biped_adapt.sim.scripts import COMMAND_SLEW, draw_command
from biped_adapt.sim.sensors import GYRO_NOISE, POSITION_NOISE, VELOCITY_NOISE
from biped_adapt.training.frozen_column import FrozenColumn, command_wiring
from biped_adapt.training.progressive import SHIFT_UNIT, TARGET_UNIT_RAD, ramp_memory

_UNSUPPORTED_TERMS = tuple(term for term in FILTERED_TERMS if term != "linear_velocity")
_AXES = len(AXES)

_COMMAND_LASTS_S = 2.0  # on average
_COMMAND_REACH = 0.8  # the share of the command's range that is asked for
_PUSH_EVERY_S = 20.0  # on average
_PUSH_M_S = 0.3  # the largest change of the base's velocity along each axis
_MARGIN_SHARE = 0.25  # of the robots, which are much stronger and later than the twin
_LINEAR_VELOCITY_NOISE_M_S = 0.02  # of the estimate that a policy observes
_ERROR_SPANS = 5  # of the last stride. The critic sees the mean velocity error in each

_REWARD_PER_S = 5  # at no cost
_VELOCITY_COST = 6.0  # per m/s
_YAW_COST = 1.5  # per rad/s
_CHANGE_COST = 4.0  # per rad^2 of the column's change of a target, in the mean over the joints
_JITTER_COST = 20.0  # per rad^2 of a target's second difference, likewise
_SHIFT_COST = 0.1  # per (m/s)^2 of the command's shift


def _draw_near(twin: Scenario, rng: np.random.Generator) -> Scenario:
    """The twin is never exact, so each robot differs from it a little.

    Some are much stronger, later and less damped. Without them, tuning raises the loop's gain to the edge of
    oscillation.
    """
    is_for_margin = rng.random() < _MARGIN_SHARE
    largest_strength_factor = 1.35 if is_for_margin else 1.02
    largest_added_delay_s = 0.012 if is_for_margin else 0.004
    strength = twin.motor_strength * rng.uniform(0.98, largest_strength_factor)
    com_shift_m = twin.com_shift_m + rng.uniform(-0.002, 0.002, 3)
    delay_s = twin.delay_s + rng.uniform(-0.002, largest_added_delay_s)

    # A recording does not show the ground's friction. Half of the robots keep the description's.
    ground_friction = twin.ground_friction
    if ground_friction is None and rng.random() < 0.5:
        ground_friction = rng.uniform(0.5, 1.2)

    damping_s = twin.joint_damping_s
    if is_for_margin:
        damping_s *= rng.random()

    changes = {
        "motor_strength": strength,
        "com_shift_m": tuple(com_shift_m),
        "encoder_offset_rad": max(twin.encoder_offset_rad, 0.003),
        "delay_s": float(np.clip(delay_s, 0, 0.1)),
        "ground_friction": ground_friction,
        "joint_damping_s": damping_s,
        "onset_s": 0.0,
    }
    return twin.model_copy(update=changes)


def _require_tunable(profile: Profile) -> None:
    policy = profile.file.policy
    has_several_networks = policy.networks or policy.switch
    if has_several_networks or any(term.term in _UNSUPPORTED_TERMS for term in policy.terms):
        raise FileError(profile.path, f"finetune takes one network, with no term of {', '.join(_UNSUPPORTED_TERMS)}")


class TuningTask:
    """A batch of robots near the twin, under random commands and pushes. Call `observe` and `step` in turn.

    The reward of a step is `_REWARD_PER_S period exp(-cost)`. The cost is of the mean velocity error over the last
    stride, of the column's outputs, and of jitter in the joints' targets.
    """

    def __init__(self, profile: Profile, twin: Scenario, robots: int, seed: int, threads: int) -> None:
        self.profile = profile
        self._twin = twin
        self._rng = np.random.default_rng(seed)

        self._policy = Policy(profile)
        _require_tunable(profile)
        self._policy.reset(robots)
        self.frozen = FrozenColumn(profile.policy_path, self._policy.network.inputs)
        self._read, self._write = command_wiring(profile)
        self.action_scale = np.abs(np.ones(len(profile.action_joints)) * profile.file.policy.action_scale)

        self._samples = max(1, round(profile.period / (twin.timestep_s or SAMPLE_PERIOD_S)))
        scenarios = [_draw_near(twin, self._rng) for _ in range(robots)]
        self.plant = Plant(profile, scenarios, range(robots), profile.period / self._samples, threads)
        for model in self.plant.models:  # a cheaper solver
            model.opt.tolerance = max(model.opt.tolerance, 1e-6)
            model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_ISLAND)
        self._truth = self.plant.observe()
        imu_tilt_xyzw = Rotation.from_euler("xy", twin.imu_tilt_deg, degrees=True).as_quat()
        self._imu_tilt = np.roll(imu_tilt_xyzw, 1)

        self._stride_weights = stride_weights(profile)
        stride_steps = len(self._stride_weights)
        spans = np.array_split(self._stride_weights, min(_ERROR_SPANS, stride_steps))
        self._span_means = averager([len(span) for span in spans])
        self._velocity_errors = History(robots, stride_steps, _AXES)

        self._goal = np.zeros((robots, _AXES))  # toward which the command moves
        self._command = np.zeros((robots, _AXES))
        self._memory = np.zeros((robots, _AXES))  # of the command's ramp
        self._last_targets = np.tile(profile.default_pose, (robots, 1))
        self._targets_before_last = self._last_targets

        self._map: SimulatedMap | None = None
        if profile.sees:  # each robot has a map with flaws of its own, and nothing corrects them
            self._map = SimulatedMap(self.plant, self._rng.integers(2**31, size=robots).tolist())
            self._scanner = Scanner(profile, corrects=False)
            self._scanner.reset(robots)

    def observe(self) -> tuple[Array, Array]:
        """The new column's input from noisy sensors, and the critic's privileged input."""
        truth = self._truth
        spin = truth.angular_velocity_b[:, -1] @ rotations.matrix(self._imu_tilt) + self._twin.gyro_bias_rad_s
        state = self._measured_state(spin)
        if self._map is not None:
            self._map.step(truth, state.base_position_w, state.orientation)
            self._policy.scan = self._scanner.step(state, self._map).heights
        self._observation, told = self._policy.observe(state, self._command, None)

        command = self._observation @ self._read
        ramp = ramp_memory(self.profile) * (command - self._memory)
        self._memory = command - ramp
        column_inputs = np.concatenate([ramp, self.frozen(self._observation)], axis=1, dtype=np.float32)

        # The factors bring each signal to order one.
        privileged = [
            3 * (truth.planar_velocity() - self._command),
            5 * flatten(self._span_means @ self._velocity_errors.window),
            10 * self._stride_weights @ self._velocity_errors.window,
            3 * (self._goal - self._command),
            2 * self._command,
            4 * rotations.gravity_b(state.orientation)[:, :2],
            3 * (truth.position[:, -1] - self.profile.default_pose),
            0.2 * truth.velocity[:, -1],
            spin,
            np.column_stack([np.cos(told.phase), np.sin(told.phase)]),
        ]
        return column_inputs, np.concatenate(privileged, axis=1, dtype=np.float32)

    def _measured_state(self, spin: Array) -> RobotState:
        """The truth with the twin's IMU tilt and noise, in place of the estimator. `spin` is the gyro without noise."""
        truth = self._truth
        orientation = rotations.multiply(truth.orientation[:, -1], self._imu_tilt)
        linear_velocity_b = rotations.unrotate(rotations.matrix(orientation), truth.linear_velocity_w[:, -1])

        def noisy(signal: Array, spread: float) -> Array:
            return signal + self._twin.sensor_noise_scale * spread * self._rng.standard_normal(signal.shape)

        return RobotState(
            position=noisy(truth.encoder[:, -1], POSITION_NOISE),
            velocity=noisy(truth.velocity[:, -1], VELOCITY_NOISE),
            effort=truth.effort[:, -1],
            orientation=orientation,
            angular_velocity_b=noisy(spin, GYRO_NOISE),
            linear_velocity_b=noisy(linear_velocity_b, _LINEAR_VELOCITY_NOISE_M_S),
            base_position_w=truth.base_position_w[:, -1],
            foot_load=np.zeros((len(spin), 2)),
        )

    def step(self, outputs: Array) -> tuple[Array, Array, float]:
        """Takes the new column's outputs. Returns each robot's reward, who fell, and the mean velocity error in m/s."""
        profile = self.profile
        command = self._observation @ self._read
        shift = clamp(command + SHIFT_UNIT * outputs[:, :_AXES], profile.command_min, profile.command_max) - command
        change_rad = TARGET_UNIT_RAD * outputs[:, _AXES:]
        targets = self._joint_targets(shift, change_rad)

        zeros = np.zeros_like(targets)
        motors = MotorCommand(targets, velocity=zeros, effort=zeros, kp=zeros + profile.kp, kd=zeros + profile.kd)
        self._truth = self.plant.step(motors, self._samples)
        reward, velocity_error = self._reward(targets, shift, change_rad)

        fell = self._restart_fallen_robots()
        self._change_commands()
        self._push()
        return reward, fell, velocity_error

    def _joint_targets(self, shift: Array, change_rad: Array) -> Array:
        """The frozen policy's targets under the shifted command, plus the column's change."""
        shifted_observation = (self._observation + shift @ self._write).astype(np.float32)
        action = self.frozen(shifted_observation)[:, -change_rad.shape[1] :]
        return self._policy.act(action + change_rad / self.action_scale)

    def _reward(self, targets: Array, shift: Array, change_rad: Array) -> tuple[Array, float]:
        """And the mean velocity error. It moves the histories on, so it is called once a step."""
        self._velocity_errors.push(self._truth.planar_velocity() - self._command)
        error = self._stride_weights @ self._velocity_errors.window
        speed_error = np.linalg.norm(error[:, :2], axis=1)

        jitter = targets - 2 * self._last_targets + self._targets_before_last
        self._targets_before_last = self._last_targets
        self._last_targets = targets

        cost = _VELOCITY_COST * speed_error + _YAW_COST * np.abs(error[:, 2])
        cost += _CHANGE_COST * np.square(change_rad).mean(axis=1) + _JITTER_COST * np.square(jitter).mean(axis=1)
        cost += _SHIFT_COST * np.square(shift).sum(axis=1)
        return np.exp(-cost) * self.profile.period * _REWARD_PER_S, float(speed_error.mean())

    def _restart_fallen_robots(self) -> Array:
        """Returns which they were, (B,). A state that is NaN counts as a fall."""
        is_high = self.plant.height() > FALLEN_HEIGHT * self.plant.standing_height
        is_upright = ~is_too_tilted(tilt(self._truth.orientation[:, -1]))
        fell = ~(is_high & is_upright)
        for row in np.flatnonzero(fell).tolist():
            self.plant.reset(row, _draw_near(self._twin, self._rng))
            self._goal[row] = 0.0
            self._command[row] = 0.0
        if fell.any():
            self._truth = self.plant.observe()
        return fell

    def _change_commands(self) -> None:
        for row in self._random_robots(_COMMAND_LASTS_S).tolist():
            self._goal[row] = draw_command(self._rng, self.profile, reach=_COMMAND_REACH)
        self._command = slew(self._command, self._goal, COMMAND_SLEW * self.profile.period)

    def _push(self) -> None:
        pushed = self._random_robots(_PUSH_EVERY_S)
        self.plant.kick(pushed, self._rng.uniform(-_PUSH_M_S, _PUSH_M_S, (len(pushed), 2)))

    def _random_robots(self, every_s: float) -> Array:
        """The rows for which an event happens in this step, if it does so once in `every_s` on average."""
        return np.flatnonzero(self._rng.random(len(self._command)) < self.profile.period / every_s)
