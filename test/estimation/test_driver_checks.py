"""Drivers that break the contract in the ways that real ones do, on a robot that is tilted and turned by hand."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from biped_adapt.estimation.driver_checks import (
    Stream,
    check_clocks,
    check_health,
    check_imu,
    check_joint_units,
    check_mounting,
    check_timing,
)

TIME = np.arange(2000) * 0.002


def handled(heading=90, size=1.0):
    angles = size * np.stack([0.3 * np.sin(TIME), 0.3 * np.sin(3 * TIME), 0.2 * np.sin(4 * TIME)], axis=1)
    return Rotation.from_euler("ZYX", angles + np.array([np.radians(heading), 0, 0]))


def imu(turns, quaternion=lambda q: q, gyro=lambda spin, turns: spin, force=1.0):
    noise = np.random.default_rng(0).normal(size=(2, len(TIME), 3))
    spin = np.vstack([np.zeros(3), (turns[:-1].inv() * turns[1:]).as_rotvec() / 0.002]) + 0.02 * noise[0]
    weight = force * (turns.inv().apply([0, 0, 9.81]) + 0.2 * noise[1])
    return Stream(
        "imu", TIME, TIME + 5, np.hstack([quaternion(np.roll(turns.as_quat(), 1, 1)), gyro(spin, turns), weight])
    )


def joints(profile, scales=(1, 1, 1)):
    wave = np.array([0.1 * np.sin(4 * TIME), 0.4 * np.cos(4 * TIME), np.sin(TIME)]).T[..., None]
    values = wave + np.outer([1, 0, 0], profile.default_pose)
    return Stream("joint_states", TIME, TIME + 5, values * np.array(scales)[:, None])


def said(findings, verdict="FAIL"):
    return " | ".join(f"{f.check}: {f.detail} -> {f.remedy}" for f in findings if f.verdict == verdict)


def watched(stream, profile):
    """What the running stack says."""
    return said([check_health(joints(profile), stream, profile)])


@pytest.mark.parametrize("heading", [0, 90, 180])
def test_a_sound_driver_passes(strider, heading):
    legs = joints(strider)
    body = imu(handled(heading))
    findings = [*check_timing(legs), *check_joint_units(legs, strider), *check_imu(body)]
    assert not said([*findings, check_clocks(legs, body), check_mounting(legs, body, strider)])
    assert heading != 90 or not said(findings, "note")
    assert not watched(body, strider)


def test_what_a_resting_robot_cannot_show_is_not_passed():
    findings = list(check_imu(imu(handled(0, size=0))))
    assert not said(findings) and said(findings, "note").count("tilt the robot") == 2


@pytest.mark.parametrize("heading", [90, 180])
@pytest.mark.parametrize(
    ("mistake", "remedy", "live"),
    [
        ({"quaternion": lambda q: np.roll(q, -1, 1)}, "(x, y, z, w) in the fields w", "order"),
        ({"quaternion": lambda q: np.roll(q, 1, 1)}, "(w, x, y, z) in the fields x", "disagrees"),
        ({"gyro": lambda spin, turns: turns.apply(spin)}, "world frame", "IMU's frame"),
        ({"gyro": lambda spin, _: np.degrees(spin)}, "degrees per second", "rad/s"),
        ({"force": 1 / 9.81}, "not g", "1 g"),
    ],
)
def test_a_mistake_in_the_imu_is_named(strider, heading, mistake, remedy, live):
    stream = imu(handled(heading), **mistake)
    assert remedy in said(check_imu(stream))
    assert live in watched(stream, strider)


@pytest.mark.parametrize(
    ("scales", "remedy"), [((57.3, 57.3, 1), "not degrees"), ((1, 9.55, 1), "gearbox"), ((1, 1, 1e3), "N m")]
)
def test_a_wrong_joint_unit_is_named(strider, scales, remedy):
    assert remedy in said(check_joint_units(joints(strider, scales), strider))


@pytest.mark.parametrize(
    ("stamps", "cause"),
    [(0 * TIME, "do not advance"), (5 * TIME, "100 Hz"), (np.where(TIME > 1, TIME + 0.08, TIME), "gap of 82 ms")],
)
def test_bad_timing_is_named(strider, stamps, cause):
    assert cause in said(check_timing(replace(joints(strider), stamps=stamps)))


def test_two_clocks_and_an_undeclared_mounting_are_named(strider):
    legs = joints(strider)
    body = imu(handled() * Rotation.from_euler("x", np.pi))
    assert "use_sim_time" in said([check_clocks(legs, replace(body, stamps=TIME + 1e9))])
    assert "imu_rpy_deg" in said([check_mounting(legs, body, strider)])
