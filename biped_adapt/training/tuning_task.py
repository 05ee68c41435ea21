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
from biped_adapt.robot.safety import MAX_TILT_RAD, tilt
from biped_adapt.robot.signals import MotorCommand, RobotState
from biped_adapt.robot.terms import FILTERED_TERMS
from biped_adapt.sim.elevation_map import SimulatedMap
from biped_adapt.sim.plant import SAMPLE_PERIOD_S, Plant
from biped_adapt.sim.scenario import Scenario
from biped_adapt.sim.scripts import COMMAND_SLEW, draw_command
from biped_adapt.sim.sensors import GYRO_NOISE, POSITION_NOISE, VELOCITY_NOISE
from biped_adapt.training.frozen_column import FrozenColumn, command_wiring
from biped_adapt.training.progressive import SHIFT_UNIT, TARGET_UNIT_RAD, ramp_memory

_COMMAND_LASTS_S = 2.0
_PUSH_EVERY_S = 20.0
_PUSH_M_S = 0.3
_FAR_SHARE = 0.25
_VELOCITY_NOISE = 0.02  # m/s, of an estimate that a policy observes
# Per second, against 1 for staying up: per m/s, per rad/s, and per rad^2 of the mean joint's target.
_VELOCITY_COST, _YAW_COST, _CHANGE_COST, _JITTER_COST = 6.0, 1.5, 4.0, 20.0
_SHIFT_COST = 0.1  # per (m/s)^2 of the command's shift


def _near(twin: Scenario, rng: np.random.Generator) -> Scenario:
    """The twin is never exact, so each robot differs from it a little.

    Some are much stronger and later. Without them, tuning raises the loop's gain to the edge of oscillation.
    """
    far = rng.random() < _FAR_SHARE
    changes = {
        "motor_strength": twin.motor_strength * rng.uniform(0.98, 1.35 if far else 1.02),
        "com_shift_m": tuple(twin.com_shift_m + rng.uniform(-0.002, 0.002, 3)),
        "encoder_offset_rad": max(twin.encoder_offset_rad, 0.003),
        "delay_s": float(np.clip(twin.delay_s + rng.uniform(-0.002, 0.012 if far else 0.004), 0, 0.1)),
        "ground_friction": twin.ground_friction or (rng.uniform(0.5, 1.2) if rng.random() < 0.5 else None),
        "joint_damping_s": twin.joint_damping_s * (rng.random() if far else 1.0),
        "onset_s": 0.0,
    }
    return twin.model_copy(update=changes)


