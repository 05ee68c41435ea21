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
from biped_adapt.sim.delay_line import DelayLine
from biped_adapt.sim.mismatch import Mismatch, hand_loads, listed, per_joint, summarize
from biped_adapt.sim.outside import Outside
from biped_adapt.sim.scenario import MAX_DELAY_S, NOMINAL, Scenario
from biped_adapt.sim.terrain import Ground
from biped_adapt.sim.wiring import Wiring
from biped_adapt.sim.world import PLAY_SUFFIX, build_model, stair_boxes

SAMPLE_PERIOD_S = 0.002
_HAND_LOAD_SCALE = 20  # makes a load's share of the robot's mass a number of order one

# A row of `Plant.state` is MuJoCo's (time, qpos, qvel). Both qpos and qvel start with the base.
_BASE_POSITION = slice(1, 4)
_BASE_ORIENTATION = slice(4, 8)
_BASE_POSE = slice(1, 8)

# A row of the controls is each actuator's input, and then a wrench on each body.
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
        return RobotState(
            position=self.encoder[:, -1],
            velocity=self.velocity[:, -1],
            effort=self.effort[:, -1],
            orientation=orientation,
            angular_velocity_b=self.angular_velocity_b[:, -1],
            linear_velocity_b=linear_b,
            base_position_w=self.base_position_w[:, -1],
            foot_load=np.zeros((len(orientation), 2)),
        )

    def planar_velocity(self) -> Array:
        """(vx, vy, yaw rate) at the last sample, (B, 3)."""
        state = self.state()
        return rotations.planar_velocity(state.orientation, state.linear_velocity_b, state.angular_velocity_b)


