"""Fits an actuator network to what the calibration's equations of motion leave unexplained.

The hidden units are fixed: three saturating functions of a motor's torque, each of another steepness, and one of its
speed. So the network is linear in its output weights. Each output acts like a cause of mismatch for which the
calibration already has a slope:

    play p(torque)      is a joint zero of -p, which changes from moment to moment
    torque f(torque)    is a strength of f / torque
    torque g(speed)     is a damping of -g / speed

The weights are solved for together with the mismatch, as one Gaussian posterior:

    (mismatch, weights) = (information + diag(1 / prior variance))^-1 score

So the mismatch no longer has to account for what the network explains.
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

# A row for each hidden unit. The columns are the present torque, the three past ones, and the speed.
_HIDDEN_WEIGHTS = np.array(
    [
        [0, 0, 2.0, 0, 0],
        [0, 0.5, 0, 0, 0],
        [0, 0, 0, 1.0, 0],
        [0, 0, 0, 0, 2.0],
    ]
)
_READS_SPEED = _HIDDEN_WEIGHTS[:, -1] != 0
_OUTPUTS = 2  # of each unit: a torque and a play

# Prior standard deviations of the output weights.
_TORQUE_PRIOR = 0.03  # small, or the network would stand in for strength and friction
_PLAY_PRIOR = 1.0
_RULED_OUT_PRIOR = 0.001  # keeps a weight, or a cause of mismatch, at zero

_MOMENT_WEIGHT = 0.2  # successive moments are correlated, so each counts as this share of an independent one
_OUTLIER_SQUARE = 3.0  # an equation whose squared residual is this large counts half


def fit_network(walk: Walk, plain: Belief) -> tuple[ActuatorNetwork, Belief]:
    """The network, and the `plain` belief as corrected for it. The network takes over that belief's lag."""
    causes = walk.calibrator.estimator.causes
    size = causes.size
    evidence = _gather_evidence(walk)
    information = evidence.information[0]
    score = evidence.score[0]

    plain_precision = np.diag(1 / plain.prior_variance[0])
    without_network = np.linalg.solve(information[:size, :size] + plain_precision, score[:size])
    with_network = np.linalg.solve(information + np.diag(1 / _prior_variance(plain, causes)), score)

    belief = copy(plain)
    belief.mean = plain.mean + with_network[:size] - without_network
    network = ActuatorNetwork(
        hidden=_HIDDEN_WEIGHTS.tolist(),
        output=with_network[size:].reshape(-1, _OUTPUTS).tolist(),
        lag=_shares_of_past_torques(belief.mean[0, causes["lag"].start]),
    )
    return network, belief


def _prior_variance(plain: Belief, causes: Causes) -> Array:
    """Of the mismatch, followed by each unit's weights on the torque and on the play."""
    torque_prior = np.full(len(_HIDDEN_WEIGHTS), _TORQUE_PRIOR)
    play_prior = np.where(_READS_SPEED, _RULED_OUT_PRIOR, _PLAY_PRIOR)
    variance = np.append(plain.prior_variance[0], np.column_stack([torque_prior, play_prior]) ** 2)

    # These two look like play, and would take a part of it from the network.
    variance[causes["flex"]] = _RULED_OUT_PRIOR**2
    variance[causes["sole_give"]] = _RULED_OUT_PRIOR**2
    return variance


def _shares_of_past_torques(lag_s: float) -> tuple[float, float, float]:
    """A mix of the two torques that are nearest to the lag in age, such that its mean age is the lag."""
    ages_s = (0.0, *MEMORIES_S)
    one_for_each_past_torque = np.eye(len(ages_s))[1:]
    first, second, third = (float(np.interp(lag_s, ages_s, row)) for row in one_for_each_past_torque)
    return first, second, third


def _gather_evidence(walk: Walk) -> Evidence:
    """Evidence on the mismatch followed by the weights, from a second pass that starts where the first ended."""
    first_pass = walk.calibrator.estimator
    causes = first_pass.causes
    profile = first_pass.body.profile
    estimator = MismatchEstimator(profile)
    estimator.reset(1, first_pass.evidence.total)

    zero_weights = np.zeros((1, _OUTPUTS * len(_HIDDEN_WEIGHTS)))
    total = Evidence.none(1, causes.size + zero_weights.size)
    for period in walk.periods:
        if period is None:
            estimator.interrupt()
            continue

        # The equations are linearized about the estimate from before the step.
        mismatch = estimator.belief.mean.copy()
        mismatch[:, causes["delay"]] = mismatch[:, causes["delay"]].clip(0, None)
        walked_before_s = estimator.walked_s[0]
        checked = estimator.step(*period, np.ones(1, bool))
        if checked is None or estimator.walked_s[0] == walked_before_s:
            continue

        moments, balance = checked
        footholds = estimator.footholds.check(moments, balance, mismatch)
        residual = np.concatenate([balance.residual, footholds.residual], axis=2)
        by_mismatch = np.concatenate([balance.slope, footholds.slope], axis=2)
        by_weights = _slope_by_weights(by_mismatch, moments, causes, profile.kp)
        slope = np.concatenate([by_mismatch, by_weights], axis=-1)

        weight = _equation_weights(residual, moments)
        weighted_residual = (weight * residual).reshape(1, -1)
        weighted_slope = (weight[..., None] * slope).reshape(1, -1, slope.shape[-1])
        total.add(Evidence.of(weighted_residual, weighted_slope, np.hstack([mismatch, zero_weights])))
    return total


def _equation_weights(residual: Array, moments: Moments) -> Array:
    """(B, N, R) factors on the R equations of N moments: less for an outlier, and zero without samples."""
    moment_weight = np.where(moments.samples > 0, _MOMENT_WEIGHT, 0.0)
    return np.sqrt(moment_weight[..., None] / (1 + residual**2 / _OUTLIER_SQUARE))


def _slope_by_weights(by_mismatch: Array, moments: Moments, causes: Causes, kp: Array) -> Array:
    """(B, N, R, 2 units): the residuals' slopes in each unit's weights, by the chain rule from those in the causes."""
    torque = np.where(moments.torque == 0, 1e-9, moments.torque)  # both are divided by
    speed = np.where(moments.velocity == 0, 1e-9, moments.velocity)
    past_torques = np.repeat(torque[..., None], len(MEMORIES_S), axis=-1)
    inputs = network_inputs(torque, past_torques, speed, kp)

    columns = []
    for hidden, reads_speed in zip(_HIDDEN_WEIGHTS, _READS_SPEED, strict=True):
        this_unit_alone = (hidden[None], np.ones((1, _OUTPUTS)), np.zeros(len(MEMORIES_S)))
        added_torque, play = respond(inputs, this_unit_alone, kp)
        if reads_speed:
            damping = -added_torque / (kp * speed)
            columns.append(by_mismatch[..., causes["joint_damping"]] @ damping[..., None])
        else:
            strength = added_torque / torque
            columns.append(by_mismatch[..., causes["joint_strength"]] @ strength[..., None])
        columns.append(by_mismatch[..., causes["zero"]] @ -play[..., None])
    return np.concatenate(columns, axis=-1)
