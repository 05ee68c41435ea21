"""Findings on the motors' strength: of all of them, of a leg, and of those that differ from their group."""

from collections.abc import Iterator

import numpy as np

from biped_adapt.calibration.findings.case import Case, Draft, Key, Value
from biped_adapt.calibration.findings.words import amount, headline, listing, sentence
from biped_adapt.core.arrays import Array

_ALL_MOTORS = "strength", "all motors"
GROUP_FLOOR = 0.02
_LEAST_GROUP, _LEAST_JOINT = 0.08, 0.13  # of the strength
_DEAD = 0.35  # strength
_MANY = 4  # joints that make one finding
_SIDES = "left leg", "right leg"


def strength_findings(case: Case) -> Iterator[Draft]:
    joints = case.read("strength")
    strength = np.array([joint.value for joint in joints])
    expected = np.ones(len(joints))
    legs = case.body.legs & case.sound
    if not legs.any(axis=1).all():
        return  # a whole leg does not respond, as after a fall, and its faults say so
    # A median, so that one weak knee does not pass for a weak leg.
    by_leg = np.array([np.median(strength[leg]) - 1 for leg in legs])
    shared = np.sign(by_leg[0]) * np.abs(by_leg).min() if by_leg.prod() > 0 else 0.0
    alike = np.abs(by_leg - shared) < _LEAST_GROUP
    overall = _mean(case, legs[alike].any(axis=0)) if shared else Value(1.0, 0.0)
    if case.stands_out(_ALL_MOTORS, min(abs(shared), abs(overall.value - 1)), overall.spread, _LEAST_GROUP):
        expected[:] = overall.value
        yield _all_motors(case, overall)
    for side, leg, median in zip(_SIDES, legs, 1 + by_leg, strict=True):
        key = ("strength", side)
        mean = _mean(case, leg)
        off = min(abs(median - 1), abs(mean.value - 1), abs(median - expected[leg][0]))
        if case.stands_out(key, off, mean.spread, _LEAST_GROUP):
            expected[leg] = mean.value
            what = f"the {side}'s motors give {_percent(mean)} of their torque"
            yield _draft(
                case, key, f"{side} at {mean.value:.0%}", what, leg, mean, "Have that leg's supply and motors checked."
            )

    off = np.minimum(np.abs(strength - expected), np.abs(strength - 1))
    odd = [
        joint
        for joint in np.argsort(-off * case.exertion.torque).tolist()
        if case.sound[joint]
        and case.stands_out(("strength", case.name(joint)), off[joint], joints[joint].spread, _LEAST_JOINT)
    ]
    alone = odd if len(odd) < _MANY else odd[:1]
    yield from (_one_motor(case, joint, joints[joint]) for joint in alone)
    if rest := odd[len(alone) :]:
        yield _several_motors(case, rest, joints)


def _mean(case: Case, joints: Array) -> Value:
    """Each motor counts by how well its strength is known."""
    weights = np.where(joints, 1 / np.square([joint.spread for joint in case.read("strength")]), 0.0)
    return case.read_sum(weights @ case.causes.strength / weights.sum(), GROUP_FLOOR, nominal=1.0)


def _percent(strength: Value) -> str:
    return amount(100 * strength.value, 100 * strength.spread, "%", lowest=0.0)


def _all_motors(case: Case, overall: Value) -> Draft:
    weak = overall.value < 1
    what = f"all motors give about {_percent(overall)} of their torque. "
    what += f"A robot that is {'heavier' if weak else 'lighter'} than its description looks much the same"
    advice = "Check the battery and the profile's gains, and weigh the robot."
    return _draft(case, _ALL_MOTORS, f"all motors at {overall.value:.0%}", what, case.sound, overall, advice)


def _one_motor(case: Case, joint: int, strength: Value) -> Draft:
    words = case.words(joint)
    name = case.name(joint)
    what = f"{words} gives {_percent(strength)} of its torque"
    advice = "Have the motor checked."
    if strength.value > 1:
        advice = "Check its gear ratio and torque constant in the driver."
    elif strength.value < _DEAD:
        what += ". A joint that is blocked or reversed can look the same"
    title = f"{headline(words)} at {max(strength.value, 0):.0%}"
    return _draft(case, ("strength", name), title, what, np.arange(len(case.sound)) == joint, strength, advice)


def _several_motors(case: Case, odd: list[int], joints: list[Value]) -> Draft:
    what = f"{len(odd)} more motors are off: " + listing([f"{case.words(j)} gives {_percent(joints[j])}" for j in odd])
    error = np.linalg.norm([(joints[joint].value - 1) * case.exertion.torque[joint] for joint in odd])
    action = case.treatment.action("Their gains are scaled to make up for it", "log_gain", np.array(odd))
    return Draft(
        ("strength", "several motors"),
        f"{len(odd)} more motors off",
        sentence(what),
        action,
        "Have the weakest checked.",
        float(error),
        Value(len(odd) + joints[odd[0]].value, joints[odd[0]].spread),
    )


def _draft(case: Case, key: Key, title: str, what: str, joints: Array, strength: Value, advice: str) -> Draft:
    error = abs(strength.value - 1) * float(np.linalg.norm(case.exertion.torque[joints]))
    return Draft(key, title, sentence(what), _action(case, joints, strength.value), advice, error, strength)


def _action(case: Case, joints: Array, strength: float) -> str:
    treatment = case.treatment
    their = "Its" if joints.sum() == 1 else "Their"
    log_gain = treatment.wanted.log_gain[joints].mean()
    if strength < _DEAD and log_gain <= 0:
        done = f"{their} gains are not raised, since that would only make heat"
    elif strength < _DEAD:
        done = f"{their} gains are raised in part only, since more would only make heat"
    elif strength < 1 and treatment.heat[joints].max() > 0:
        done = f"{their} gains are raised less than that needs, or not at all, because of the heat"
    elif strength > 1 and log_gain > 0:
        done = "That goes toward carrying the load"
    else:
        done = f"{their} gains are {'raised' if strength < 1 else 'lowered'} to make up for it"
    return treatment.action(done, "log_gain", joints)