class Plant:
    """One robot per scenario, each standing in its default pose. They must share a `structure`.

    Each motor runs a PD loop on its own encoder, which reads the angle q with a zero error:

        effort = clamp(kp (target - zero_error - q) + kd (target_speed - dq) + feed_forward, +-torque_limit)
        applied torque = strength effort

    The target and the feed-forward arrive late by the scenario's delay. A motor reports the effort, so its weakness
    does not show. `_run_shaped` adds what some scenarios put between the effort and the torque.
    """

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
        if any(scenario.structure != first.structure for scenario in scenarios):
            raise BipedAdaptError("scenarios with different backlash, time step or kind of motor cannot share a batch")

        self.profile = profile
        self.sample_period = sample_period
        self._substeps = math.ceil(sample_period / (first.timestep_s or SAMPLE_PERIOD_S) - 1e-9)  # in a sample
        self.timestep = sample_period / self._substeps

        self._stair_boxes = max(map(stair_boxes, scenarios))
        self.nominal = build_model(profile, first, self.timestep, boxes=self._stair_boxes)
        self.models = [copy.copy(self.nominal) for _ in scenarios]
        self.grounds = [Ground(first)] * batch
        self._data = [mujoco.MjData(self.nominal) for _ in range(threads)]
        self._rollout = Rollout(nthread=threads if threads > 1 else 0)
        self._mismatch = Mismatch(profile, self.nominal)
        self.mass = self._mismatch.mass

        self._find_columns(has_backlash=bool(first.backlash_rad))
        self._stand_up(batch)
        self._set_up_motors(batch, first.shapes_torque)

        self.scenarios = list(scenarios)
        self.active = [NOMINAL] * batch
        """What each robot is like now: nominal until its scenario's `onset_s`."""
        self._rngs = [np.random.default_rng([seed, 0]) for seed in seeds]
        self._outside = Outside(self.mass, batch)
        self._simulated_rows = list(range(batch))  # those that are not parked
        self._next_event_s = np.zeros(batch)  # the onset, or after that the next push
        self._put_down_s = np.zeros(batch)
        self._has_hand_loads = np.zeros(batch, bool)
        for row, scenario in enumerate(scenarios):
            self.reset(row, scenario)

    def _find_columns(self, has_backlash: bool) -> None:
        """Where the profile's joints are in a row of `state`, and where the base's wrench is in the controls."""
        model = self.nominal
        names = self.profile.joint_names
        self._qvel_start = 1 + model.nq
        self._q = np.array([1 + model.joint(name).qposadr[0] for name in names])
        self._dq = np.array([self._qvel_start + model.joint(name).dofadr[0] for name in names])
        self._backlash_q = [1 + model.joint(name + PLAY_SUFFIX).qposadr[0] for name in names] if has_backlash else []
        self._wrench_start = len(names) + 6 * model.body(self.profile.file.base_link).id

    def _stand_up(self, batch: int) -> None:
        on_level_ground = self._standing_state(grade=0.0)
        base = self.nominal.body(self.profile.file.base_link).id
        self._center_b = self._data[0].subtree_com[base].copy()  # as `_standing_state` has left it
        self.base_height = float(on_level_ground[_BASE_POSITION][2])
        """Of the standing robot's base link."""
        self.standing_height = self.base_height + float(self._center_b[2])
        """Of its center of mass."""

        self.state = np.tile(on_level_ground, (batch, 1))
        self._standing_states = np.tile(self._standing_state(self.grounds[0].grade), (batch, 1))

    def _set_up_motors(self, batch: int, shapes_torque: bool) -> None:
        joints = len(self._q)
        longest_delay = math.ceil(MAX_DELAY_S / self.timestep)
        self.wiring = Wiring(self.profile, batch)
        self._target_delay = DelayLine(batch, joints, longest_delay)
        self._feed_forward_delay = DelayLine(batch, joints, longest_delay)
        self._strength = np.zeros((batch, joints))
        self._zero_error = np.zeros((batch, joints))
        self._effort_gain = np.ones((batch, 1, joints))  # 0 for a limp joint, which reports no effort
        self._shapes_torque = shapes_torque

        # For `_run_direct`.
        self._gain_views = [_gain_view(model) for model in self.models]
        self._written_gains: list[bytes] = []

        # For `_run_shaped`.
        self._loop_delay = DelayLine(batch, joints, longest_delay)
        self._inverse_no_load_speed = np.ones((batch, 1))
        self._lag_share = np.ones((batch, 1))  # by which the torque follows in one physics step
        self._lagged_torque = np.zeros((batch, joints))
        self._networks = NetworkedMotors(self.profile.kp, batch, self.timestep)

    @property
    def time(self) -> Array:
        """(B,) s on each robot's own clock."""
        return self.state[:, 0]

    @property
    def mismatch_vectors(self) -> Array:
        """Log strength and encoder error by joint, the hands' loads, and `summarize` of the rest, as it is now."""
        facing = np.exp(1j * rotations.heading(rotations.matrix(self.state[:, _BASE_ORIENTATION])))
        rest = []
        for row, (x, y, _) in enumerate(self.state[:, _BASE_POSITION].tolist()):
            # The landscape is there before the onset too.
            present = self.active[row].model_copy(update={"landscape": self.scenarios[row].landscape})
            loads = hand_loads(self.profile, present) if self._has_hand_loads[row] else {}
            in_hands = [_HAND_LOAD_SCALE * loads.get(side, 0.0) / self.mass for side in self.profile.arms]
            slope = self.grounds[row].slope(x, y) / facing[row]
            rest.append([*in_hands, *summarize(present, slope)])
        return np.hstack([np.log(self._strength), self._zero_error, rest])

    def height(self) -> Array:
        """(B,) above the ground, of the point of each base at which the standing robot has its center of mass."""
        center_w = self.state[:, _BASE_POSITION] + rotations.matrix(self.state[:, _BASE_ORIENTATION]) @ self._center_b
        return np.array(
            [z - ground.height(x, y) for ground, (x, y, z) in zip(self.grounds, center_w.tolist(), strict=True)]
        )

    def reset(self, row: int, scenario: Scenario | None = None) -> None:
        """Stand one robot up again, in a new scenario if one is given."""
        if scenario is not None and scenario.ground_shape != self.grounds[row].shape:
            self._lay_ground(row, scenario)

        self.state[row] = self._standing_states[row]
        self._target_delay.history[row] = self.profile.default_pose
        self._feed_forward_delay.history[row] = 0.0
        self._loop_delay.history[row] = 0.0
        self._lagged_torque[row] = 0.0

        if scenario is not None:
            self.scenarios[row] = scenario
            self._activate(row, NOMINAL if scenario.onset_s else scenario)
        self._schedule(row)

    def park(self, row: int) -> None:
        """Stand one robot up, and simulate it no more."""
        self.reset(row)
        self._simulated_rows.remove(row)
        self._next_event_s[row] = np.inf

    def restart_clock(self, row: int) -> None:
        """Count `onset_s` and pushes from now."""
        self.state[row, 0] = 0.0
        self._schedule(row)

    def kick(self, rows: Array | int, velocity_w: Array) -> None:
        """Add a horizontal velocity to bases."""
        self.state[rows, self._qvel_start : self._qvel_start + 2] += velocity_w

    def observe(self) -> Truth:
        """The present state as one sample, without stepping."""
        return self._truth(self.state[:, None], effort=np.zeros_like(self._lagged_torque)[:, None])

    def step(self, command: MotorCommand, samples: int, wrench_w: Array | None = None) -> Truth:
        """Hold a motor command, and an outside (B, 6) wrench on the base, for some sample periods."""
        self._fire_due_events()
        command = self.wiring.to_motors(command)
        physics_steps = samples * self._substeps
        control = self._outside_wrenches(physics_steps, wrench_w)

        # (B, physics_steps, J): the part of the PD law that does not depend on the state.
        target = self._target_delay.feed(command.position, physics_steps)
        feed_forward = self._feed_forward_delay.feed(command.effort, physics_steps)
        drive = command.kp[:, None] * (target - self._zero_error[:, None])
        drive += (command.kd * command.velocity)[:, None] + feed_forward

        run = self._run_shaped if self._shapes_torque else self._run_direct
        states, effort = run(command, drive, control)
        sampled = slice(self._substeps - 1, None, self._substeps)
        return self._truth(states[:, sampled], effort[:, sampled] * self._effort_gain)

    def _outside_wrenches(self, physics_steps: int, wrench_w: Array | None) -> Array:
        """MuJoCo's controls for each robot and physics step, with the actuators' inputs still zero."""
        control = np.zeros((len(self.models), physics_steps, len(self._q) + 6 * self.nominal.nbody))
        start = self._wrench_start
        force_w = self._outside.force_w(self.time, self.state[:, _BASE_POSE], self.state[:, self._qvel_start :])
        if force_w is not None:
            control[..., start] = force_w.real[:, None]
            control[..., start + 1] = force_w.imag[:, None]
        if wrench_w is not None:
            control[..., start : start + 6] += wrench_w[:, None]
        return control

    def _run_direct(self, command: MotorCommand, drive: Array, control: Array) -> tuple[Array, Array]:
        """MuJoCo's actuators close the PD loop, so that one call covers every step. Returns the states and efforts."""
        self._write_gains(command)
        control[..., : len(self._q)] = drive * self._strength[:, None]
        first_state = self.state
        states = self._advance(control)

        # Each step's effort came from the state before that step.
        before = np.concatenate([first_state[:, None], states[:, :-1]], axis=1)
        position = before.take(self._q, -1)
        speed = before.take(self._dq, -1)
        effort = drive - command.kp[:, None] * position - command.kd[:, None] * speed
        return states, clamp(effort, -self.profile.torque_limit, self.profile.torque_limit)

    def _write_gains(self, command: MotorCommand) -> None:
        """Into each model's actuators, unless they are there already."""
        wanted = [gain.tobytes() for gain in (command.kp, command.kd, self._strength)]
        if wanted != self._written_gains:
            self._written_gains = wanted
            gains = np.stack([command.kp, command.kd], axis=-1) * -self._strength[..., None]
            for view, own_gains in zip(self._gain_views, gains, strict=True):
                view[:] = own_gains

    def _run_shaped(self, command: MotorCommand, drive: Array, control: Array) -> tuple[Array, Array]:
        """The PD loop is closed here, step by step, to delay, limit and lag its torque."""
        limit = self.profile.torque_limit
        states = []
        efforts = []
        for step in range(control.shape[1]):
            position = self.state[:, self._q] - self._networks.play
            speed = self.state[:, self._dq]
            wanted = drive[:, step] - command.kp * position - command.kd * speed
            effort = self._loop_delay.feed(np.clip(wanted, -limit, limit), 1)[:, 0]
            efforts.append(effort)

            # A motor's torque falls in a straight line to zero at its no-load speed. Braking is not limited so.
            available = limit * np.clip(1 - np.sign(effort) * speed * self._inverse_no_load_speed, 0, 1)
            self._lagged_torque += self._lag_share * (np.clip(effort, -available, available) - self._lagged_torque)
            torque = (self._lagged_torque + self._networks.step(effort, speed)) * self._strength

            control[:, step, : len(self._q)] = torque
            states.append(self._advance(np.ascontiguousarray(control[:, step : step + 1])))
        return np.concatenate(states, axis=1), np.stack(efforts, axis=1)

    def _advance(self, control: Array) -> Array:
        """Runs the physics. Returns the state after each step, which for a parked robot stays as it is."""
        rows = self._simulated_rows
        if len(rows) == len(self.models):
            states = self._simulate(self.models, self.state, control)
        else:
            states = self.state[:, None].repeat(control.shape[1], axis=1)
            if rows:
                states[rows] = self._simulate([self.models[row] for row in rows], self.state[rows], control[rows])
        self.state = states[:, -1].copy()
        return states

    def _simulate(self, models: list[mujoco.MjModel], start: Array, control: Array) -> Array:
        steps = control.shape[1]
        states = np.empty((len(models), steps, start.shape[1]))
        self._rollout.rollout(
            models, self._data, start, control, control_spec=_CONTROL, skip_checks=True, nstep=steps, state=states
        )
        return states

    def _truth(self, states: Array, effort: Array) -> Truth:
        at_motors = states.take(self._q, -1)
        at_links = at_motors + states[..., self._backlash_q] if self._backlash_q else at_motors
        qvel = self._qvel_start
        return Truth(
            position=at_links,
            encoder=at_motors + (self._zero_error - self._networks.play)[:, None],
            velocity=states.take(self._dq, -1),
            effort=effort,
            base_position_w=states[..., _BASE_POSITION],
            orientation=states[..., _BASE_ORIENTATION],
            linear_velocity_w=states[..., qvel : qvel + 3],
            angular_velocity_b=states[..., qvel + 3 : qvel + 6],
        )

    def _lay_ground(self, row: int, scenario: Scenario) -> None:
        """The ground's shape is compiled into a model, so the robot gets a copy of one that has it."""
        shapes = [ground.shape for ground in self.grounds]
        if scenario.ground_shape in shapes:
            other = shapes.index(scenario.ground_shape)
            self.models[row] = copy.copy(self.models[other])
            self.grounds[row] = self.grounds[other]
        else:
            assert stair_boxes(scenario) <= self._stair_boxes, "a batch has no room for more steps than it started with"
            self.models[row] = build_model(self.profile, scenario, self.timestep, boxes=self._stair_boxes)
            self.grounds[row] = Ground(scenario)

        self._gain_views[row] = _gain_view(self.models[row])
        self._written_gains = []
        self._standing_states[row] = self._standing_state(self.grounds[row].grade)

    def _activate(self, row: int, scenario: Scenario) -> None:
        """Gives one robot a scenario's mismatch from now on."""
        self.active[row] = scenario
        self._mismatch.apply(self.models[row], scenario)
        self._has_hand_loads[row] = True
        self._put_down_s[row] = scenario.put_down_s or np.inf
        self.state[row, self._dq[listed(self.profile, scenario.locked_joints)]] = 0.0
        self._change_motors(row, scenario)
        self._outside.use(row, scenario, self.state[row, _BASE_POSE])

    def _change_motors(self, row: int, scenario: Scenario) -> None:
        profile = self.profile
        self.wiring.use(row, scenario)
        self._strength[row] = self._mismatch.strength(scenario)
        self._effort_gain[row] = np.where(listed(profile, scenario.limp_joints), 0.0, 1.0)
        self.models[row].actuator_forcerange[:] = np.outer(self._strength[row] * profile.torque_limit, [-1, 1])

        self._zero_error[row] = scenario.encoder_offset_rad * self._rngs[row].uniform(-1, 1, len(self._q))
        self._zero_error[row] += per_joint(profile, scenario.joint_encoder_offset_rad, 0.0)

        delay_steps = round(scenario.delay_s / self.timestep)
        self._target_delay.steps[row] = delay_steps
        self._feed_forward_delay.steps[row] = delay_steps

        self._loop_delay.steps[row] = round(scenario.loop_delay_s / self.timestep)
        self._lag_share[row] = -math.expm1(-self.timestep / scenario.torque_lag_s) if scenario.torque_lag_s else 1.0
        self._inverse_no_load_speed[row] = 1 / (scenario.no_load_speed_rad_s or math.inf)
        self._networks.use(row, scenario.actuator_network)

    def _schedule(self, row: int) -> None:
        scenario = self.scenarios[row]
        if self.active[row] is not scenario:
            self._next_event_s[row] = scenario.onset_s
        elif scenario.push_speed_m_s:
            self._next_event_s[row] = self.time[row] + scenario.push_period_s
        else:
            self._next_event_s[row] = np.inf

    def _fire_due_events(self) -> None:
        """Starts late scenarios, pushes robots, and takes the loads out of their hands."""
        for row in (self.time >= self._next_event_s - 1e-9).nonzero()[0].tolist():
            scenario = self.scenarios[row]
            if self.active[row] is not scenario:
                self._activate(row, scenario)
            else:
                direction = self._rngs[row].uniform(-np.pi, np.pi)
                self.kick(row, scenario.push_speed_m_s * np.array([np.cos(direction), np.sin(direction)]))
            self._schedule(row)

        puts_down = self._has_hand_loads & (self.time >= self._put_down_s - 1e-9)
        for row in puts_down.nonzero()[0].tolist():
            self._has_hand_loads[row] = False
            self._mismatch.apply(self.models[row], self.active[row].model_copy(update={"hand_payload_kg": 0.0}))

    def _standing_state(self, grade: float) -> Array:
        """Upright in the default pose, with the lowest sole point on ground that rises by `grade` along x."""
        data = self._data[0]
        data.qpos[:] = self.nominal.qpos0
        data.qpos[:7] = [0, 0, 0, 1, 0, 0, 0]
        data.qpos[self._q - 1] = self.profile.default_pose  # a state has the time before qpos
        mujoco.mj_kinematics(self.nominal, data)
        mujoco.mj_comPos(self.nominal, data)

        feet = [(data.body(foot.link), np.array(foot.sole_m)) for foot in self.profile.feet]
        soles = np.concatenate([body.xpos + sole @ body.xmat.reshape(3, 3).T for body, sole in feet])
        data.qpos[2] = -(soles[:, 2] - soles[:, 0] * grade).min()
        return np.concatenate([[0.0], data.qpos, np.zeros(self.nominal.nv)])


def _gain_view(model: mujoco.MjModel) -> Array:
    """(J, 2) each actuator's factors on its joint's angle and speed. Writing to this changes the model."""
    return model.actuator_biasprm[:, 1:3]
