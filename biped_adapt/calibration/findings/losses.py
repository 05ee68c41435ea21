"""Findings on the torque that joints lose to dry friction and to viscous damping."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from biped_adapt.calibration.findings.case import Case, Draft
from biped_adapt.calibration.findings.words import amount, headline, sentence
from biped_adapt.core.arrays import Array

_MOST_JOINTS = 3  # with a finding of their own, for each kind of loss
_LEAST_MEDIAN_SHARE = 0.6  # of the legs' mean that their median must reach, for a loss to be everywhere


@dataclass(frozen=True)
class _Loss:
    """Friction or damping. Both are measured on a scale that all joints share, as in `CAUSES`."""

    kind: str
    slopes: Array  # (J, P) of each joint's loss in the mismatch
    floor: float  # of the standard deviation of the legs' mean. One joint's is twice that
    least_everywhere: float  # that matters
    least_in_one_joint: float
    to_unit: Array  # (J,) factors from that scale to the unit
    unit: str
    to_torque_nm: Array  # (J,) factors from that scale to the torque in this walk
    remedy: str
    part: str  # of the compensation
    advice_everywhere: str
    advice_for_one_joint: str


def loss_findings(case: Case) -> Iterator[Draft]:
    profile = case.body.profile
    causes = case.causes
    friction = _Loss(
        kind="friction",
        slopes=causes.friction,
        floor=0.0008,
        least_everywhere=0.005,
        least_in_one_joint=0.015,
        to_unit=profile.torque_limit,
        unit=" N m",
        to_torque_nm=profile.torque_limit,
        remedy="Most of it is fed forward",
        part="effort",
        advice_everywhere="Let cold gearboxes warm up, or put the friction into the description.",
        advice_for_one_joint="Move it by hand, and look for a rubbing cover, a tight cable, a bad bearing or a lock.",
    )
    damping = _Loss(
        kind="damping",
        slopes=causes.damping,
        floor=0.001,
        least_everywhere=0.004,
        least_in_one_joint=0.015,
        to_unit=profile.kp,
        unit=" N m s/rad",
        to_torque_nm=profile.kp * case.walk_rms.speed,
        remedy="It is taken from kd",
        part="damping",
        advice_everywhere="Let cold gearboxes warm up, and check that the driver passes kd on unchanged.",
        advice_for_one_joint="Move it by hand, and check its kd in the driver.",
    )
    for loss in (friction, damping):
        yield from _findings(case, loss)


def _findings(case: Case, loss: _Loss) -> Iterator[Draft]:
    legs = case.body.in_leg & case.responsive
    if not legs.any():
        return

    by_joint = loss.slopes @ case.belief.mean[0]
    median = max(float(np.median(by_joint[legs])), 0.0)
    yield from _everywhere(case, loss, legs, median)

    excess_nm = np.where(case.responsive, (by_joint - median) * loss.to_torque_nm, 0.0)
    for joint in np.argsort(-excess_nm)[:_MOST_JOINTS].tolist():
        if case.responsive[joint]:
            yield from _in_one_joint(case, loss, joint, median)


def _everywhere(case: Case, loss: _Loss, legs: Array, median: float) -> Iterator[Draft]:
    """`legs` is a (J,) mask, and `median` their loss's. It keeps one bad joint from passing for all."""
    key = (loss.kind, "all joints")
    mean = case.read_linear(loss.slopes[legs].mean(axis=0), loss.floor)
    is_shared = median > _LEAST_MEDIAN_SHARE * mean.value
    if not (is_shared and case.stands_out(key, mean.value, mean.spread, loss.least_everywhere)):
        return

    typical = mean.times(float(loss.to_unit[legs].mean()))
    size = amount(typical.value, typical.spread, loss.unit, 2)
    yield Draft(
        key,
        headline=f"{loss.kind} in all joints",
        what=f"All joints have more {loss.kind} than described: {size} in an average joint of the legs.",
        action=case.treatment.action(loss.remedy, loss.part, legs),
        advice=loss.advice_everywhere,
        torque_error_nm=mean.value * float(np.linalg.norm(loss.to_torque_nm[legs])),
        size=mean,
    )


def _in_one_joint(case: Case, loss: _Loss, joint: int, median: float) -> Iterator[Draft]:
    """If its loss stands out from the legs' `median`."""
    key = (loss.kind, case.name(joint))
    own = case.read_linear(loss.slopes[joint], 2 * loss.floor)
    if not case.stands_out(key, own.value - median, own.spread, loss.least_in_one_joint):
        return

    words = case.words(joint)
    excess = own.times(float(loss.to_unit[joint]))
    size = amount(excess.value, excess.spread, loss.unit, 1)
    yield Draft(
        key,
        headline=f"{loss.kind} in {headline(words)}",
        what=sentence(f"{words} has {size} more {loss.kind} than described"),
        action=case.treatment.action(loss.remedy, loss.part, np.array([joint])),
        advice=loss.advice_for_one_joint,
        torque_error_nm=own.value * float(loss.to_torque_nm[joint]),
        size=own,
    )