class TuningTask:
    def __init__(self, profile: Profile, twin: Scenario, robots: int, seed: int, threads: int) -> None:
        self.profile = profile
        self._twin = twin
        self._rng = np.random.default_rng(seed)
        self._policy = Policy(profile)
        policy = profile.file.policy
        if policy.networks or policy.switch or {term.term for term in policy.terms} & {*FILTERED_TERMS[1:]}:
            raise FileError(
                profile.path, f"finetune takes one network, with no term of {', '.join(FILTERED_TERMS[1:])}"
            )
        self.frozen = FrozenColumn(profile.policy_path, self._policy.network.inputs)
        self._samples = max(1, round(profile.period / (twin.timestep_s or SAMPLE_PERIOD_S)))
        scenarios = [_near(twin, self._rng) for _ in range(robots)]
        self.plant = Plant(profile, scenarios, range(robots), profile.period / self._samples, threads)
        for model in self.plant.models:
            model.opt.tolerance = max(model.opt.tolerance, 1e-6)
            model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_ISLAND)
        self._policy.reset(robots)
        self._weights = stride_weights(profile)
        self._errors = History(robots, len(self._weights), 3)
        self._fifths = averager([len(part) for part in np.array_split(self._weights, min(5, len(self._weights)))])
        self._goal, self._command, self._memory = np.zeros((3, robots, 3))
        self._read, self._write = command_wiring(profile)
        self._targets = (np.tile(profile.default_pose, (robots, 1)),) * 2
        self.action_scale = np.abs(np.ones(len(profile.action_joints)) * profile.file.policy.action_scale)
        self._tilt = np.roll(Rotation.from_euler("xy", twin.imu_tilt_deg, degrees=True).as_quat(), 1)
        self._truth = self.plant.observe()
        self._map: SimulatedMap | None = None
        if profile.sees:  # each robot has a map with flaws of its own, and nothing corrects them
            self._map = SimulatedMap(self.plant, self._rng.integers(2**31, size=robots).tolist())
            self._scanner = Scanner(profile, corrects=False)
            self._scanner.reset(robots)

    def observe(self) -> tuple[Array, Array]:
        """The new column's input from noisy sensors, and the critic's privileged input."""
        truth = self._truth
        loudness = self._twin.sensor_noise_scale

        def noisy(signal: Array, spread: float) -> Array:
            return signal + loudness * spread * self._rng.standard_normal(signal.shape)

        orientation = rotations.multiply(truth.orientation[:, -1], self._tilt)
        spin = truth.angular_velocity_b[:, -1] @ rotations.matrix(self._tilt) + self._twin.gyro_bias_rad_s
        linear_b = rotations.unrotate(rotations.matrix(orientation), truth.linear_velocity_w[:, -1])
        joints = noisy(truth.encoder[:, -1], POSITION_NOISE), noisy(truth.velocity[:, -1], VELOCITY_NOISE)
        base = orientation, noisy(spin, GYRO_NOISE), noisy(linear_b, _VELOCITY_NOISE), truth.base_position_w[:, -1]
        state = RobotState(*joints, truth.effort[:, -1], *base, np.zeros((len(spin), 2)))
        if self._map is not None:
            self._map.step(truth, state.base_position_w, orientation)
            self._policy.scan = self._scanner.step(state, self._map).heights
        self._observation, told = self._policy.observe(state, self._command, None)
        command = self._observation @ self._read
        ramp = ramp_memory(self.profile) * (command - self._memory)
        self._memory = command - ramp
        privileged = [
            3 * (truth.planar_velocity() - self._command),
            5 * flatten(self._fifths @ self._errors.window),
            10 * self._weights @ self._errors.window,
            3 * (self._goal - self._command),
            2 * self._command,
            4 * rotations.gravity_b(orientation)[:, :2],
            3 * (truth.position[:, -1] - self.profile.default_pose),
            0.2 * truth.velocity[:, -1],
            spin,
            np.c_[np.cos(told.phase), np.sin(told.phase)],
        ]
        inputs = np.concatenate([ramp, self.frozen(self._observation)], axis=1, dtype=np.float32)
        return inputs, np.concatenate(privileged, axis=1, dtype=np.float32)

    def step(self, outputs: Array) -> tuple[Array, Array, float]:
        """Takes the new column's outputs. Returns each robot's reward, who fell, and the velocity error."""
        profile = self.profile
        rng = self._rng
        robots = len(outputs)
        command = self._observation @ self._read
        change = TARGET_UNIT_RAD * outputs[:, 3:]
        shift = clamp(command + SHIFT_UNIT * outputs[:, :3], profile.command_min, profile.command_max) - command
        action = self.frozen((self._observation + shift @ self._write).astype(np.float32))[:, -change.shape[1] :]
        targets = self._policy.act(action + change / self.action_scale)
        zeros = np.zeros_like(targets)
        self._truth = self.plant.step(
            MotorCommand(targets, zeros, zeros, zeros + profile.kp, zeros + profile.kd), self._samples
        )
        self._errors.push(self._truth.planar_velocity() - self._command)
        error = self._weights @ self._errors.window
        speed_error = np.linalg.norm(error[:, :2], axis=1)
        cost = _VELOCITY_COST * speed_error + _YAW_COST * np.abs(error[:, 2])
        jitter = targets - 2 * self._targets[0] + self._targets[1]
        cost += _CHANGE_COST * np.square(change).mean(axis=1) + _JITTER_COST * np.square(jitter).mean(axis=1)
        cost += _SHIFT_COST * np.square(shift).sum(axis=1)
        self._targets = targets, self._targets[0]
        fell = ~(self.plant.height() > FALLEN_HEIGHT * self.plant.standing_height)
        fell |= ~(tilt(self._truth.orientation[:, -1]) < MAX_TILT_RAD)
        for row in np.flatnonzero(fell).tolist():
            self.plant.reset(row, _near(self._twin, rng))
            self._goal[row] = self._command[row] = 0.0
        if fell.any():
            self._truth = self.plant.observe()
        for row in np.flatnonzero(rng.random(robots) < profile.period / _COMMAND_LASTS_S).tolist():
            self._goal[row] = draw_command(rng, profile, reach=0.8)
        self._command = slew(self._command, self._goal, COMMAND_SLEW * profile.period)
        pushed = np.flatnonzero(rng.random(robots) < profile.period / _PUSH_EVERY_S)
        self.plant.kick(pushed, rng.uniform(-_PUSH_M_S, _PUSH_M_S, (len(pushed), 2)))
        return np.exp(-cost) * profile.period * 5, fell, float(speed_error.mean())
