"""A robot that walks in a circle, an onboard estimate that drifts, and a tracker with a frame of its own."""

from dataclasses import replace

import numpy as np
import pytest

from biped_adapt.core import rotations
from biped_adapt.estimation.external_odometry import ExternalOdometry
from test.helpers import resting_state

SPEED = 0.5
TURN = 0.1
SLIP = 0.08


def pose(time, speed=SPEED, yaw=0.0, origin=(0, 0, 0)):
    heading = TURN * time
    position = speed / TURN * np.array([np.sin(heading), 1 - np.cos(heading), 0])
    return rotations.turned(position, yaw) + origin, rotations.about_vertical(heading + yaw)


def tracked(time):
    return pose(time, yaw=2.5, origin=(7, -3, 0.6))


def run(strider, seconds, tracker=tracked, delay=0.0, twist=lambda time: np.zeros(3)):
    """Returns the fusion, and the errors of its position and forward speed at each step."""
    fusion = ExternalOdometry()
    rng = np.random.default_rng(0)
    errors = []
    for time in np.arange(0, seconds, 0.02):
        for stamp in (time - delay - 0.013, time - delay - 0.003):
            seen = tracker(stamp)
            if seen is None:
                continue
            position, orientation = seen
            if position.any():  # a source without a pose sends exact zeros
                position = position + rng.normal(0, 0.001, 3)
            fusion.measure(stamp, position, orientation, twist(stamp))

        position, orientation = pose(time, SPEED + SLIP)
        onboard = {"base_position_w": position, "orientation": orientation, "linear_velocity_b": [SPEED + SLIP, 0, 0]}
        state = fusion.step(time, replace(resting_state(strider), **{k: np.array([v]) for k, v in onboard.items()}))
        errors.append(
            [np.linalg.norm(state.base_position_w[0] - tracked(time)[0]), state.linear_velocity_b[0, 0] - SPEED]
        )
    return fusion, *np.abs(errors).T


@pytest.mark.parametrize("delay", [-0.03, 0.01, 0.3])
def test_a_tracker_removes_the_drift_even_when_it_is_late(strider, delay):
    fusion, position, speed = run(strider, 6, delay=delay)
    assert fusion.status == "fused" and position[-50:].max() < 0.008 and speed[-50:].max() < 0.008


def test_a_dropout_is_bridged_and_the_velocity_never_jumps(strider):
    fusion, _, speed = run(strider, 15, lambda time: None if time > 4 else tracked(time))
    assert fusion.status == "dropped out" and speed[-1] == pytest.approx(SLIP, abs=0.002)
    _, position, speed = run(strider, 10, lambda time: None if 4 < time < 6 else tracked(time))
    assert position[100:].max() < 0.08 and position[-1] < 0.005 and np.abs(np.diff(speed)).max() < 0.005


def test_a_relocalization_moves_the_pose_and_not_the_velocity(strider):
    _, position, speed = run(strider, 6, lambda time: pose(time) if time < 4 else tracked(time), delay=0.1)
    assert position[190] > 1 and position[215:].max() < 0.01 and speed[150:].max() < 0.01


def test_a_source_without_a_pose_corrects_the_velocity(strider):
    _, _, speed = run(strider, 4, lambda _: pose(0), twist=lambda time: np.array([SPEED, 1e-4 * np.sin(time), 0]))
    assert speed[-1] < 0.005


@pytest.mark.parametrize(
    ("trouble", "cause"),
    [
        ({"delay": 3.0}, "stamps are -3.0"),
        ({"delay": -1e9}, "stamps are +"),
        ({"tracker": lambda _: pose(0)}, "repeats one pose"),
        ({"tracker": lambda time: (tracked(time)[0], np.array([0.5, -0.5, 0.5, -0.5]))}, "tilt"),
    ],
)
def test_an_unusable_source_changes_nothing_and_says_why(strider, trouble, cause):
    fusion, _, speed = run(strider, 1, **trouble)
    assert cause in fusion.status
    np.testing.assert_allclose(speed, SLIP)
