"""The words for a robot whose mismatch is known, and the findings of walks in which it is not."""

import pytest

from biped_adapt.calibration.findings.words import amount, joint_words
from biped_adapt.evaluation.calibration_study import study_calibration
from test.calibration.conftest import ROW
from test.calibration.knowing import knowing

KNEE = "joint_strength.3"


def keys(findings):
    return [(finding.kind, finding.subject) for finding in findings]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("left_knee_joint", "the left knee"),
        ("Left_Ankle_Roll", "the left ankle roll"),
        ("leftHipYaw", "the left hip yaw"),
        ("LL_KFE", "joint LL_KFE"),
        ("joint_12", "joint joint_12"),
    ],
)
def test_a_joint_is_named_in_words_where_its_name_has_any(name, words):
    assert joint_words(name) == words


def test_an_amount_has_its_ninety_percent_interval():
    assert amount(75.0, 3.04, "%") == "75% (70 to 80)"
    assert amount(0.4, 1.0, " kg", 1, lowest=0.0) == "0.4 kg (0.0 to 2.0)"


def test_a_weak_motor_is_said_with_its_interval_its_remedy_and_advice(strider):
    (finding,) = knowing(strider, {KNEE: -0.25}).findings()
    assert finding.text == (
        "The left knee gives 75% (71 to 79) of its torque. "
        "Its gains are raised to make up for it. Have the motor checked."
    )


@pytest.mark.parametrize(
    ("strength", "params", "action"),
    [
        (0.75, {"enabled": False}, "nothing is done"),
        (0.75, {"max_misfit": 1.0}, "held as it was"),
        (0.4, {}, "only as far as is safe"),
        (0.1, {}, "not raised"),
        (1.3, {}, "lowered"),
    ],
)
def test_a_finding_says_what_is_really_done(strider, strength, params, action):
    calibrator = knowing(strider, {KNEE: strength - 1}, **params)
    calibrator.estimator.misfit[:] = 2.0
    assert action in calibrator.findings()[0].text


@pytest.mark.parametrize(
    ("values", "expected", "words"),
    [
        ({}, [], ""),
        ({"strength.0": -0.2}, [("strength", "all motors")], "heavier"),
        ({"leg_strength.1": -0.2}, [("strength", "right leg")], "80%"),
        ({"leg_strength.0": -0.2, KNEE: -0.4}, [("strength", "left_knee"), ("strength", "left leg")], "40%"),
        ({"friction.0": 0.01}, [("friction", "all joints")], "N m"),
        ({"joint_damping.9": 0.03}, [("damping", "right_knee")], "3.0 N m s/rad"),
        ({"tilt.1": 0.05}, [("tilt", "pitch")], "hip pitch"),
        ({"zero.2": 0.08}, [("zero", "left_hip_pitch")], "4.6 degrees"),
        ({f"zero.{joint}": 0.04 for joint in (0, 3, 4, 11)}, [("zero", "many joints")], "left knee"),
        ({"gyro_bias.2": 0.04}, [("gyro_bias", "robot")], "about z"),
        ({"load.0": 0.15, "load_moment.0": -0.015}, [("load", "robot")], "3.0 kg"),
        ({"load_moment.1": 0.02}, [("load", "robot")], "to the left"),
        ({"delay.0": 0.015}, [("delay", "robot")], "15 ms"),
    ],
)
def test_what_belongs_together_is_one_finding(strider, values, expected, words):
    findings = knowing(strider, values).findings()
    assert keys(findings) == expected
    assert not findings or words in findings[0].text


def test_a_finding_keeps_its_place_and_its_words_while_the_estimate_wavers(strider):
    calibrator = knowing(strider, {KNEE: -0.135})
    first, mean = calibrator.findings(), calibrator.estimator.belief.mean
    place = calibrator.estimator.causes.labels.tolist().index(KNEE)
    mean[0, place] = -0.125
    assert len(first) == 1 and [finding.text for finding in calibrator.findings()] == [first[0].text]
    assert not knowing(strider, {KNEE: -0.125}).findings()
    mean[0, place] = -0.05
    assert not calibrator.findings()


def test_a_walk_names_what_is_wrong_by_its_harm_and_nothing_else(shared_walk):
    calibrator, _ = shared_walk
    assert not calibrator.findings(ROW["healthy"])
    assert {finding.kind for finding in calibrator.findings(ROW["loaded"])} == {"tilt", "load", "delay"}
    assert keys(calibrator.findings(ROW["two weak"])) == [("strength", "left_knee"), ("strength", "right_hip_yaw")]


@pytest.mark.slow
def test_the_study_finds_honest_intervals_and_the_planted_faults(strider):
    figures = study_calibration(strider, walks=6, duration_s=6.0)
    assert figures["90% intervals that hold, strength"] > 0.8
    assert figures["planted faults among the first three findings"] > 0.8
    assert figures["healthy robots with any finding"] == 0
