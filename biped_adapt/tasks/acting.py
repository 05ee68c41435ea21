"""The second stage for one robot with an operator, and an adapter that may be late. Stamps are in nanoseconds."""

from collections import deque
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from biped_adapt.control.command_input import CommandInput
from biped_adapt.control.policy import Acted
from biped_adapt.control.recent import RecentOutputs
from biped_adapt.robot.errors import BadMessage
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import Array, RobotState
from biped_adapt.tasks.interface import Say, Task


def _correction(adapted: Sequence[float], wanted: Array) -> Array:
    correction = np.array(adapted) - wanted
    if not np.abs(correction).max() < 1.001:
        raise BadMessage("cmd_vel_adapted is beyond what reference_optimizer can ask for")
    return correction


class Acting:
    def __init__(self, profile: Profile, task: Task, warn: Say, notify: Say, senders: Callable[[], int]) -> None:
        self.follower = task.follower(profile, warn, notify) if task.follower else None
        self.actor, self.commands = self.follower or task.actor(profile), CommandInput(profile, warn, senders)
        self.walking = self.halted = self.corrected = False
        self.corrections, self.veto = RecentOutputs[Array](), ""
        self._wanted: deque[tuple[int, Array]] = deque(maxlen=32)

    def see_mode(self, walking: bool, halted: bool) -> None:
        """A goal never outlasts a walk or a halt."""
        if walking and not self.walking:
            self.actor.start_walk()
            self.corrections = RecentOutputs()
        self.walking, self.halted = walking, halted
        if self.follower is not None:
            self.follower.allow("the robot is not walking" if not walking else "the robot is halted" * halted)

    def hear_adapted(self, stamp: int, adapted: Sequence[float]) -> None:
        """Keep the correction and not the sum, so that a new command never waits for the optimizer."""
        for at, wanted in reversed(self._wanted):
            if at == stamp:
                self.corrections.put(stamp, partial(_correction, adapted, wanted))
                break

    def step(self, stamp: int, state: RobotState) -> Acted | None:
        """Call it with every state. In a walk, it returns the joint targets and what the policy was told."""
        cmd_vel, veto = self.commands.step(self.walking, self.halted)
        self.actor.see(stamp * 1e-9, state)
        if not self.walking:
            return None
        correction = self.corrections.before(stamp, self.commands.params.correction_timeout)
        targets, told = self.actor.step(state, cmd_vel, correction, np.array([veto]))
        self.corrected, self.veto = correction is not None, str(told.veto[0])
        self._wanted.append((stamp, told.wanted))
        return targets, told
