"""Runs a task's actor for one live robot: from what its operator asks for, and its state, to joint targets.

Unlike in a batch, messages arrive when they like, and the reference adapter may be late. Stamps are in nanoseconds.
"""

from collections.abc import Callable, Sequence

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import BadMessage
from biped_adapt.core.recent import RecentOutputs
from biped_adapt.operator.arm_input import arm_goal
from biped_adapt.operator.command_input import CommandInput
from biped_adapt.operator.goal_input import GoalInput, why_not_walking
from biped_adapt.policy.policy import Acted
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import RobotState
from biped_adapt.tasks.interface import Say, Task

_LARGEST_TRACKER_CORRECTION = 1.5  # in SI units: the most that a tracker can be set to add, and room for steering


class Acting:
    """Besides velocities, an operator can send paths to the task's `follower`, or if it has none, poses to `goals`."""

    def __init__(
        self, profile: Profile, task: Task, warn: Say, notify: Say, senders: Callable[[], int], tell: Say | None = None
    ) -> None:
        """`warn` is for trouble, `notify` for what an operator must not miss, and `tell` for news that is no trouble.

        `senders` counts the publishers of cmd_vel.
        """
        self.follower = task.follower(profile, warn, notify) if task.follower else None
        self.goals = None if task.follower else GoalInput(profile, notify, tell or notify)
        self.actor = self.follower or task.actor(profile)
        self.commands = CommandInput(profile, warn, senders)
        self._warn = warn

        self.walking = False
        self.halted = False
        self.corrected = False
        """Whether the last step had a fresh correction."""
        self.base_position_w = np.zeros((1, 3))
        self._corrections = RecentOutputs[Array]()
        # Slowing down, and rocking through a dead band, can each take the command across its whole range.
        span = profile.command_max - profile.command_min if task.corrects_velocity else 0.0
        self._largest_correction = span + _LARGEST_TRACKER_CORRECTION

    def see_mode(self, walking: bool, halted: bool) -> None:
        """A goal never outlasts a walk or a halt."""
        if walking and not self.walking:
            self.actor.start_walk()
            self._corrections = RecentOutputs()
        self.walking = walking
        self.halted = halted
        if self.goals is not None:
            self.goals.see_mode(walking, halted)
        if self.follower is not None:
            self.follower.allow(why_not_walking(walking, halted))

    def hear_arms(self, names: Sequence[str], angles: Sequence[float]) -> None:
        """Raises, and changes nothing, if the arms cannot be sent there."""
        goal = arm_goal(self.actor.profile, names, angles)
        obstacle = why_not_walking(self.walking, self.halted)
        if obstacle:
            raise BadMessage(f"came while {obstacle}")
        clamped = self.actor.policy.steering.arms.within_range(goal)
        if (np.abs(clamped - goal) > 0).any():  # unlike !=, this is false for the NaN of a joint that is not named
            self._warn("arm_command is beyond a joint's range, and is clamped")
        self.actor.ask_arms(goal)

    def hear_correction(self, stamp: int, read: Callable[[], Array]) -> None:
        """The actor bounds what it takes of a correction. The check here only detects an adapter gone wrong."""
        self._corrections.put(stamp, lambda: self._credible(read()))

    def step(self, stamp: int, state: RobotState, located: RobotState | None = None) -> Acted | None:
        """Call it with every state. In a walk, it returns the joint targets and what the policy was told.

        To save time, `state` may be a posture that has not waited for the estimator's filter, and has no pose in odom.
        Goals then use the pose of `located`, the latest full state.
        """
        cmd_vel, veto = self.commands.step(self.walking, self.halted)
        located = located or state
        self.base_position_w = located.base_position_w
        if self.goals is not None:
            cmd_vel = self.goals.step(located, cmd_vel)

        self.actor.see(stamp * 1e-9, state)
        if not self.walking:
            return None
        correction = self._corrections.before(stamp, self.commands.params.correction_timeout)
        self.corrected = correction is not None
        return self.actor.step(state, cmd_vel, correction, np.array([veto]))

    def _credible(self, correction: Array) -> Array:
        if not (np.abs(correction) <= self._largest_correction).all():
            raise BadMessage("reference/correction is beyond what reference_optimizer can ask for")
        return correction
