"""Findings on the motors' strength: of all of them, of a leg, and of those that differ from their group."""

from collections.abc import Iterator

import numpy as np

from biped_adapt.calibration.findings.case import Case, Draft, Key, Value
from biped_adapt.calibration.findings.words import amount, headline, listing, sentence
from biped_adapt.core.arrays import Array

_ALL_MOTORS = "strength", "all motors"
_SIDES = "left leg", "right leg"
GROUP_FLOOR = 0.02  # of the standard deviation of a group's mean strength
_LEAST_GROUP_CHANGE = 0.08  # in the strength of a leg or of all motors, that is named
_LEAST_JOINT_CHANGE = 0.13  # likewise of one motor
_DEAD_STRENGTH = 0.35  # below which a motor does not get its whole remedy
_MANY_MOTORS = 4  # from which all but the worst make one finding


def strength_findings(case: Case) -> Iterator[Draft]:
    """From all motors down to single ones. Each is named only if it also differs from what has been said of it."""
    legs = case.body.legs & case.responsive
    if not legs.any(axis=1).all():
        return  # a whole leg does not respond, as after a fall, and its faults say so

    joints = case.read("strength")
    strength = np.array([joint.value for joint in joints])
    # A median, so that one weak knee does not pass for a weak leg.
    leg_changes = np.array([np.median(strength[leg]) - 1 for leg in legs])
    reported = np.ones(len(joints))  # each motor's strength by the findings so far

    overall = _shared_strength(case, legs, leg_changes)
    if overall is not None:
        reported[:] = overall.value
        yield _all_motors(case, overall)

    for side, leg, median in zip(_SIDES, legs, 1 + leg_changes, strict=True):
        mean = _mean(case, leg)
        change = min(abs(median - 1), abs(mean.value - 1), abs(median - reported[leg][0]))
        if case.stands_out(("strength", side), change, mean.spread, _LEAST_GROUP_CHANGE):
            reported[leg] = mean.value
            yield _one_leg(case, side, leg, mean)

    changes = np.minimum(np.abs(strength - reported), np.abs(strength - 1))
    yield from _single_motors(case, joints, changes)


def _shared_strength(case: Case, legs: Array, leg_changes: Array) -> Value | None:
    """That of all motors, if both legs clearly differ from the description in the same direction."""
    if not leg_changes.prod() > 0:
        return None

    shared_change = np.sign(leg_changes[0]) * np.abs(leg_changes).min()
    has_no_more = np.abs(leg_changes - shared_change) < _LEAST_GROUP_CHANGE
    overall = _mean(case, legs[has_no_more].any(axis=0))
    change = min(abs(shared_change), abs(overall.value - 1))
    return overall if case.stands_out(_ALL_MOTORS, change, overall.spread, _LEAST_GROUP_CHANGE) else None


def _single_motors(case: Case, joints: list[Value], changes: Array) -> Iterator[Draft]:
    """`changes` (J,) are by how much each strength differs from both its group's and the description's."""
    outliers = []
    for joint in np.argsort(-changes * case.walk_rms.torque).tolist():
        key = ("strength", case.name(joint))
        if case.responsive[joint] and case.stands_out(key, changes[joint], joints[joint].spread, _LEAST_JOINT_CHANGE):
            outliers.append(joint)

    if len(outliers) < _MANY_MOTORS:
        for joint in outliers:
            yield _one_motor(case, joint, joints[joint])
    else:
        worst, *others = outliers
        yield _one_motor(case, worst, joints[worst])
        yield _several_motors(case, others, joints)


def _mean(case: Case, joints: Array) -> Value:
    """The strength of the motors in a (J,) mask. Each counts by how well its own is known."""
    weights = np.where(joints, 1 / np.square([joint.spread for joint in case.read("strength")]), 0.0)
    return case.read_linear(weights @ case.causes.strength / weights.sum(), GROUP_FLOOR, nominal=1.0)


def _percent(strength: Value) -> str:
    return amount(100 * strength.value, 100 * strength.spread, "%", lowest=0.0)


def _all_motors(case: Case, overall: Value) -> Draft:
    weak = overall.value < 1
    what = f"all motors give about {_percent(overall)} of their torque. "
    what += f"A robot that is {'heavier' if weak else 'lighter'} than its description looks much the same"
    advice = "Check the battery and the profile's gains, and weigh the robot."
    return _draft(case, _ALL_MOTORS, f"all motors at {overall.value:.0%}", what, case.responsive, overall, advice)


def _one_leg(case: Case, side: str, leg: Array, mean: Value) -> Draft:
    what = f"the {side}'s motors give {_percent(mean)} of their torque"
    advice = "Have that leg's supply and motors checked."
    return _draft(case, ("strength", side), f"{side} at {mean.value:.0%}", what, leg, mean, advice)


def _one_motor(case: Case, joint: int, strength: Value) -> Draft:
    words = case.words(joint)
    name = case.name(joint)
    what = f"{words} gives {_percent(strength)} of its torque"
    advice = "Have the motor checked."
    if strength.value > 1:
        advice = "Check its gear ratio and torque constant in the driver."
    elif strength.value < _DEAD_STRENGTH:
        what += ". A joint that is blocked or reversed can look the same"

    title = f"{headline(words)} at {max(strength.value, 0):.0%}"
    only_this = np.arange(len(case.responsive)) == joint
    return _draft(case, ("strength", name), title, what, only_this, strength, advice)


def _several_motors(case: Case, outliers: list[int], joints: list[Value]) -> Draft:
    examples = listing([f"{case.words(joint)} gives {_percent(joints[joint])}" for joint in outliers])
    errors_nm = [(joints[joint].value - 1) * case.walk_rms.torque[joint] for joint in outliers]
    worst = joints[outliers[0]]
    return Draft(
        ("strength", "several motors"),
        headline=f"{len(outliers)} more motors off",
        what=f"{len(outliers)} more motors are off: {examples}.",
        action=case.treatment.action("Their gains are scaled to make up for it", "log_gain", np.array(outliers)),
        advice="Have the weakest checked.",
        torque_error_nm=float(np.linalg.norm(errors_nm)),
        size=Value(len(outliers) + worst.value, worst.spread),  # so the words change with their number too
    )


def _draft(case: Case, key: Key, title: str, what: str, joints: Array, strength: Value, advice: str) -> Draft:
    error_nm = abs(strength.value - 1) * float(np.linalg.norm(case.walk_rms.torque[joints]))
    return Draft(key, title, sentence(what), _action(case, joints, strength.value), advice, error_nm, strength)


def _action(case: Case, joints: Array, strength: float) -> str:
    treatment = case.treatment
    their = "Its" if joints.sum() == 1 else "Their"
    log_gain = treatment.wanted.log_gain[joints].mean()

    if strength < _DEAD_STRENGTH and log_gain <= 0:
        done = f"{their} gains are not raised, since that would only make heat"
    elif strength < _DEAD_STRENGTH:
        done = f"{their} gains are raised in part only, since more would only make heat"
    elif strength < 1 and treatment.heat[joints].max() > 0:
        done = f"{their} gains are raised less than that needs, or not at all, because of the heat"
    elif strength > 1 and log_gain > 0:
        done = "That goes toward carrying the load"
    else:
        done = f"{their} gains are {'raised' if strength < 1 else 'lowered'} to make up for it"
    return treatment.action(done, "log_gain", joints)
