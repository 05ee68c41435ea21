"""Findings on the robot as a whole: a load, a delay, and a steady pull."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from biped_adapt.calibration.findings.case import ROBOT, Case, Draft, Value
from biped_adapt.calibration.findings.strength import GROUP_FLOOR
from biped_adapt.calibration.findings.words import amount, by_sign, capitalized, listing
from biped_adapt.core.arrays import Array
from biped_adapt.robot.signals import GRAVITY

_LOAD = "load", ROBOT

# The least that is named.
_LEAST_LOAD = 0.05  # of the robot's mass
_LEAST_EXTRA_EFFORT = 1.5 * _LEAST_LOAD  # of the legs' torque
_LEAST_SHIFT = np.array([0.008, 0.008, 0.025])  # of the center of mass along x, y and z, as shares of its height
_LEAST_DELAY_S = 0.006
_LEAST_PULL = 0.015  # body weights

_MASS_SIGMAS = 2.5  # by which a load's mass must be above zero
_MASS_SIGMAS_IF_SHIFTED = 1.7  # fewer, once the center of mass is known to have moved
_FARTHEST_LOAD = 1.0  # heights of the center of mass. A mass that would have to sit further out is not the whole cause
_TIPPING_SHARES = 1.0, 1.0, 0.2  # of a first moment along x, y and z, that count as tipping the robot

# Along x, y and z: for a negative value, and for a positive one.
_DIRECTIONS = ("back", "forward"), ("to the right", "to the left"), ("down", "up")
_PLACES = ("behind", "ahead of"), ("to the right of", "to the left of"), ("below", "above")


@dataclass(frozen=True)
class _Load:
    """The three ways in which a load shows, and which of them stand out."""

    mass: Value  # kg
    is_heavy: bool
    moments: dict[int, Value]  # kg m, for each axis along which the center of mass has clearly moved
    shifts: dict[int, Value]  # m by which it has moved, for the same axes
    extra_effort: Value  # the share by which the legs work harder: the load's share plus what all motors lack
    legs_work_harder: bool


def load_findings(case: Case, motors_named: bool, hands_named: bool) -> Iterator[Draft]:
    """A load's first moment is known far better than its mass. So is its mass less what all motors lack."""
    squared_leg_torques = np.where(case.body.in_leg & case.responsive, case.walk_rms.torque**2, 0.0)
    load = _read_load(case, squared_leg_torques, motors_named, hands_named)
    if not (load.shifts or load.is_heavy or load.legs_work_harder):
        return

    share = max(load.mass.value / case.body.mass, 0.0)
    if load.legs_work_harder:
        share = max(share, load.extra_effort.value)
    carrying_nm = share * np.sqrt(squared_leg_torques.sum())
    tipping_nm = GRAVITY * np.linalg.norm(
        [moment.value * _TIPPING_SHARES[axis] for axis, moment in load.moments.items()]
    )

    title, what, advice = _load_words(case, load)
    yield Draft(
        _LOAD,
        headline=title,
        what=what,
        action=_load_action(case, load),
        advice=advice,
        torque_error_nm=float(np.hypot(carrying_nm, tipping_nm)),
        # A sum of unlike things, so that the words change with the mass, the number of axes, or the moment.
        size=Value(load.mass.value + len(load.shifts) * case.body.mass + tipping_nm, load.mass.spread),
    )


def _read_load(case: Case, squared_leg_torques: Array, motors_named: bool, hands_named: bool) -> _Load:
    """What the findings on the motors or on the hands have named already is left out."""
    body = case.body
    counted = np.ones(case.causes.size)
    if hands_named:
        counted[case.causes["grip_load"]] = 0.0
    mass_quantity = case.quantities.table["load_kg"]
    moment_quantity = case.quantities.table["load_moment_kg_m"]
    mass_slopes = mass_quantity.slopes * counted
    (mass,) = case.read(replace(mass_quantity, slopes=mass_slopes))
    all_moments = case.read(replace(moment_quantity, slopes=moment_quantity.slopes * counted))

    total_kg = body.mass + max(mass.value, 0.0)
    moments = {}
    shifts = {}
    for axis, moment in enumerate(all_moments):
        shift = moment.times(1 / total_kg)
        if case.stands_out(_LOAD, abs(shift.value), shift.spread, _LEAST_SHIFT[axis] * body.height):
            moments[axis] = moment
            shifts[axis] = shift

    sigmas = _MASS_SIGMAS_IF_SHIFTED if shifts else _MASS_SIGMAS
    is_heavy = case.stands_out(_LOAD, mass.value, mass.spread, _LEAST_LOAD * body.mass, sigmas)

    # Each motor's strength counts by the square of its torque.
    strength_slopes = squared_leg_torques @ case.causes.strength / max(squared_leg_torques.sum(), 1e-9)
    effort = case.read_linear(mass_slopes[0] / body.mass - strength_slopes, GROUP_FLOOR)
    legs_work_harder = not motors_named and case.stands_out(_LOAD, effort.value, effort.spread, _LEAST_EXTRA_EFFORT)
    return _Load(mass, is_heavy, moments, shifts, effort, legs_work_harder)


