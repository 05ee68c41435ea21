"""Findings on what the hands carry."""

from collections.abc import Iterator

import numpy as np

from biped_adapt.calibration.findings.case import Case, Draft
from biped_adapt.calibration.findings.words import amount
from biped_adapt.robot.signals import GRAVITY

HAND_LOAD = "hand load"
_LEAST_LOAD = 0.008  # that is named, as a share of the robot's mass
_REMEDY = "Its weight is fed forward, the arm is stiffened, and the feet are moved under it"


def hand_findings(case: Case) -> Iterator[Draft]:
    body = case.body
    for hand, load, place_b in zip(body.hands, case.read("hand_load_kg"), body.grip_points_b, strict=True):
        key = HAND_LOAD, hand.words
        if not case.stands_out(key, load.value, load.spread, _LEAST_LOAD * body.mass):
            continue

        arm = np.isin(body.profile.joint_names, hand.arm.joints)
        mass = amount(load.value, load.spread, " kg", 1, lowest=0.0)
        lever_m = float(np.linalg.norm(place_b - body.center_b))
        yield Draft(
            key,
            headline=f"{load.value:.1f} kg in the {hand.words}",
            what=f"The {hand.words} carries {mass}. Someone who leans on it looks the same.",
            action=case.treatment.action(_REMEDY, "effort", arm),
            advice="If it is always there, add it to the description.",
            torque_error_nm=GRAVITY * load.value * lever_m,
            size=load,
        )
