"""The task controller around the policy: it drives the base, and the free arms."""

from dataclasses import replace

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import FileError
from biped_adapt.policy.arm_targets import ArmTargets
from biped_adapt.policy.policy import Acted
from biped_adapt.robot.profile import Arm, Profile
from biped_adapt.robot.signals import RobotState
from biped_adapt.tasks.hand.base_steering import BaseSteering
from biped_adapt.tasks.hand.controller import HandController
from biped_adapt.tasks.hand.estimator import HandEstimator
from biped_adapt.tasks.hand.parameters import HandParameters
from biped_adapt.tasks.hand.signals import Reach
from biped_adapt.tasks.interface import Actor


class TrackedHand:
    """All that one hand has."""

    pose_w: Array
    """(B, 7) where it is believed to be."""
    reach: Reach

    def __init__(self, profile: Profile, arm: Arm, targets: ArmTargets) -> None:
        self.controller = HandController(profile, arm, targets)
        self.kinematics = self.controller.kinematics
        self.estimator = HandEstimator(self.kinematics)
        self.steering = BaseSteering(profile, self.kinematics)
        self.ahead_w: Array | None = None
        """(B, len(AHEAD_S), 7) its goal from now on, if it has one."""


class HandActor(Actor):
    """The base follows the first hand that has a goal, and cmd_vel if none has. The adapter corrects the `first`."""

    def __init__(self, profile: Profile) -> None:
        if not profile.arms:
            raise FileError(profile.path, profile.why_no_arm)
        super().__init__(profile)
        self.params = HandParameters()
        self.tunables.append(self)
        self.hands = {side: TrackedHand(profile, arm, self.policy.steering.arms) for side, arm in profile.arms.items()}
        self.first = next(iter(self.hands.values()))

    def reset(self, batch: int) -> None:
        super().reset(batch)
        for hand in self.hands.values():
            for part in (hand.controller, hand.estimator, hand.steering):
                part.reset(batch)

    def start_walk(self) -> None:
        super().start_walk()
        for hand in self.hands.values():
            hand.controller.reset(1)
            hand.steering.reset(1)

    def ask_arms(self, goal: Array) -> None:
        """It cuts short an arm's return to rest. An arm whose hand has a goal goes on following that."""
        super().ask_arms(goal)
        for hand in self.hands.values():
            if not np.isnan(goal[:, hand.controller.joints]).all():
                hand.controller.returning = False

    def see(self, time: float, state: RobotState) -> None:
        for hand in self.hands.values():
            hand.pose_w = hand.estimator.step(time, state)

    def step(self, state: RobotState, cmd_vel: Array, correction: Array | None, veto: Array) -> Acted:
        if correction is not None:
            correction = np.where((veto == "")[:, None], correction, 0.0)
        command = None
        for hand in self.hands.values():
            own = correction if hand is self.first else None
            hand.reach = hand.controller.step(state, hand.pose_w, hand.ahead_w, own, self.params)
            if command is None and hand.ahead_w is not None:
                command = hand.steering.step(state, hand.ahead_w, self.params)
            else:
                hand.steering.reset(len(cmd_vel))
        targets, told = self.policy.step(state, cmd_vel if command is None else command, None, veto)
        return targets, replace(told, detail=self.first.reach)
