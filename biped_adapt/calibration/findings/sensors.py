"""Findings on what is sensed: the IMU's tilt, the gyro's bias and the joints' zeros."""

from collections.abc import Iterator

import numpy as np

from biped_adapt.calibration.faults.fault import ankle_joints, leg_chains
from biped_adapt.calibration.findings.case import ROBOT, Case, Draft, Value
from biped_adapt.calibration.findings.words import amount, by_sign, headline, listing
from biped_adapt.core.arrays import Array

_DEGREES = 180 / np.pi
_SENSING_REMEDY = "It is taken out of what the policy senses"

_ROLL = 0
_PITCH = 1
_TILT_NAMES = "roll", "pitch"
_TILT_DIRECTIONS = ("to the left", "to the right"), ("backward", "forward")  # for a negative and a positive tilt
_OFFSET_TILT_RAD = 0.016  # up to which a healthy accelerometer's offset passes for a tilt
_LEAST_TILT_RAD = 0.027  # that is named: with the estimate's error, such an offset comes near it
_TILT_FLOOR_RAD = 0.009  # of its standard deviation
_TILT_SIGMAS = 1.3  # by which a tilt must be above zero
_BADLY_ZEROED_RAD = 0.003  # RMS of the other joints' estimated zeros
_LEAST_SHARE_IN_EACH_LEG = 0.25  # of a tilt that each leg must show, or else one hip's zero is the likelier cause
_LEAST_HIP_COSINE = 0.7  # between a hip's axis and the one of a tilt that it can pass for

_LEAST_BIAS_RAD_S = {"x": 0.012, "y": 0.012, "z": 0.02}  # feet that twist pass for a bias about the vertical
_BIAS_SIGMAS = 2.5  # by which a bias must be above zero

_LEAST_ZERO_RAD = 0.025  # that is named
_LEAST_ANKLE_ZERO_RAD = 0.035  # more, since bumps in the ground pass for some
_LEAST_RMS_ZERO_RAD = 0.012  # of the legs' zeros that are not named, from which many are off
_MANY_ZEROS = 3  # that make one finding
_MANY_ZEROS_KEY = "zero", "many joints"


def tilt_findings(case: Case) -> Iterator[Draft]:
    """The legs cannot tell an IMU that is turned from two hips that are. Their sum is well known, so that is reported.

    Wrong zeros of the hips may cancel part of a tilt in pitch. So a badly zeroed robot is told of a smaller one.
    """
    mismatch = case.belief.mean[0]
    for axis in (_ROLL, _PITCH):
        hips, cosines = _hips_about(case, axis)
        slopes_by_leg = _tilt_against_each_leg(case, axis, hips, cosines)
        tilt = case.read_linear(slopes_by_leg.mean(axis=0), _TILT_FLOOR_RAD)
        in_both_legs = (slopes_by_leg @ mismatch * tilt.value).min() > _LEAST_SHARE_IN_EACH_LEG * tilt.value**2

        other_zeros = np.delete(mismatch[case.causes["zero"]], hips)
        may_be_hidden = axis == _PITCH and np.sqrt(np.square(other_zeros).mean()) > _BADLY_ZEROED_RAD
        least_rad = _OFFSET_TILT_RAD if may_be_hidden else _LEAST_TILT_RAD

        key = ("tilt", _TILT_NAMES[axis])
        stands_out = case.stands_out(key, abs(tilt.value), tilt.spread, least_rad, _TILT_SIGMAS)
        if stands_out and (in_both_legs or may_be_hidden):
            yield _tilt_draft(case, axis, tilt, hips)


def _hips_about(case: Case, axis: int) -> tuple[list[int], Array]:
    """Each leg's first joint that turns about that axis of the base, and the cosine between both axes."""
    hips = []
    cosines = []
    for chain, jacobian in zip(leg_chains(case.body), case.body.standing.jacobian_b[0], strict=True):
        cosine = jacobian[3 + axis]
        aligned = [joint for joint in chain if abs(cosine[joint]) > _LEAST_HIP_COSINE]
        if aligned:
            hips.append(aligned[0])
            cosines.append(cosine[aligned[0]])
    return hips, np.array(cosines)


def _tilt_against_each_leg(case: Case, axis: int, hips: list[int], cosines: Array) -> Array:
    """(legs, P) slopes of the IMU's tilt plus that hip's zero. With no such hip, one row for the tilt alone."""
    unit_rows = np.eye(case.causes.size)
    tilt = unit_rows[case.causes["tilt"]][axis]
    if not hips:
        return tilt[None]
    return tilt + cosines[:, None] * unit_rows[case.causes["zero"]][hips]


