"""Findings on the torque that joints lose to dry friction and to viscous damping."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from biped_adapt.calibration.findings.case import Case, Draft
from biped_adapt.calibration.findings.words import amount, headline, sentence
from biped_adapt.core.arrays import Array

_MOST_JOINTS = 3  # with a finding of their own, for each kind of loss
_ALIKE = 0.6  # the share of the legs' mean that their median must reach, for a loss to be everywhere


@dataclass(frozen=True)
class _Loss:
    kind: str
    slopes: Array  # (J, causes) of the loss on a scale that all joints share
    floor: float  # on that scale
    least: tuple[float, float]  # that matters: everywhere, and in one joint
    in_unit: Array  # (J,) from that scale to the unit
    unit: str
    in_torque: Array  # (J,) from that scale to N m in this walk
    done: str
    part: str  # of the compensation
    advice: tuple[str, str]  # for all joints, and for one


def loss_findings(case: Case) -> Iterator[Draft]:
    profile = case.body.profile
    causes = case.causes
    friction = _Loss(
        kind="friction",
        slopes=causes.friction,
        floor=0.0008,
        least=(0.005, 0.015),
        in_unit=profile.torque_limit,
        unit=" N m",
        in_torque=profile.torque_limit,
        done="Most of it is fed forward",
        part="effort",
        advice=(
            "Let cold gearboxes warm up, or put the friction into the description.",
            "Move it by hand, and look for a rubbing cover, a tight cable, a bad bearing or a lock.",
        ),
    )
    damping = _Loss(
        kind="damping",
        slopes=causes.damping,
        floor=0.001,
        least=(0.004, 0.015),
        in_unit=profile.kp,
        unit=" N m s/rad",
        in_torque=profile.kp * case.exertion.speed,
        done="It is taken from kd",
        part="damping",
        advice=(
            "Let cold gearboxes warm up, and check that the driver passes kd on unchanged.",
            "Move it by hand, and check its kd in the driver.",
        ),
    )
    for loss in (friction, damping):
        yield from _findings(case, loss)


def _findings(case: Case, loss: _Loss) -> Iterator[Draft]:
    legs = case.body.legs.any(axis=0) & case.sound
    if not legs.any():
        return
    each = loss.slopes @ case.belief.mean[0]
    mean = case.read_sum(loss.slopes[legs].mean(axis=0), loss.floor)
    median = max(float(np.median(each[legs])), 0.0)
    key = (loss.kind, "all joints")
    if median > _ALIKE * mean.value and case.stands_out(key, mean.value, mean.spread, loss.least[0]):
        typical = mean.times(float(loss.in_unit[legs].mean()))
        size = amount(typical.value, typical.spread, loss.unit, 2)
        what = f"all joints have more {loss.kind} than described: {size} in an average joint of the legs"
        error = mean.value * float(np.linalg.norm(loss.in_torque[legs]))
        action = case.treatment.action(loss.done, loss.part, legs)
        yield Draft(key, f"{loss.kind} in all joints", sentence(what), action, loss.advice[0], error, mean)

    for joint in np.argsort((median - each) * loss.in_torque * case.sound)[:_MOST_JOINTS].tolist():
        key = (loss.kind, case.name(joint))
        own = case.read_sum(loss.slopes[joint], 2 * loss.floor)
        if case.sound[joint] and case.stands_out(key, own.value - median, own.spread, loss.least[1]):
            words = case.words(joint)
            excess = own.times(float(loss.in_unit[joint]))
            what = f"{words} has {amount(excess.value, excess.spread, loss.unit, 1)} more {loss.kind} than described"
            action = case.treatment.action(loss.done, loss.part, np.array([joint]))
            title = f"{loss.kind} in {headline(words)}"
            error = own.value * float(loss.in_torque[joint])
            yield Draft(key, title, sentence(what), action, loss.advice[1], error, own)