def _load_words(case: Case, load: _Load) -> tuple[str, str, str]:
    """The headline, what is wrong, and the advice."""
    mass = amount(load.mass.value, load.mass.spread, " kg", 1, lowest=0.0)
    take_it_off = "Take it off, or add it to the description."
    if load.is_heavy:
        what = f"The robot carries a load of {mass}{_place(case, load.mass, load.moments)}. "
        if load.shifts:
            what += f"That moves its center of mass {_shift_words(load.shifts)}."
        else:
            what += "Motors that are all weak look much the same."
        return f"load of {load.mass.value:.1f} kg", what, take_it_off

    if load.shifts:
        what = f"A load moves the center of mass {_shift_words(load.shifts)}. "
        what += f"It weighs {mass}, so it may also be a part that was moved."
        return "load off center", what, take_it_off

    effort = load.extra_effort
    what = f"The legs work {amount(100 * effort.value, 100 * effort.spread, '%')} harder than they should. "
    what += f"That is a load of up to {effort.value * case.body.mass:.1f} kg, or else all motors are weak."
    return "load, or weak motors", what, "Weigh the robot, and check its battery."


def _shift_words(shifts: dict[int, Value]) -> str:
    phrases = []
    for axis, shift in shifts.items():
        distance = amount(100 * abs(shift.value), 100 * shift.spread, " cm", 1)
        phrases.append(f"{distance} {by_sign(shift.value, _DIRECTIONS[axis])}")
    return listing(phrases)


def _place(case: Case, mass: Value, moments: dict[int, Value]) -> str:
    """Where the load sits, as the end of a sentence. Nothing if that is unknown or too far out."""
    offsets = {axis: moment.value / mass.value for axis, moment in moments.items()}
    if not offsets or np.linalg.norm(list(offsets.values())) > _FARTHEST_LOAD * case.body.height:
        return ""
    places = [f"{100 * abs(offset):.0f} cm {by_sign(offset, _PLACES[axis])}" for axis, offset in offsets.items()]
    return f", roughly {listing(places)} its own center of mass"


def _load_action(case: Case, load: _Load) -> str:
    treatment = case.treatment
    legs = case.body.in_leg
    raises_gains = load.is_heavy or load.legs_work_harder
    gains_raised = "the legs' gains are raised"
    if treatment.heat[legs].max() > 0:
        gains_raised += " as far as their heat allows"

    is_shifted_horizontally = 0 in load.shifts or 1 in load.shifts
    if is_shifted_horizontally:
        done = "The feet are moved under it"
        if raises_gains:
            done += f", and {gains_raised}"
        return treatment.action(done, "stance")
    if raises_gains:
        return treatment.action(capitalized(gains_raised), "log_gain", legs)
    return "Nothing is done about its height."


def delay_findings(case: Case) -> Iterator[Draft]:
    key = ("delay", ROBOT)
    (delay,) = case.read("delay_s")
    if not case.stands_out(key, delay.value, delay.spread, _LEAST_DELAY_S):
        return

    delay_ms = delay.times(1e3)
    lead_ms = 1e3 * float(case.treatment.allowed.lead)
    done = f"The policy is given the posture {lead_ms:.0f} ms ahead, and the rest remains"
    yield Draft(
        key,
        headline=f"delay of {delay_ms.value:.0f} ms",
        what=f"The motors act with a delay of {amount(delay_ms.value, delay_ms.spread, ' ms')}. "
        "A slow link, a filter and a slow torque loop look much the same.",
        action=case.treatment.action(done, "lead"),
        advice="Look for queues and filters between the policy and the motors.",
        torque_error_nm=delay.value * float(np.linalg.norm(case.walk_rms.torque_rate)),
        size=delay,
    )


def pull_findings(case: Case) -> Iterator[Draft]:
    key = ("pull", ROBOT)
    forward, left = case.read("pull_n")
    pull = Value(float(np.hypot(forward.value, left.value)), max(forward.spread, left.spread))
    if not case.stands_out(key, pull.value, pull.spread, _LEAST_PULL * case.body.weight):
        return

    if abs(left.value) > abs(forward.value):
        direction = by_sign(left.value, _DIRECTIONS[1])
    else:
        direction = by_sign(forward.value, _DIRECTIONS[0])
    yield Draft(
        key,
        headline=f"steady pull of {pull.value:.0f} N",
        what=f"Something pulls the robot with {amount(pull.value, pull.spread, ' N')}, mostly {direction}. "
        "A load that sits to that side can look the same.",
        action="The calibration does not undo it, since it may end at any time.",
        advice="Give the tether and the cables slack.",
        torque_error_nm=pull.value * case.body.height,
        size=pull,
    )