def _tilt_draft(case: Case, axis: int, tilt: Value, hips: list[int]) -> Draft:
    name = _TILT_NAMES[axis]
    angle = _angle(tilt.times(np.sign(tilt.value)))
    direction = by_sign(tilt.value, _TILT_DIRECTIONS[axis])
    look_alikes = "An offset of its accelerometer"
    if hips:
        look_alikes += f", or wrong zeros of {listing([case.words(hip) for hip in hips])}"

    return Draft(
        ("tilt", name),
        headline=f"IMU tilt of {abs(tilt.value) * _DEGREES:.1f} degrees in {name}",
        what=f"The IMU has a tilt of {angle} in {name}: against the legs, it leans {direction}. "
        f"{look_alikes} would look the same.",
        action=case.treatment.action(_SENSING_REMEDY, "imu_tilt", np.array([axis])),
        advice="Check the IMU's mount and calibration, and imu_rpy_deg in the profile.",
        torque_error_nm=abs(tilt.value) * case.toppling_nm,
        size=tilt,
    )


def gyro_findings(case: Case) -> Iterator[Draft]:
    """One for all axes together."""
    key = ("gyro_bias", ROBOT)
    biased = {}
    for axis, bias in zip("xyz", case.read("gyro_bias_rad_s"), strict=True):
        if case.stands_out(key, abs(bias.value), bias.spread, _LEAST_BIAS_RAD_S[axis], _BIAS_SIGMAS):
            biased[axis] = bias
    if not biased:
        return

    sizes = [f"{amount(bias.value, bias.spread, ' rad/s', 3)} about {axis}" for axis, bias in biased.items()]
    total_rad_s = float(np.linalg.norm([bias.value for bias in biased.values()]))
    drift_per_step_rad = total_rad_s * case.body.profile.stride / 2
    yield Draft(
        key,
        headline=f"gyro bias of {total_rad_s:.3f} rad/s",
        what=f"The gyro has a bias of {listing(sizes)}.",
        action=case.treatment.action(_SENSING_REMEDY, "gyro_bias"),
        advice="Let the IMU warm up, and keep the robot still while it starts.",
        torque_error_nm=drift_per_step_rad * case.toppling_nm,
        size=Value(total_rad_s, max(bias.spread for bias in biased.values())),
    )


def zero_findings(case: Case) -> Iterator[Draft]:
    """One for each joint whose zero is off, or one for all if many are."""
    zeros = case.read("zero_rad")
    zeros_rad = np.where(case.responsive, [zero.value for zero in zeros], 0.0)
    # A stiff joint resists a wrong zero with kp times it. Half counts, since the other joints give way.
    errors_nm = np.abs(zeros_rad) * case.body.profile.kp / 2

    ankles = ankle_joints(case.body)
    off = []
    for joint in np.argsort(-errors_nm).tolist():
        least_rad = _LEAST_ANKLE_ZERO_RAD if joint in ankles else _LEAST_ZERO_RAD
        if case.stands_out(("zero", case.name(joint)), abs(zeros_rad[joint]), zeros[joint].spread, least_rad):
            off.append(joint)

    others = case.body.in_leg.copy()
    others[off] = False
    others_rms_rad = float(np.sqrt(np.square(zeros_rad[others]).sum() / max(others.sum(), 1)))
    if len(off) >= _MANY_ZEROS or case.stands_out(_MANY_ZEROS_KEY, others_rms_rad, 0.0, _LEAST_RMS_ZERO_RAD):
        yield _many_zeros_draft(case, zeros, zeros_rad, errors_nm)
    else:
        for joint in off:
            yield _one_zero_draft(case, joint, zeros[joint], float(errors_nm[joint]))


def _many_zeros_draft(case: Case, zeros: list[Value], zeros_rad: Array, errors_nm: Array) -> Draft:
    worst = np.argsort(-np.abs(zeros_rad))[:_MANY_ZEROS].tolist()
    examples = listing([f"{case.words(joint)} by {_angle(zeros[joint])}" for joint in worst])
    return Draft(
        _MANY_ZEROS_KEY,
        headline="many joint zeros off",
        what=f"The zeros of many joints are off, above all {examples}. "
        "One joint's error can pass for its neighbor's, and the hips' can hide a tilt of the IMU.",
        action=case.treatment.action("They are corrected in the angles and the targets", "zero"),
        advice="Zero the joints again.",
        torque_error_nm=float(np.linalg.norm(errors_nm)),
        size=Value(float(np.linalg.norm(zeros_rad)), zeros[worst[0]].spread),
    )


def _one_zero_draft(case: Case, joint: int, zero: Value, error_nm: float) -> Draft:
    pitch_hips, _ = _hips_about(case, _PITCH)
    if joint in pitch_hips:
        look_alikes = "A tilt of the IMU with a wrong zero in the other hip"
    elif joint in ankle_joints(case.body):
        look_alikes = "A bent link, or uneven or soft ground,"
    else:
        look_alikes = "A bent link"

    words = case.words(joint)
    angle = _angle(zero.times(np.sign(zero.value)))
    direction = by_sign(zero.value, ("too little", "too much"))
    return Draft(
        ("zero", case.name(joint)),
        headline=f"zero of {headline(words)} off",
        what=f"The zero of {words} is off: it reads {angle} {direction}. {look_alikes} would look the same.",
        action=case.treatment.action("It is corrected in the angle and the target", "zero", np.array([joint])),
        advice="Zero that joint again.",
        torque_error_nm=error_nm,
        size=zero,
    )


def _angle(angle: Value) -> str:
    return amount(angle.value * _DEGREES, angle.spread * _DEGREES, " degrees", 1)
