"""Findings on what is sensed: the IMU's tilt, the gyro's bias and the joints' zeros."""

from collections.abc import Iterator

import numpy as np

from biped_adapt.calibration.faults.fault import leg_chains
from biped_adapt.calibration.findings.case import ROBOT, Case, Draft, Value
from biped_adapt.calibration.findings.words import amount, headline, listing, sentence
from biped_adapt.core.arrays import Array

_DEGREES = 180 / np.pi
# A healthy accelerometer's offset passes for a tilt of up to the first. With the estimate's error, it nears the second.
_BEYOND_AN_OFFSET_RAD, _LEAST_TILT_RAD = 0.016, 0.027
_TILT_FLOOR_RAD = 0.009
_BADLY_ZEROED_RAD = 0.003  # RMS of the other joints' estimated zeros
_BOTH_LEGS = 0.25  # of a tilt that each leg must show, or else one hip's zero is the likelier cause
_ALONG = 0.7  # the cosine between a hip's axis and the one of a tilt that it can pass for
_LEAST_BIAS_RAD_S = {"x": 0.012, "y": 0.012, "z": 0.02}  # feet that twist pass for a bias about the vertical
_LEAST_ZERO_RAD = 0.025
_LEAST_RMS_ZERO_RAD = 0.012
_LEAST_ANKLE_ZERO_RAD = 0.035  # bumps in the ground pass for some
_MANY = 3  # zeros that make one finding
_TILTS = ("roll", "to the left", "to the right"), ("pitch", "backward", "forward")


def tilt_findings(case: Case) -> Iterator[Draft]:
    """The legs cannot tell an IMU that is turned from two hips that are. Their sum is well known, so that is reported.

    Wrong zeros of the hips may cancel part of a tilt in pitch. So a badly zeroed robot is told of a smaller one.
    """
    each = np.eye(case.causes.size)
    mismatch = case.belief.mean[0]
    zeros = mismatch[case.causes["zero"]]
    for axis, (name, *directions) in enumerate(_TILTS):
        key = ("tilt", name)
        (hips, signs) = _hips_about(case, axis)
        own = each[case.causes["tilt"]][axis]
        by_leg = own + signs[:, None] * each[case.causes["zero"]][hips] if hips else own[None]
        tilt = case.read_sum(by_leg.mean(axis=0), _TILT_FLOOR_RAD)
        badly_zeroed = np.sqrt(np.square(np.delete(zeros, hips)).mean()) > _BADLY_ZEROED_RAD
        against_both = (by_leg @ mismatch * tilt.value).min() > _BOTH_LEGS * tilt.value**2
        may_hide = badly_zeroed and name == "pitch"
        least = _BEYOND_AN_OFFSET_RAD if may_hide else _LEAST_TILT_RAD
        if (against_both or may_hide) and case.stands_out(key, abs(tilt.value), tilt.spread, least, sure=1.3):
            angle = _angle(tilt.times(np.sign(tilt.value)))
            what = f"The IMU has a tilt of {angle} in {name}: against the legs, it leans {directions[tilt.value > 0]}. "
            alike = [f"wrong zeros of {listing([case.words(hip) for hip in hips])}"] if hips else []
            what += sentence(f"{', or '.join(['an offset of its accelerometer', *alike])} would look the same")
            yield Draft(
                key,
                f"IMU tilt of {abs(tilt.value) * _DEGREES:.1f} degrees in {name}",
                what,
                case.treatment.action("It is taken out of what the policy senses", "imu_tilt", np.array([axis])),
                "Check the IMU's mount and calibration, and imu_rpy_deg in the profile.",
                abs(tilt.value) * case.toppling_nm,
                tilt,
            )


def _hips_about(case: Case, axis: int) -> tuple[list[int], Array]:
    """Each leg's first joint that turns about that axis of the base, and how much it does so."""
    hips = []
    signs = []
    for chain, jacobian in zip(leg_chains(case.body), case.body.standing.jacobian_b[0], strict=True):
        for joint in [joint for joint in chain if abs(jacobian[3 + axis, joint]) > _ALONG][:1]:
            hips.append(joint)
            signs.append(jacobian[3 + axis, joint])
    return hips, np.array(signs)


