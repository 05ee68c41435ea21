"""Measures how a policy answers its command, in a few seconds of simulation of the profile's own robot.

The PI loop is tuned from that, and both trackers learn the dead band from it. It needs no torch and no models.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import product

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
from biped_adapt.robot.safety import MAX_TILT_RAD, tilt
from biped_adapt.robot.signals import AXES
from biped_adapt.sim.plant import SAMPLE_PERIOD_S, Plant
from biped_adapt.sim.scenario import Scenario
from biped_adapt.sim.sensors import SensorModel
from biped_adapt.tasks.velocity.dead_band import Rocking

_HEALTHY = Scenario(sensors="clean")
_WAIT_S, _STEP_S, _STEADY_S = 1.2, 3.2, 1.3  # before the command; after it; at the end, over which a walk is judged
_SMALL = 0.07  # m/s or rad/s: a command that any policy without a dead band answers
_LARGE = 0.5  # at which the gain and the lag are taken, unless the range ends before it
_EDGES = np.arange(0.1, 0.651, 0.05)  # the commands among which the edge of a dead band is looked for
_WALKING_SHARE = 0.75  # of the command, from which a policy is out of its dead band
_PHASES_RAD = np.arange(8) * np.pi / 4  # by which a rocking in step with the legs may lead them
_RATES = 2, 3  # pulses in a stride, of a rocking on its own clock
_CREEP_SHARE = 0.4  # of the dead band, at which the ways of rocking are compared
_CREEP_TURN_RAD_S = 0.2
_LAGS_S = np.geomspace(0.02, 1.0, 24)


def policy_response(profile: Profile, models: Models | None = None) -> PolicyResponse:
    """As `prepare` has stored it, or else measured now."""
    stored = PolicyResponse.from_numbers(models.manifest.calibration) if models else None
    return stored or measure_response(profile)


def measure_response(profile: Profile) -> PolicyResponse:
    """Steps each axis both ways. If the policy stands at a small command, the steps are made again from a walk."""
    tests = _Walks(profile, np.vstack([_both_ways(_LARGE), _both_ways(_SMALL)]))
    response = PolicyResponse()
    stands = tests.up & ~tests.stepping & tests.commands.any(axis=1)
    if stands[2 * len(AXES) :].any():
        response = _with_best_rocking(profile, replace(response, dead_band=_dead_band(profile)))
        walking = np.outer(_both_ways(1.0)[:, 0] == 0, [min(1.5 * response.dead_band[0], _LARGE), 0, 0])
        tests = _Walks(profile, walking + _both_ways(_LARGE), before=walking)
    fits = [tests.first_order_fit(2 * axis + np.arange(2), axis) for axis in range(len(AXES))]
    gain, lag_s = np.transpose(fits)
    return replace(response, gain=gain, lag_s=lag_s, unevenness=tests.unevenness(), torque=tests.torque)


def _both_ways(size: float) -> Array:
    """(6, 3) commands: along each axis in turn, forward and then back."""
    return np.kron(np.eye(len(AXES)), [[size], [-size]])


def _dead_band(profile: Profile) -> Array:
    """For each axis, the least command that it walks at, or the end of its range if it only just steps there.

    An axis that never starts the policy by itself gets an edge far beyond its range.
    """
    ends = np.maximum(profile.command_max, -profile.command_min)
    sides = np.where(profile.command_max >= -profile.command_min, 1.0, -1.0)
    tried = [(axis, min(size, ends[axis])) for axis in range(len(AXES)) for size in _EDGES if size < ends[axis] + 0.04]
    axes = np.array([axis for axis, _ in tried], int)
    sizes = np.array([size for _, size in tried])
    tests = _Walks(profile, np.eye(len(AXES))[axes] * (sides[axes] * sizes)[:, None], wait_s=0.0)
    speed = sides[axes] * tests.steady.mean(axis=1)[np.arange(len(axes)), axes]
    edges = np.full(len(AXES), 10 * _EDGES[-1])
    for axis in range(len(AXES)):
        stepping = (axes == axis) & tests.stepping
        if stepping.any():
            share = speed[stepping] / sizes[stepping]
            edges[axis] = sizes[stepping][np.argmax(share >= min(_WALKING_SHARE, 0.9 * share.max()))]
    return edges


def _with_best_rocking(profile: Profile, response: PolicyResponse) -> PolicyResponse:
    """With the axis and the timing at which the policy creeps best, and those at which it turns best to each side."""
    starting = [axis for axis in range(2) if response.dead_band[axis] <= _EDGES[-1]] or [0]
    timings = [(lead, 0) for lead in _PHASES_RAD] + [(0.0, rate) for rate in _RATES]
    ways = np.array([(axis, lead, rate) for axis, (lead, rate) in product(starting, timings)])
    speed = _CREEP_SHARE * response.dead_band.min()
    creeps = _both_ways(1.0) * [speed, speed, _CREEP_TURN_RAD_S]
    axes, leads, rates = np.repeat(ways, len(creeps), axis=0).T
    commands = np.tile(creeps, (len(ways), 1))
    rocking = Rocking(profile, response)

    def rock(wanted: Array, phase: Array) -> Array:
        return rocking.pulse(wanted, axes, phase + leads, rates)

    tests = _Walks(profile, commands, rock, wait_s=0.0)
    errors = np.square(tests.steady - tests.commands[:, None]).sum(axis=-1).mean(axis=1)
    errors = np.where(tests.up, errors, np.inf).reshape(len(ways), -1)
    errors[:, :4] = errors[:, :4].sum(axis=1, keepdims=True)  # one way must serve for every direction between these
    rate = ways[errors[:, 0].argmin(), 2]  # a policy that steps unevenly while it creeps does so while it turns
    errors[ways[:, 2] != rate] = np.inf
    axis, lead, _ = ways[errors.argmin(axis=0)].T
    return replace(response, rocking_axis=axis, rocking_phase_rad=lead, rocking_rate=float(rate))


class _Walks:
    """One healthy robot for each of the (B, 3) commands. All that is kept is what the stack itself estimates."""

    def __init__(
        self,
        profile: Profile,
        commands: Array,
        correct: Callable[[Array, Array], Array] | None = None,
        before: Array | float = 0.0,
        wait_s: float = _WAIT_S,
    ) -> None:
        """For `wait_s` each is told what is `before`. `correct` makes a correction of the command and the phase."""
        self._profile = profile
        self.commands = np.clip(commands, profile.command_min, profile.command_max)
        batch = len(commands)
        samples = max(1, round(profile.period / SAMPLE_PERIOD_S))
        plant = Plant(profile, [_HEALTHY] * batch, [0] * batch, profile.period / samples)
        sensors = SensorModel(plant, [0] * batch, [None] * batch)
        pipeline = Pipeline(profile)
        pipeline.reset(batch)
        self.up = np.ones(batch, bool)
        truth = plant.observe()
        told = []
        velocities = []
        loads = []
        efforts = []
        for index in range(round((wait_s + _STEP_S) / profile.period)):
            cmd_vel = np.where(index * profile.period < wait_s, before, self.commands)
            step = pipeline.step(sensors.measure(truth), cmd_vel)
            state = step.state
            wanted = step.told.wanted
            if correct is not None:
                pipeline.correction = correct(wanted, step.told.phase)
            told.append(wanted)
            velocities.append(planar_velocity(state.orientation, state.linear_velocity_b, state.angular_velocity_b))
            loads.append(state.foot_load[:, 0] - state.foot_load[:, 1])
            efforts.append(state.effort / profile.torque_limit)
            fallen = self.up & ~(tilt(state.orientation) < MAX_TILT_RAD)
            for row in np.flatnonzero(fallen).tolist():
                plant.park(row)
            self.up &= ~fallen
            targets = np.where(self.up[:, None], step.motors.position, profile.default_pose)
            truth = plant.step(replace(step.motors, position=targets), samples)

        last = slice(-round(_STEADY_S / profile.period), None)
        self._told, self._velocity = (self._over_a_stride(np.stack(rows, axis=1)) for rows in (told, velocities))
        self.steady = self._velocity[:, last]
        """(B, T, 3) the velocity at the end."""
        self.stepping = self.up & (np.std(loads[last], axis=0) > STEPPING.start)
        torques = np.sqrt(np.square(efforts[last]).mean(axis=0))
        self.torque = float(torques[self.up].max(initial=0.0))
        """The largest RMS torque of any motor, as a share of its limit."""

    def unevenness(self) -> float:
        """The RMS by which the stepping robots' velocity wavers at the end. A trend is only a slow approach."""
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
            lagged = self._lagged(self._told[rows, :, axis], lag_s)[:, after_start].ravel()
            terms = np.column_stack([lagged, np.ones_like(lagged)])
            weights = np.linalg.lstsq(terms, velocity, rcond=None)[0]
            fits.append((np.square(terms @ weights - velocity).sum(), float(weights[0]), float(lag_s)))
        return min(fits)[1:]

    def _lagged(self, signal: Array, lag_s: float) -> Array:
        share = -np.expm1(-self._profile.period / lag_s)
        return lfilter([share], [1, share - 1], signal, axis=1)

    def _over_a_stride(self, signal: Array) -> Array:
        weights = stride_weights(self._profile)
        return weights @ windows(signal, len(weights))
