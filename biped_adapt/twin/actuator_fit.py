"""Fits an actuator network to what the calibration's laws of motion leave unexplained.

The hidden units are fixed: switches of different sharpness on a motor's torque, and one on its speed. So the network is
linear in its output weights, and each weight acts as a cause that the calibration has a slope for:

    play p(torque)      is a joint zero of -p, which changes from moment to moment
    torque f(torque)    is a strength of f / torque
    torque g(speed)     is a damping of -g / speed

The weights are solved for together with the mismatch, which gives up what it had taken on in their place.
"""

from copy import copy

import numpy as np

from biped_adapt.calibration.belief import Belief
from biped_adapt.calibration.causes import Causes
from biped_adapt.calibration.estimator import MismatchEstimator
from biped_adapt.calibration.evidence import Evidence
from biped_adapt.calibration.moments import Moments
from biped_adapt.core.arrays import Array
from biped_adapt.sim.actuator_network import MEMORIES_S, ActuatorNetwork, network_inputs, respond
from biped_adapt.twin.walk import Walk

# By input: the present torque, the past ones, and the speed.
_HIDDEN = np.array([[0, 0, 2.0, 0, 0], [0, 0.5, 0, 0, 0], [0, 0, 0, 1.0, 0], [0, 0, 0, 0, 2.0]])
_ON_SPEED = _HIDDEN[:, -1] != 0
# Prior spreads of the weights. The torque's is small, or the network would stand in for strength and friction.
_TO_TORQUE, _TO_PLAY, _RULED_OUT = 0.03, 1.0, 0.001
_WORTH = 0.2  # of a moment, in independent ones
_OUTLIER = 3.0  # an equation whose square is this large counts half


def fit_network(walk: Walk, plain: Belief) -> tuple[ActuatorNetwork, Belief]:
    """And the belief that goes with it, from the `plain` one. The network takes over that belief's lag."""
    causes = walk.calibrator.estimator.causes
    evidence = _evidence(walk)
    information = evidence.information[0]
    score = evidence.score[0]
    size = causes.size
    without = np.linalg.solve(information[:size, :size] + np.diag(1 / plain.prior_variance[0]), score[:size])
    spreads = np.column_stack([np.full(len(_HIDDEN), _TO_TORQUE), np.where(_ON_SPEED, _RULED_OUT, _TO_PLAY)])
    variance = np.append(plain.prior_variance[0], spreads**2)
    variance[causes["flex"]] = variance[causes["sole_give"]] = _RULED_OUT**2  # they would share the play
    with_network = np.linalg.solve(information + np.diag(1 / variance), score)
    belief = copy(plain)
    belief.mean = plain.mean + with_network[:size] - without
    lag = _as_memories(belief.mean[0, causes["lag"].start])
    return ActuatorNetwork(hidden=_HIDDEN.tolist(), output=with_network[size:].reshape(-1, 2).tolist(), lag=lag), belief


def _as_memories(lag_s: float) -> tuple[float, float, float]:
    """The shares of the present torque's two nearest neighbors in time, whose mean age is the lag."""
    first, second, third = (float(np.interp(lag_s, (0.0, *MEMORIES_S), row)) for row in np.eye(4)[1:])
    return first, second, third


def _evidence(walk: Walk) -> Evidence:
    """On the mismatch followed by the weights, from a second pass that starts where the first ended."""
    first = walk.calibrator.estimator
    estimator = MismatchEstimator(first.body.profile)
    causes = first.causes
    estimator.reset(1, first.ledger.total)
    weights = np.zeros((1, 2 * len(_HIDDEN)))
    total = Evidence.none(1, causes.size + weights.size)
    for period in walk.periods:
        if period is None:
            estimator.interrupt()
            continue
        mismatch = estimator.belief.mean.copy()
        walked_s = estimator.walked_s[0]
        mismatch[:, causes["delay"]] = mismatch[:, causes["delay"]].clip(0, None)
        checked = estimator.step(*period, np.ones(1, bool))
        if checked is None or estimator.walked_s[0] == walked_s:
            continue
        moments, balanced = checked
        footholds = estimator.footholds.check(moments, balanced, mismatch)
        residual = np.concatenate([balanced.residual, footholds.residual], axis=2)
        slope = np.concatenate([balanced.slope, footholds.slope], axis=2)
        slope = np.concatenate([slope, _by_weights(slope, moments, causes, first.body.profile.kp)], axis=-1)
        weight = np.sqrt(_WORTH * (moments.samples > 0)[..., None] / (1 + residual**2 / _OUTLIER))
        rows = (weight * residual).reshape(1, -1), (weight[..., None] * slope).reshape(1, -1, slope.shape[-1])
        total.add(Evidence.of(*rows, np.hstack([mismatch, weights])))
    return total


def _by_weights(slope: Array, moments: Moments, causes: Causes, kp: Array) -> Array:
    """(B, N, R, 2 units): the residuals' slopes in each unit's weights, from their `slope` in the mismatch."""
    torque, speed = (np.where(signal == 0, 1e-9, signal) for signal in (moments.torque, moments.velocity))
    inputs = network_inputs(torque, np.repeat(torque[..., None], len(MEMORIES_S), axis=-1), speed, kp)
    columns = []
    for hidden, on_speed in zip(_HIDDEN, _ON_SPEED, strict=True):
        added, play = respond(inputs, (hidden[None], np.ones((1, 2)), np.zeros(len(MEMORIES_S))), kp)
        cause, as_cause = ("joint_damping", -added / (kp * speed)) if on_speed else ("joint_strength", added / torque)
        columns.append(slope[..., causes[cause]] @ as_cause[..., None])
        columns.append(slope[..., causes["zero"]] @ -play[..., None])
    return np.concatenate(columns, axis=-1)