def gyro_findings(case: Case) -> Iterator[Draft]:
    key = ("gyro_bias", ROBOT)
    axes = dict(zip("xyz", case.read("gyro_bias_rad_s"), strict=True))
    biased = {
        axis: bias
        for axis, bias in axes.items()
        if case.stands_out(key, abs(bias.value), bias.spread, _LEAST_BIAS_RAD_S[axis], sure=2.5)
    }
    if biased:
        sizes = [f"{amount(bias.value, bias.spread, ' rad/s', 3)} about {axis}" for axis, bias in biased.items()]
        total = float(np.linalg.norm([bias.value for bias in biased.values()]))
        yield Draft(
            key,
            f"gyro bias of {total:.3f} rad/s",
            f"The gyro has a bias of {listing(sizes)}.",
            case.treatment.action("It is taken out of what the policy senses", "gyro_bias"),
            "Let the IMU warm up, and keep the robot still while it starts.",
            total * case.body.profile.stride / 2 * case.toppling_nm,  # the angle that it makes up in a step
            Value(total, max(bias.spread for bias in biased.values())),
        )


def zero_findings(case: Case) -> Iterator[Draft]:
    zeros = case.read("zero_rad")
    key = ("zero", "many joints")
    values = np.where(case.sound, [zero.value for zero in zeros], 0.0)
    # A stiff joint fights a wrong zero with this torque. The legs share it, since the other joints give way.
    errors = np.abs(values) * case.body.profile.kp / 2
    ankles = [joint for chain in leg_chains(case.body) for joint in chain[-2:]]
    least = np.where(np.isin(np.arange(len(zeros)), ankles), _LEAST_ANKLE_ZERO_RAD, _LEAST_ZERO_RAD)
    off = [
        joint
        for joint in np.argsort(-errors).tolist()
        if case.stands_out(("zero", case.name(joint)), abs(values[joint]), zeros[joint].spread, least[joint])
    ]
    others = case.body.legs.any(axis=0) & ~np.isin(np.arange(len(zeros)), off)
    rms = float(np.sqrt(np.square(values[others]).sum() / max(others.sum(), 1)))
    if len(off) >= _MANY or case.stands_out(key, rms, 0.0, _LEAST_RMS_ZERO_RAD):
        worst = np.argsort(-np.abs(values))[:_MANY].tolist()
        examples = listing([f"{case.words(joint)} by {_angle(zeros[joint])}" for joint in worst])
        yield Draft(
            key,
            "many joint zeros off",
            f"The zeros of many joints are off, above all {examples}. "
            "One joint's error can pass for its neighbor's, and the hips' can hide a tilt of the IMU.",
            case.treatment.action("They are corrected in the angles and the targets", "zero"),
            "Zero the joints again.",
            float(np.linalg.norm(errors)),
            Value(float(np.linalg.norm(values)), zeros[worst[0]].spread),
        )
        return
    pitch_hips = _hips_about(case, 1)[0]
    for joint in off:
        words = case.words(joint)
        alike = "A bent link, or uneven or soft ground," if joint in ankles else "A bent link"
        if joint in pitch_hips:
            alike = "A tilt of the IMU with a wrong zero in the other hip"
        yield Draft(
            ("zero", case.name(joint)),
            f"zero of {headline(words)} off",
            f"The zero of {words} is off: it reads {_angle(zeros[joint].times(np.sign(values[joint])))} too "
            f"{'much' if values[joint] > 0 else 'little'}. {alike} would look the same.",
            case.treatment.action("It is corrected in the angle and the target", "zero", np.array([joint])),
            "Zero that joint again.",
            float(errors[joint]),
            zeros[joint],
        )


def _angle(angle: Value) -> str:
    return amount(angle.value * _DEGREES, angle.spread * _DEGREES, " degrees", 1)
