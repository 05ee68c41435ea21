"""A batch of simulated robots: motors, rigid bodies and ground, stepped by `mujoco.rollout`."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass

import mujoco
import numpy as np
from mujoco.rollout import Rollout

from biped_adapt.core import rotations
from biped_adapt.core.arrays import Array
from biped_adapt.core.bounded import clamp
from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.robot.arm import ArmKinematics
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import MotorCommand, RobotState
from biped_adapt.sim.actuator_network import NetworkedMotors
from biped_adapt.sim.mismatch import Mismatch, hand_loads, listed, per_joint, summarize
from biped_adapt.sim.outside import Outside
from biped_adapt.sim.scenario import MAX_DELAY_S, NOMINAL, Scenario
from biped_adapt.sim.terrain import Ground
from biped_adapt.sim.wiring import Wiring
from biped_adapt.sim.world import PLAY_SUFFIX, build_model, stair_boxes

SAMPLE_PERIOD_S = 0.002
_CONTROL = int(mujoco.mjtState.mjSTATE_CTRL) | int(mujoco.mjtState.mjSTATE_XFRC_APPLIED)


@dataclass(frozen=True)
class Truth:
    """The true motion over K samples. For sensors, scoring and display; never for control."""

    position: Array  # (B, K, J) at the links
    encoder: Array  # (B, K, J) at the motors, with their zero error
    velocity: Array  # (B, K, J) at the motors
    effort: Array  # (B, K, J) the torque that the motors believe they apply
    base_position_w: Array  # (B, K, 3)
    orientation: Array  # (B, K, 4)
    linear_velocity_w: Array  # (B, K, 3)
    angular_velocity_b: Array  # (B, K, 3)

    def hand_w(self, arm: ArmKinematics, sample: int = -1) -> Array:
        return arm.hand_w(self.position[:, sample], self.base_position_w[:, sample], self.orientation[:, sample])

    def state(self) -> RobotState:
        """At the last sample, as a perfect estimator would give it, but with no load on the feet."""
        orientation = self.orientation[:, -1]
        linear_b = rotations.unrotate(rotations.matrix(orientation), self.linear_velocity_w[:, -1])
        joints = self.encoder[:, -1], self.velocity[:, -1], self.effort[:, -1]
        base = orientation, self.angular_velocity_b[:, -1], linear_b, self.base_position_w[:, -1]
        return RobotState(*joints, *base, np.zeros((len(orientation), 2)))

    def planar_velocity(self) -> Array:
        """(vx, vy, yaw rate) at the last sample, (B, 3)."""
        state = self.state()
        return rotations.planar_velocity(state.orientation, state.linear_velocity_b, state.angular_velocity_b)


class _DelayLine:
    """Delays a (B, J) signal by a whole number of physics steps for each robot."""

    def __init__(self, batch: int, joints: int, longest: int) -> None:
        self.history = np.zeros((batch, longest, joints))
        self.steps = np.zeros(batch, dtype=int)
        self._rows = np.arange(batch)[:, None]

    def hold(self, value: Array, count: int) -> Array:
        """Feed `value` for `count` steps, and return what comes out meanwhile, (B, count, J)."""
        line = np.concatenate([self.history, value[:, None].repeat(count, axis=1)], axis=1)
        self.history = line[:, count:]
        if not any(self.steps.tolist()):
            return line[:, -count:]
        return line[self._rows, self.history.shape[1] - self.steps[:, None] + np.arange(count)]


class Plant:
    """One robot per scenario, each standing in its default pose. They must share a `structure`."""

    def __init__(
        self,
        profile: Profile,
        scenarios: Sequence[Scenario],
        seeds: Sequence[int],
        sample_period: float = SAMPLE_PERIOD_S,
        threads: int = 1,
    ) -> None:
        first = scenarios[0]
        batch = len(scenarios)
        joints = len(profile.joint_names)
        if any(scenario.structure != first.structure for scenario in scenarios):
            raise BipedAdaptError("scenarios with different backlash, time step or kind of motor cannot share a batch")
        self._substeps = math.ceil(sample_period / (first.timestep_s or SAMPLE_PERIOD_S) - 1e-9)
        self.profile = profile
        self.sample_period = sample_period
        self.timestep = sample_period / self._substeps
        self._boxes = max(map(stair_boxes, scenarios))
        self.nominal = model = build_model(profile, first, self.timestep, boxes=self._boxes)
        self.models = [copy.copy(model) for _ in scenarios]
        self.grounds = [Ground(first)] * batch
        self._data = [mujoco.MjData(model) for _ in range(threads)]
        self._rollout = Rollout(nthread=threads if threads > 1 else 0)
        self._mismatch = Mismatch(profile, model)
        self._shapes_torque = first.shapes_torque
        self._moving = list(range(batch))

        # A state is MuJoCo's (time, qpos, qvel).
        self._velocities = 1 + model.nq
        self._q = np.array([1 + model.joint(name).qposadr[0] for name in profile.joint_names])
        self._dq = np.array([self._velocities + model.joint(name).dofadr[0] for name in profile.joint_names])
        playing = profile.joint_names if first.backlash_rad else []
        self._play = [1 + model.joint(name + PLAY_SUFFIX).qposadr[0] for name in playing]
        self._wrench = joints + 6 * model.body(profile.file.base_link).id
        standing = self._standing_state(0.0)
        self.base_height = float(standing[3])
        self._center_b = self._data[0].subtree_com[model.body(profile.file.base_link).id].copy()
        self.standing_height = self.base_height + float(self._center_b[2])
        self.mass = self._mismatch.mass
        self.state = np.tile(standing, (batch, 1))
        self._standing = np.tile(self._standing_state(self.grounds[0].grade), (batch, 1))

        self._targets = _DelayLine(batch, joints, math.ceil(MAX_DELAY_S / self.timestep))
        self._efforts = _DelayLine(batch, joints, math.ceil(MAX_DELAY_S / self.timestep))
        self._torques = _DelayLine(batch, joints, math.ceil(MAX_DELAY_S / self.timestep))
        self._strength, self._zero_error, self._applied = np.zeros((3, batch, joints))
        self._powered = np.ones((batch, 1, joints))
        self.wiring = Wiring(profile, batch)
        self._motors = NetworkedMotors(profile.kp, batch, self.timestep)
        self._gains_key: list[bytes] = []
        self._bias_views = [m.actuator_biasprm[:, 1:3] for m in self.models]
        self._outside = Outside(self.mass, batch)
        self._lag, self._inverse_speed = np.ones((2, batch, 1))
        self._next_event, self._put_down_s = np.zeros((2, batch))
        self._holding = np.zeros(batch, bool)  # whether the hands still have their loads
        self._rngs = [np.random.default_rng([seed, 0]) for seed in seeds]
        self.scenarios = list(scenarios)
        self.active = [NOMINAL] * batch
        for row, scenario in enumerate(scenarios):
            self.reset(row, scenario)

    @property
    def time(self) -> Array:
        return self.state[:, 0]

    @property
    def mismatch_vectors(self) -> Array:
        """Log strength and encoder error by joint, the hands' loads, and `summarize` of the rest, as it is now."""
        facing = np.exp(1j * rotations.heading(rotations.matrix(self.state[:, 4:8])))
        rest = []
        for row, (x, y) in enumerate(self.state[:, 1:3].tolist()):
            present = self.active[row].model_copy(update={"landscape": self.scenarios[row].landscape})
            loads = hand_loads(self.profile, present) if self._holding[row] else {}
            in_hands = [20 * loads.get(side, 0.0) / self.mass for side in self.profile.arms]
            rest.append([*in_hands, *summarize(present, self.grounds[row].slope(x, y) / facing[row])])
        return np.hstack([np.log(self._strength), self._zero_error, rest])

    def height(self) -> Array:
        """(B,) above the ground, of the point of each base at which the standing robot has its center of mass."""
        center_w = self.state[:, 1:4] + rotations.matrix(self.state[:, 4:8]) @ self._center_b
        return np.array(
            [z - ground.height(x, y) for ground, (x, y, z) in zip(self.grounds, center_w.tolist(), strict=True)]
        )

    def reset(self, row: int, scenario: Scenario | None = None) -> None:
        """Stand one robot up again, in a new scenario if one is given."""
        if scenario is not None and scenario.ground_shape != self.grounds[row].shape:
            self._lay_ground(row, scenario)
        self.state[row] = self._standing[row]
        self._targets.history[row] = self.profile.default_pose
        self._efforts.history[row] = self._torques.history[row] = self._applied[row] = 0.0
        if scenario is not None:
            self.scenarios[row] = scenario
            self._activate(row, NOMINAL if scenario.onset_s else scenario)
        self._schedule(row)

    def park(self, row: int) -> None:
        """Stand one robot up, and simulate it no more."""
        self.reset(row)
        self._moving.remove(row)
        self._next_event[row] = np.inf

    def restart_clock(self, row: int) -> None:
        """Count `onset_s` and pushes from now."""
        self.state[row, 0] = 0.0
        self._schedule(row)

    def kick(self, rows: Array | int, velocity_w: Array) -> None:
        """Add a horizontal velocity to bases."""
        self.state[rows, self._velocities : self._velocities + 2] += velocity_w

    def observe(self) -> Truth:
        """The present state as one sample, without stepping."""
        return self._truth(self.state[:, None], np.zeros_like(self._applied)[:, None])

    def step(self, command: MotorCommand, samples: int, wrench_w: Array | None = None) -> Truth:
        """Hold a motor command, and an outside (B, 6) wrench on the base, for some sample periods."""
        for row in (self.time >= self._next_event - 1e-9).nonzero()[0].tolist():
            self._fire_event(row)
        for row in (self._holding & (self.time >= self._put_down_s - 1e-9)).nonzero()[0].tolist():
            self._holding[row] = False
            self._mismatch.apply(self.models[row], self.active[row].model_copy(update={"hand_payload_kg": 0.0}))
        command = self.wiring.to_motors(command)
        count = samples * self._substeps
        joints = len(self._q)
        control = np.zeros((len(self.models), count, joints + 6 * self.nominal.nbody))
        if (
            pull := self._outside.force_w(self.time, self.state[:, 1:8], self.state[:, self._velocities :])
        ) is not None:
            control[..., self._wrench] = pull.real[:, None]
            control[..., self._wrench + 1] = pull.imag[:, None]
        if wrench_w is not None:
            control[..., self._wrench : self._wrench + 6] += wrench_w[:, None]

        # The part of the PD law that does not depend on the state, for each physics step.
        drive = command.kp[:, None] * (self._targets.hold(command.position, count) - self._zero_error[:, None])
        drive += (command.kd * command.velocity)[:, None] + self._efforts.hold(command.effort, count)
        run = self._run_shaped if self._shapes_torque else self._run_direct
        states, effort = run(command, drive, control)
        sampled = slice(self._substeps - 1, None, self._substeps)
        return self._truth(states[:, sampled], effort[:, sampled] * self._powered)

    def _run_direct(self, command: MotorCommand, drive: Array, control: Array) -> tuple[Array, Array]:
        """MuJoCo's actuators close the PD loop, so that one call covers every step."""
        if (key := [gain.tobytes() for gain in (command.kp, command.kd, self._strength)]) != self._gains_key:
            self._gains_key = key
            gains = np.stack([command.kp, command.kd], axis=-1) * -self._strength[..., None]
            for view, row in zip(self._bias_views, gains, strict=True):
                view[:] = row
        control[..., : len(self._q)] = drive * self._strength[:, None]
        before = self.state
        states = self._advance(control)
        seen = np.concatenate([before[:, None], states[:, :-1]], axis=1)
        effort = drive - command.kp[:, None] * seen.take(self._q, -1) - command.kd[:, None] * seen.take(self._dq, -1)
        return states, clamp(effort, -self.profile.torque_limit, self.profile.torque_limit)

    def _run_shaped(self, command: MotorCommand, drive: Array, control: Array) -> tuple[Array, Array]:
        """The PD loop is closed here, step by step, to delay, limit and lag its torque."""
        limit = self.profile.torque_limit
        states = []
        efforts = []
        for step in range(control.shape[1]):
            speed = self.state[:, self._dq]
            wanted = drive[:, step] - command.kp * (self.state[:, self._q] - self._motors.play) - command.kd * speed
            effort = self._torques.hold(np.clip(wanted, -limit, limit), 1)[:, 0]
            available = limit * np.clip(1 - np.sign(effort) * speed * self._inverse_speed, 0, 1)
            self._applied += self._lag * (np.clip(effort, -available, available) - self._applied)
            control[:, step, : len(self._q)] = (self._applied + self._motors.step(effort, speed)) * self._strength
            states.append(self._advance(np.ascontiguousarray(control[:, step : step + 1])))
            efforts.append(effort)
        return np.concatenate(states, axis=1), np.stack(efforts, axis=1)

    def _advance(self, control: Array) -> Array:
        parked = len(self._moving) < len(self.models)
        rows = self._moving if parked else slice(None)
        states = moved = np.empty((len(self._moving), control.shape[1], self.state.shape[1]))
        if self._moving:
            self._rollout.rollout(
                [self.models[row] for row in self._moving], self._data, self.state[rows], control[rows],
                control_spec=_CONTROL, skip_checks=True, nstep=control.shape[1], state=moved,
            )  # fmt: skip
        if parked:
            states = self.state[:, None].repeat(control.shape[1], axis=1)
            states[rows] = moved
        self.state = states[:, -1].copy()
        return states

    def _truth(self, states: Array, effort: Array) -> Truth:
        motor = states.take(self._q, -1)
        base = self._velocities
        return Truth(
            position=motor + states[..., self._play] if self._play else motor,
            encoder=motor + (self._zero_error - self._motors.play)[:, None],
            velocity=states.take(self._dq, -1),
            effort=effort,
            base_position_w=states[..., 1:4],
            orientation=states[..., 4:8],
            linear_velocity_w=states[..., base : base + 3],
            angular_velocity_b=states[..., base + 3 : base + 6],
        )

    def _lay_ground(self, row: int, scenario: Scenario) -> None:
        """The ground's shape is compiled into a model, so the robot gets a copy of one that has it."""
        shapes = [ground.shape for ground in self.grounds]
        if scenario.ground_shape in shapes:
            other = shapes.index(scenario.ground_shape)
            self.models[row] = copy.copy(self.models[other])
            self.grounds[row] = self.grounds[other]
        else:
            assert stair_boxes(scenario) <= self._boxes, "a batch has no room for more steps than it started with"
            self.models[row] = build_model(self.profile, scenario, self.timestep, boxes=self._boxes)
            self.grounds[row] = Ground(scenario)
        self._bias_views[row] = self.models[row].actuator_biasprm[:, 1:3]
        self._gains_key = []
        self._standing[row] = self._standing_state(self.grounds[row].grade)

    def _activate(self, row: int, scenario: Scenario) -> None:
        profile = self.profile
        model = self.models[row]
        self.active[row] = scenario
        self._mismatch.apply(model, scenario)
        self._holding[row] = True
        self._put_down_s[row] = scenario.put_down_s or np.inf
        self._motors.use(row, scenario.actuator_network)
        self._strength[row] = self._mismatch.strength(scenario)
        self._powered[row] = ~listed(profile, scenario.limp_joints)
        self.state[row, self._dq[listed(profile, scenario.locked_joints)]] = 0.0
        self.wiring.use(row, scenario)
        model.actuator_forcerange[:] = np.outer(self._strength[row] * profile.torque_limit, [-1, 1])
        self._zero_error[row] = scenario.encoder_offset_rad * self._rngs[row].uniform(-1, 1, len(self._q))
        self._zero_error[row] += per_joint(profile, scenario.joint_encoder_offset_rad, 0.0)
        self._targets.steps[row] = self._efforts.steps[row] = round(scenario.delay_s / self.timestep)
        self._torques.steps[row] = round(scenario.loop_delay_s / self.timestep)
        self._lag[row] = -math.expm1(-self.timestep / scenario.torque_lag_s) if scenario.torque_lag_s else 1.0
        self._inverse_speed[row] = 1 / (scenario.no_load_speed_rad_s or math.inf)
        self._outside.use(row, scenario, self.state[row, 1:8])

    def _schedule(self, row: int) -> None:
        scenario = self.scenarios[row]
        if self.active[row] is not scenario:
            self._next_event[row] = scenario.onset_s
        else:
            self._next_event[row] = self.time[row] + scenario.push_period_s if scenario.push_speed_m_s else np.inf

    def _fire_event(self, row: int) -> None:
        scenario = self.scenarios[row]
        if self.active[row] is not scenario:
            self._activate(row, scenario)
        else:
            angle = self._rngs[row].uniform(-np.pi, np.pi)
            self.kick(row, scenario.push_speed_m_s * np.array([np.cos(angle), np.sin(angle)]))
        self._schedule(row)

    def _standing_state(self, grade: float) -> Array:
        """Upright in the default pose, with the lowest sole point on ground that rises by `grade` along x."""
        data = self._data[0]
        data.qpos[:] = self.nominal.qpos0
        data.qpos[:7] = [0, 0, 0, 1, 0, 0, 0]
        data.qpos[self._q - 1] = self.profile.default_pose
        mujoco.mj_kinematics(self.nominal, data)
        mujoco.mj_comPos(self.nominal, data)
        feet = [(data.body(foot.link), np.array(foot.sole_m)) for foot in self.profile.feet]
        soles = np.concatenate([body.xpos + sole @ body.xmat.reshape(3, 3).T for body, sole in feet])
        data.qpos[2] = -(soles[:, 2] - soles[:, 0] * grade).min()
        return np.concatenate([[0.0], data.qpos, np.zeros(self.nominal.nv)])
