"""The task controller around the policy: it drives the base and the free arms, so that the hands follow their goals."""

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
    """One hand's estimator, controllers and goal."""

    pose_w: Array
    """(B, 7) where it is believed to be."""
    ahead_w: Array | None
    """(B, len(AHEAD_S), 7) its goal from now on, if it has one. Whoever has the path sets it before each step."""
    reach: Reach
    """How its arm was driven in the last step."""

    def __init__(self, profile: Profile, arm: Arm, targets: ArmTargets) -> None:
        self.controller = HandController(profile, arm, targets)
        self.kinematics = self.controller.kinematics
        self.estimator = HandEstimator(self.kinematics)
        self.steering = BaseSteering(profile, self.kinematics)
        self.ahead_w = None

    def is_moved_by(self, arm_goal: Array) -> bool:
        """Whether these (B, A) angles for the free arms have any for this one. NaN stands for none."""
        return not np.isnan(arm_goal[:, self.controller.joints]).all()


class HandActor(Actor):
    """Each arm follows its hand's goal. The base follows the first hand that has a goal, and cmd_vel if none has."""

    hands: dict[str, TrackedHand]
    """By side."""
    first: TrackedHand
    """That of the profile's first arm, and the only one that the reference adapter corrects."""

    def __init__(self, profile: Profile) -> None:
        if not profile.arms:
            raise FileError(profile.path, profile.why_no_arm)
        super().__init__(profile)
        self.params = HandParameters()
        self.tunables.append(self)

        targets = self.policy.steering.arms
        self.hands = {side: TrackedHand(profile, arm, targets) for side, arm in profile.arms.items()}
        self.first = next(iter(self.hands.values()))

    def reset(self, batch: int) -> None:
        super().reset(batch)
        for hand in self.hands.values():
            hand.controller.reset(batch)
            hand.estimator.reset(batch)
            hand.steering.reset(batch)

    def start_walk(self) -> None:
        """The estimators go on, since the sensors have."""
        super().start_walk()
        for hand in self.hands.values():
            hand.controller.reset(1)
            hand.steering.reset(1)

    def ask_arms(self, goal: Array) -> None:
        """It cuts short an arm's return to rest. An arm whose hand has a goal goes on following that."""
        super().ask_arms(goal)
        for hand in self.hands.values():
            if hand.is_moved_by(goal):
                hand.controller.cancel_return_to_rest()

    def see(self, time: float, state: RobotState) -> None:
        for hand in self.hands.values():
            hand.pose_w = hand.estimator.step(time, state)

    def step(self, state: RobotState, cmd_vel: Array, correction: Array | None, veto: Array) -> Acted:
        """`correction` (B, 6) shifts the first hand's goal, unless a robot has a `veto`. The velocity gets none."""
        if correction is not None:
            correction = np.where((veto == "")[:, None], correction, 0.0)
        for hand in self.hands.values():
            own_correction = correction if hand is self.first else None
            hand.reach = hand.controller.step(state, hand.pose_w, hand.ahead_w, own_correction, self.params)

        targets, told = self.policy.step(state, self._base_command(state, cmd_vel), None, veto)
        return targets, replace(told, detail=self.first.reach)

    def _base_command(self, state: RobotState, cmd_vel: Array) -> Array:
        """(B, 3). A hand that does not lead the base has its steering reset, so that it can take over afresh."""
        command = None
        for hand in self.hands.values():
            if command is None and hand.ahead_w is not None:
                command = hand.steering.step(state, hand.ahead_w, self.params)
            else:
                hand.steering.reset(len(cmd_vel))
        return cmd_vel if command is None else command
