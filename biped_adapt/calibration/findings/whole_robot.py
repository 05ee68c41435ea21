"""Findings on the robot as a whole: a load, a delay, and a steady pull."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from biped_adapt.calibration.findings.case import ROBOT, Case, Draft, Value
from biped_adapt.calibration.findings.strength import GROUP_FLOOR
from biped_adapt.calibration.findings.words import amount, listing, sentence
from biped_adapt.robot.signals import GRAVITY

_LOAD = "load", ROBOT
_LEAST_LOAD = 0.05  # of the robot's mass
_LEAST_SHIFT = np.array([0.008, 0.008, 0.025])  # of the center of mass along x, y and z, as shares of its height
_FARTHEST_LOAD = 1.0  # heights of the center of mass. A mass that would have to sit further out is not the whole cause
_LEAST_DELAY_S = 0.006
_LEAST_PULL = 0.015  # body weights
_SHIFTS = ("back", "forward"), ("to the right", "to the left"), ("down", "up")
_PLACES = ("behind", "ahead of"), ("to the right of", "to the left of"), ("below", "above")


def load_findings(case: Case, motors_named: bool, hands_named: bool) -> Iterator[Draft]:
    """A load's first moment is known far better than its mass. So is its mass less what all motors lack."""
    counted = np.ones(case.causes.size)
    counted[case.causes["grip_load"]] = 0.0 if hands_named else 1.0
    of_mass, of_moments = (
        replace(quantity, slopes=quantity.slopes * counted)
        for quantity in (case.quantities.table["load_kg"], case.quantities.table["load_moment_kg_m"])
    )
    body = case.body
    (mass,) = case.read(of_mass)
    moments = case.read(of_moments)
    total_kg = body.mass + max(mass.value, 0.0)
    shifts = {
        axis: shift
        for axis, shift in enumerate(moment.times(1 / total_kg) for moment in moments)
        if case.stands_out(_LOAD, abs(shift.value), shift.spread, _LEAST_SHIFT[axis] * body.height)
    }
    legs = body.legs.any(axis=0) & case.sound
    work = np.where(legs, case.exertion.torque**2, 0.0)
    by_mass = of_mass.slopes[0] / body.mass
    burden = case.read_sum(by_mass - work @ case.causes.strength / max(work.sum(), 1e-9), GROUP_FLOOR)
    heavy = case.stands_out(_LOAD, mass.value, mass.spread, _LEAST_LOAD * body.mass, sure=1.7 if shifts else 2.5)
    burdened = not motors_named and case.stands_out(_LOAD, burden.value, burden.spread, 1.5 * _LEAST_LOAD)
    if not (shifts or heavy or burdened):
        return

    weighs = amount(mass.value, mass.spread, " kg", 1, lowest=0.0)
    moved = listing(
        [f"{_centimeters(shift)} {_SHIFTS[axis][shift.value > 0]}" for axis, shift in shifts.items()] or [""]
    )
    if heavy:
        title = f"load of {mass.value:.1f} kg"
        what = f"The robot carries a load of {weighs}{_place(case, mass, {axis: moments[axis] for axis in shifts})}. "
        what += f"That moves its center of mass {moved}." if shifts else "Motors that are all weak look much the same."
    elif shifts:
        title = "load off center"
        what = f"A load moves the center of mass {moved}. It weighs {weighs}, so it may also be a part that was moved."
    else:
        title = "load, or weak motors"
        what = f"The legs work {amount(100 * burden.value, 100 * burden.spread, '%')} harder than they should. "
        what += f"That is a load of up to {burden.value * body.mass:.1f} kg, or else all motors are weak."
    share = max(mass.value / body.mass, burden.value if burdened else 0.0, 0.0)
    tipping_nm = GRAVITY * np.linalg.norm([moments[axis].value * (0.2 if axis == 2 else 1.0) for axis in shifts])
    error = float(np.hypot(share * np.sqrt(work.sum()), tipping_nm))
    advice = (
        "Take it off, or add it to the description." if heavy or shifts else "Weigh the robot, and check its battery."
    )
    size = Value(mass.value + len(shifts) * body.mass + tipping_nm, mass.spread)
    yield Draft(
        _LOAD, title, what, _load_action(case, heavy or burdened, bool(shifts.keys() & {0, 1})), advice, error, size
    )


def _centimeters(shift: Value) -> str:
    return amount(100 * abs(shift.value), 100 * shift.spread, " cm", 1)


def _place(case: Case, mass: Value, moments: dict[int, Value]) -> str:
    offsets = {axis: moment.value / mass.value for axis, moment in moments.items()}
    if not offsets or np.linalg.norm(list(offsets.values())) > _FARTHEST_LOAD * case.body.height:
        return ""
    places = [f"{100 * abs(offset):.0f} cm {_PLACES[axis][offset > 0]}" for axis, offset in offsets.items()]
    return f", roughly {listing(places)} its own center of mass"


def _load_action(case: Case, heavy: bool, off_center: bool) -> str:
    treatment = case.treatment
    legs = case.body.legs.any(axis=0)
    raised = "the legs' gains are raised" + (" as far as their heat allows" if treatment.heat[legs].max() > 0 else "")
    if off_center:
        return treatment.action("The feet are moved under it" + (f", and {raised}" if heavy else ""), "stance")
    if heavy:
        return treatment.action(sentence(raised)[:-1], "log_gain", legs)
    return "Nothing is done about its height."


def delay_findings(case: Case) -> Iterator[Draft]:
    key = ("delay", ROBOT)
    (delay,) = case.read("delay_s")
    if case.stands_out(key, delay.value, delay.spread, _LEAST_DELAY_S):
        lead_ms = 1e3 * float(case.treatment.allowed.lead)
        yield Draft(
            key,
            f"delay of {1e3 * delay.value:.0f} ms",
            f"The motors act with a delay of {amount(1e3 * delay.value, 1e3 * delay.spread, ' ms')}. "
            "A slow link, a filter and a slow torque loop look much the same.",
            case.treatment.action(
                f"The policy is given the posture {lead_ms:.0f} ms ahead, and the rest remains", "lead"
            ),
            "Look for queues and filters between the policy and the motors.",
            delay.value * float(np.linalg.norm(case.exertion.torque_rate)),
            delay,
        )


def pull_findings(case: Case) -> Iterator[Draft]:
    key = ("pull", ROBOT)
    (forward, left) = case.read("pull_n")
    pull = Value(float(np.hypot(forward.value, left.value)), max(forward.spread, left.spread))
    if case.stands_out(key, pull.value, pull.spread, _LEAST_PULL * case.body.weight):
        axis, along = max(enumerate((forward.value, left.value)), key=lambda each: abs(each[1]))
        yield Draft(
            key,
            f"steady pull of {pull.value:.0f} N",
            f"Something pulls the robot with {amount(pull.value, pull.spread, ' N')}, "
            f"mostly {_SHIFTS[axis][along > 0]}. A load that sits to that side can look the same.",
            "The calibration does not undo it, since it may end at any time.",
            "Give the tether and the cables slack.",
            pull.value * case.body.height,
            pull,
        )
