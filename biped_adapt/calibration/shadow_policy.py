"""The profile's policy, run beside a loop that runs its own copy, to learn which targets that loop sends."""

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.core.bounded import clamp
from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.policy.policy import Policy, Steering
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import PolicyCommand, RobotState

_FARTHEST_RAD = 10.0  # a policy that feeds on its last action can run away while its targets are not followed


class _Repeating(Steering):
    """Passes on what the loop's policy was given."""

    told: PolicyCommand

    def step(self, *_: object, **__: object) -> PolicyCommand:
        return self.told


class ShadowPolicy(Policy):
    """Nothing that it computes reaches a motor."""

    def __init__(self, profile: Profile) -> None:
        super().__init__(profile)
        self._repeating = _Repeating(profile)
        self.steering = self._repeating

    def targets(self, state: RobotState, told: PolicyCommand) -> Array:
        """(B, J), without the arms' offsets. A policy that fails gives the default pose, which the motion refutes."""
        self._repeating.told = told
        if told.arms is not None:
            self.steering.arms.reference = told.arms

        try:
            with np.errstate(all="ignore"):
                targets = self.step(state, told.command, None)[0]
        except BipedAdaptError:
            return np.tile(self._profile.default_pose, (len(state.position), 1))
        return clamp(np.nan_to_num(targets), -_FARTHEST_RAD, _FARTHEST_RAD)
