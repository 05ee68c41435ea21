"""Measures how a policy answers its command, in a few seconds of simulation of the profile's own robot.

A step test gives a healthy robot a constant command from one moment on. Outside a dead band, each axis is fitted with

    velocity = gain command / (1 + lag s) + drift

The PI loop is tuned from that, and both trackers learn the dead band from it. It needs no torch and no models.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.signal import detrend, lfilter

from biped_adapt.adaptation.history import stride_weights, windows
from biped_adapt.adaptation.reference.response import PolicyResponse
from biped_adapt.adaptation.thresholds import STEPPING
from biped_adapt.core.arrays import Array
from biped_adapt.core.rotations import planar_velocity
from biped_adapt.pipeline import Pipeline
from biped_adapt.robot.models import Models
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.safety import is_too_tilted, tilt
from biped_adapt.robot.signals import AXES
from biped_adapt.sim.plant import SAMPLE_PERIOD_S, Plant
from biped_adapt.sim.scenario import Scenario
from biped_adapt.sim.sensors import SensorModel
from biped_adapt.tasks.velocity.dead_band import Rocking

_HEALTHY = Scenario(sensors="clean")
_WAIT_S = 1.2  # before the command
_STEP_S = 3.2  # after it
_STEADY_S = 1.3  # at the end, over which a walk is judged
_DIRECTIONS = 2 * len(AXES)  # each axis, forward and back

# Commands are in m/s or rad/s.
_SMALL_COMMAND = 0.07  # any policy without a dead band answers it
_LARGE_COMMAND = 0.5  # at which the gain and the lag are taken, unless the range ends before it
_LAGS_S = np.geomspace(0.02, 1.0, 24)  # among which the best fit is looked for

_EDGES = np.arange(0.1, 0.651, 0.05)  # the commands among which the edge of a dead band is looked for
_RANGE_SLACK = 0.04  # one of them that is less than this beyond the command's range is tried at the range's end
_NO_EDGE = 10 * _EDGES[-1]  # far beyond any range, for an axis that never starts the policy by itself
_WALKING_SHARE = 0.75  # of the command, from which a policy is out of its dead band
_SHARE_OF_BEST = 0.9  # a policy that never gets there is out of it at this share of the best that it does
_CLEAR_OF_DEAD_BAND = 1.5  # times the edge: the forward command that keeps a policy walking during a test

_PHASES_RAD = np.arange(8) * np.pi / 4  # by which a rocking in step with the legs may lead them
_RATES = (2, 3)  # pulses in a stride, of a rocking on its own clock
_CREEP_SHARE = 0.4  # of the dead band, at which the ways of rocking are compared
_CREEP_TURN_RAD_S = 0.2


def policy_response(profile: Profile, models: Models | None = None) -> PolicyResponse:
    """As `prepare` has stored it, or else measured now."""
    stored = PolicyResponse.from_numbers(models.manifest.calibration) if models else None
    return stored or measure_response(profile)


def measure_response(profile: Profile) -> PolicyResponse:
    """Steps each axis both ways. If the policy stands at a small command, the steps are made again from a walk."""
    tests = _StepTests(profile, np.vstack([_both_ways(_LARGE_COMMAND), _both_ways(_SMALL_COMMAND)]))
    stands_though_commanded = tests.up & ~tests.stepping & tests.commands.any(axis=1)
    has_dead_band = stands_though_commanded[_DIRECTIONS:].any()

    response = PolicyResponse()
    if has_dead_band:
        response = _with_best_rocking(profile, replace(response, dead_band=_dead_band(profile)))
        walking = np.zeros((_DIRECTIONS, len(AXES)))
        walking[2:, 0] = min(_CLEAR_OF_DEAD_BAND * response.dead_band[0], _LARGE_COMMAND)  # but for the steps of vx
        tests = _StepTests(profile, walking + _both_ways(_LARGE_COMMAND), before=walking)

    fits = [tests.first_order_fit(rows=2 * axis + np.arange(2), axis=axis) for axis in range(len(AXES))]
    gain, lag_s = np.transpose(fits)
    return replace(response, gain=gain, lag_s=lag_s, unevenness=tests.unevenness(), torque=tests.torque)


def _both_ways(size: float) -> Array:
    """(6, 3) commands: along each axis in turn, forward and then back."""
    return np.kron(np.eye(len(AXES)), [[size], [-size]])


def _dead_band(profile: Profile) -> Array:
    """For each axis, the least command that it walks at, or the end of its range if it only just steps there.

    An axis that never starts the policy by itself gets an edge far beyond its range.
    """
    axes, sizes = _edge_candidates(profile)
    longer_side = np.where(profile.command_max >= -profile.command_min, 1.0, -1.0)
    signs = longer_side[axes]
    tests = _StepTests(profile, np.eye(len(AXES))[axes] * (signs * sizes)[:, None], wait_s=0.0)
    speeds = signs * tests.steady.mean(axis=1)[np.arange(len(axes)), axes]

    edges = np.full(len(AXES), _NO_EDGE)
    for axis in range(len(AXES)):
        stepping = (axes == axis) & tests.stepping
        if stepping.any():
            shares = speeds[stepping] / sizes[stepping]
            walks = shares >= min(_WALKING_SHARE, _SHARE_OF_BEST * shares.max())
            edges[axis] = sizes[stepping][np.argmax(walks)]  # the first, which is the smallest
    return edges


def _edge_candidates(profile: Profile) -> tuple[Array, Array]:
    """The axis and the size of each command to try, (N,) each. The sizes rise within an axis."""
    axes = []
    sizes = []
    for axis, range_end in enumerate(np.maximum(profile.command_max, -profile.command_min)):
        for size in _EDGES[range_end + _RANGE_SLACK > _EDGES]:
            axes.append(axis)
            sizes.append(min(size, range_end))
    return np.array(axes, int), np.array(sizes)


def _ways_of_rocking(dead_band: Array) -> Array:
    """Rows of (axis, phase lead, rate), along vx and vy where they can start the policy. Rate 0 follows the legs."""
    starting_axes = [axis for axis in range(2) if dead_band[axis] <= _EDGES[-1]]
    ways: list[tuple[int, float, int]] = []
    for axis in starting_axes or [0]:
        ways += [(axis, lead_rad, 0) for lead_rad in _PHASES_RAD]
        ways += [(axis, 0.0, rate) for rate in _RATES]
    return np.array(ways)


def _creep_errors(profile: Profile, response: PolicyResponse, ways: Array) -> Array:
    """(ways, 6) the mean squared velocity error of a creep in each direction. Infinite for a fall."""
    speed = _CREEP_SHARE * response.dead_band.min()
    creeps = _both_ways(1.0) * [speed, speed, _CREEP_TURN_RAD_S]
    axes, leads_rad, rates = np.repeat(ways, len(creeps), axis=0).T
    rocking = Rocking(profile, response)

    def rock(wanted: Array, phase: Array) -> Array:
        return rocking.pulse(wanted, axes, phase + leads_rad, rates)

    tests = _StepTests(profile, np.tile(creeps, (len(ways), 1)), rock, wait_s=0.0)
    errors = np.square(tests.steady - tests.commands[:, None]).sum(axis=-1).mean(axis=1)
    return np.where(tests.up, errors, np.inf).reshape(len(ways), -1)


def _with_best_rocking(profile: Profile, response: PolicyResponse) -> PolicyResponse:
    """With the axis and the timing at which the policy creeps best, and those at which it turns best to each side."""
    ways = _ways_of_rocking(response.dead_band)
    axes, leads_rad, rates = ways.T
    errors = _creep_errors(profile, response, ways)

    # One way must serve for forward, back, left and right, and so for every direction between them.
    errors[:, :4] = errors[:, :4].sum(axis=1, keepdims=True)
    # A policy that steps unevenly while it creeps does so while it turns, so the turns get the same rate.
    rate = rates[errors[:, 0].argmin()]
    errors[rates != rate] = np.inf

    best = errors.argmin(axis=0)
    return replace(response, rocking_axis=axes[best], rocking_phase_rad=leads_rad[best], rocking_rate=float(rate))


class _StepTests:
    """Walks one healthy robot for each of the (B, 3) commands. It keeps only what the stack itself estimates."""

    up: Array
    """(B,) whether each robot stayed up."""
    stepping: Array
    """(B,) whether it also takes steps at the end."""
    steady: Array
    """(B, T, 3) the velocity at the end, averaged over a stride."""
    torque: float
    """The largest RMS torque of any motor at the end, as a share of its limit."""

    def __init__(
        self,
        profile: Profile,
        commands: Array,
        correct: Callable[[Array, Array], Array] | None = None,
        before: Array | float = 0.0,
        wait_s: float = _WAIT_S,
    ) -> None:
        """The command is `before` for the first `wait_s`. `correct` maps a command and a phase to a correction."""
        self._profile = profile
        self.commands = np.clip(commands, profile.command_min, profile.command_max)
        self.up = np.ones(len(commands), bool)
        steps = self._walk(correct, before, wait_s)

        self._wanted = self._stride_mean([step["wanted"] for step in steps])
        self._velocity = self._stride_mean([step["velocity"] for step in steps])

        at_the_end = slice(-round(_STEADY_S / profile.period), None)
        self.steady = self._velocity[:, at_the_end]
        load_swing = np.std([step["load_difference"] for step in steps[at_the_end]], axis=0)
        self.stepping = self.up & (load_swing > STEPPING.start)
        rms_torques = np.sqrt(np.square([step["torque_share"] for step in steps[at_the_end]]).mean(axis=0))
        self.torque = float(rms_torques[self.up].max(initial=0.0))

    def _walk(
        self, correct: Callable[[Array, Array], Array] | None, before: Array | float, wait_s: float
    ) -> list[dict[str, Array]]:
        """Returns the signals of each step, and keeps `up` current."""
        profile = self._profile
        batch = len(self.commands)
        samples = max(1, round(profile.period / SAMPLE_PERIOD_S))
        plant = Plant(profile, [_HEALTHY] * batch, [0] * batch, profile.period / samples)
        sensors = SensorModel(plant, [0] * batch, [None] * batch)
        pipeline = Pipeline(profile)
        pipeline.reset(batch)

        steps = []
        truth = plant.observe()
        for index in range(round((wait_s + _STEP_S) / profile.period)):
            cmd_vel = np.where(index * profile.period < wait_s, before, self.commands)
            step = pipeline.step(sensors.measure(truth), cmd_vel)
            if correct is not None:
                pipeline.correction = correct(step.told.wanted, step.told.phase)

            state = step.state
            signals = {
                "wanted": step.told.wanted,
                "velocity": planar_velocity(state.orientation, state.linear_velocity_b, state.angular_velocity_b),
                "load_difference": state.foot_load[:, 0] - state.foot_load[:, 1],
                "torque_share": state.effort / profile.torque_limit,
            }
            steps.append(signals)

            is_upright = ~is_too_tilted(tilt(state.orientation))
            for row in np.flatnonzero(self.up & ~is_upright).tolist():
                plant.park(row)
            self.up &= is_upright
            targets = np.where(self.up[:, None], step.motors.position, profile.default_pose)
            truth = plant.step(replace(step.motors, position=targets), samples)
        return steps

    def unevenness(self) -> float:
        """The RMS by which the stepping robots' velocity varies at the end. A trend is only a slow approach."""
        if not self.stepping.any():
            return 0.0
        return float(np.sqrt(np.square(detrend(self.steady[self.stepping], axis=1)).mean()))

    def first_order_fit(self, rows: Array, axis: int) -> tuple[float, float]:
        """The gain and the lag that best explain one axis of those walks, beside a drift that they share.

        Where all of them fell, nothing is known, and the axis is taken to be ideal.
        """
        rows = rows[self.up[rows]]
        if not len(rows):
            return 1.0, 0.0

        after_start = slice(round(_WAIT_S / self._profile.period), None)
        velocity = self._velocity[rows, after_start, axis].ravel()
        fits = []
        for lag_s in _LAGS_S:
            lagged = self._lagged(self._wanted[rows, :, axis], lag_s)[:, after_start].ravel()
            regressors = np.column_stack([lagged, np.ones_like(lagged)])
            gain_and_drift = np.linalg.lstsq(regressors, velocity, rcond=None)[0]
            squared_error = np.square(regressors @ gain_and_drift - velocity).sum()
            fits.append((squared_error, float(gain_and_drift[0]), float(lag_s)))

        _, gain, best_lag_s = min(fits)
        return gain, best_lag_s

    def _lagged(self, signal: Array, lag_s: float) -> Array:
        """A (B, T) signal through a first-order low-pass filter."""
        share = -np.expm1(-self._profile.period / lag_s)
        return lfilter([share], [1, share - 1], signal, axis=1)

    def _stride_mean(self, by_step: list[Array]) -> Array:
        """(B, T, 3): at each step, the mean over the stride that ends there."""
        weights = stride_weights(self._profile)
        return weights @ windows(np.stack(by_step, axis=1), len(weights))
