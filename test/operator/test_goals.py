"""Goals, on a model of a policy: a command that is slewed, late, sluggish and swaying."""

import math
from collections import deque
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from biped_adapt.core.bounded import slew
from biped_adapt.core.errors import BadMessage
from biped_adapt.core.planar_pose import composed, wrapped
from biped_adapt.operator.goal_input import GoalInput
from biped_adapt.operator.goal_seeking import GAVE_UP, REACHED, WALKING, GoalSeeker
from test.helpers import resting_state

PERIOD_S = 0.02
STRIDE_STEPS = 40
LEVEL = np.array([1.0, 0, 0, 0])
LEFT = np.array([0.5**0.5, 0, 0, 0.5**0.5])
STILL = np.zeros((1, 3))
GOALS = np.array(
    [
        [3 * math.cos(way), 3 * math.sin(way), turn]
        for way in np.radians(range(0, 360, 45))
        for turn in (0, 1.5, math.pi, -2.5)
    ]
)


def ranged(low, high):
    limits = {"command_min": np.array(low, float), "command_max": np.array(high, float)}
    return SimpleNamespace(period=PERIOD_S, stride_steps=STRIDE_STEPS, **limits)


def seek(profile, goals, seconds, lag_s=0.5, gain=1.0):
    """Returns the seeker, where the robots end, and the (T, B, 3) commands."""
    seeker, (pose, wanted, velocity) = GoalSeeker(profile), np.zeros((3, len(goals), 3))
    seeker.reset(len(goals))
    for row, goal in enumerate(goals):
        seeker.start(row, goal, pose[row])
    late = deque([wanted] * round(lag_s / 2 / PERIOD_S))
    commands = []
    for step in range(round(seconds / PERIOD_S)):
        sway = np.array([0, 0.03, 0.05]) * math.sin(math.tau * step / STRIDE_STEPS)
        seen = composed(pose, np.tile(sway, (len(goals), 1)))
        seen[:, 2] = wrapped(seen[:, 2])
        commands.append(seeker.step(seen))
        late.append(wanted := slew(wanted, commands[-1], PERIOD_S))
        velocity = velocity + (gain * late.popleft() - velocity) * PERIOD_S / (lag_s / 2)
        pose = composed(pose, velocity * PERIOD_S)
    return seeker, pose, np.array(commands)


@pytest.mark.parametrize(
    ("low", "high", "lag_s", "seconds"),
    [
        ([-1, -1, -1], [1, 1, 1], 0.3, 20),
        ([-1, -1, -1], [1, 1, 1], 0.6, 20),
        ([-0.5, -0.3, -0.2], [1, 0.3, 0.2], 0.6, 32),
        ([-0.5, 0, -1], [1, 0, 1], 0.6, 32),
        ([0, 0, -1], [1, 0, 1], 0.6, 32),
    ],
)
def test_a_goal_is_reached_within_the_range_and_then_the_command_stays_zero(low, high, lag_s, seconds):
    seeker, pose, commands = seek(ranged(low, high), GOALS, seconds, lag_s)
    assert (seeker.status == REACHED).all()
    assert np.linalg.norm((pose - GOALS)[:, :2], axis=1).max() < 0.1
    assert np.abs(wrapped(pose - GOALS)[:, 2]).max() < math.radians(3)
    assert ((commands >= low) & (commands <= high)).all()
    assert np.linalg.norm(commands[..., :2], axis=-1).max() < 0.5001
    assert (np.diff(commands.any(axis=-1).astype(int), axis=0) <= 0).all()


def test_a_long_way_is_walked_facing_forward():
    _, _, commands = seek(ranged([-1] * 3, [1] * 3), np.array([[-9.0, 0, 0]]), 10)
    assert commands[-1, 0, 0] > 0.45


def test_a_robot_that_does_not_move_gives_up():
    seeker, _, commands = seek(ranged([-1] * 3, [1] * 3), GOALS[:1], 11, gain=0.0)
    assert seeker.status[0] == GAVE_UP
    assert "no progress for 10 s, 3.00 m" in seeker.reason[0]
    assert not commands[-1].any()


def test_a_goal_that_the_range_cannot_reach_is_refused():
    straight_only = GoalSeeker(ranged([-1, -1, 0], [1, 1, 0]))
    assert "needs a turn" in straight_only.refusal(np.array([1, 0, 1.0]), np.zeros(3))
    assert "needs a forward speed" in GoalSeeker(ranged([0] * 3, [0] * 3)).refusal(GOALS[0], np.zeros(3))
    assert straight_only.refusal(GOALS[8], np.zeros(3)) == ""
    assert seek(ranged([-1, -1, 0], [1, 1, 0]), GOALS[8:9], 15)[0].status[0] == REACHED


@pytest.fixture
def operated(strider):
    """A walking robot at (1, 2) that faces along y, and what it says."""
    said = []
    goals = GoalInput(strider, said.append, said.append)
    state = replace(resting_state(strider), base_position_w=np.array([[1.0, 2, 0.7]]), orientation=LEFT[None])
    goals.see_mode(walking=True, halted=False)
    goals.step(state, STILL)
    return goals, state, said


def test_a_goal_in_the_bases_frame_is_placed_in_odom(operated, strider):
    goals, state, _ = operated
    goals.hear(strider.file.base_link, np.array([2.0, 0, 0]), LEFT)
    assert goals.goal == pytest.approx([1, 4, math.pi])
    assert goals.step(state, STILL)[0, 0] > 0.4


@pytest.mark.parametrize("winner", ["steers", "halted", "not walking"])
def test_the_operator_wins_and_the_goal_does_not_come_back(operated, winner):
    goals, state, said = operated
    goals.hear("odom", np.array([3.0, 2, 0]), LEVEL)
    command = np.array([[0, 0, 0.1 if winner == "steers" else 0]])
    goals.see_mode(walking=winner != "not walking", halted=winner == "halted")
    assert (goals.step(state, command) == command).all()
    with pytest.raises(BadMessage, match=winner):
        goals.hear("odom", np.array([3.0, 2, 0]), LEVEL)
    goals.see_mode(walking=True, halted=False)
    assert not goals.step(state, STILL).any()
    assert [winner in each for each in said] == [True]


@pytest.mark.parametrize(
    ("frame", "x", "orientation", "cause"),
    [
        ("map", 1, LEVEL, "frame 'map'.*use base_link or odom"),
        ("", 1, LEVEL, "frame ''"),
        ("odom", 21, LEVEL, "is 20 m away"),
        ("base_link", 1e308, LEVEL, "away|non-finite"),
        ("odom", math.nan, LEVEL, "non-finite"),
        ("odom", 1, np.zeros(4), "unit quaternion"),
    ],
)
def test_a_bad_goal_is_refused_and_the_present_one_stays(operated, frame, x, orientation, cause):
    goals, _, _ = operated
    goals.hear("odom", np.array([3.0, 2, 0]), LEVEL)
    with pytest.raises(BadMessage, match=cause):
        goals.hear(frame, np.array([x, 2.0, 0]), orientation)
    assert (goals.status, list(goals.goal)) == (WALKING, [3, 2, 0])


@pytest.mark.parametrize("x", [0.0, math.nan])
def test_a_goal_ends_when_the_estimate_starts_afresh_or_is_lost(operated, x):
    goals, state, said = operated
    goals.hear("odom", np.array([3.0, 2, 0]), LEVEL)
    assert not goals.step(replace(state, base_position_w=np.array([[x, 0, 0.7]])), STILL).any()
    assert said == ["the goal is given up: the estimated pose jumped"]
