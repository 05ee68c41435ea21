"""The end of a run that was asked for: the robot halts, holds its pose, and then goes soft."""

from biped_adapt.motors.joint_pd import between, hold
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import MotorCommand

_HALT_S = 1.8  # that a walking robot is given to come to a stop
_HOLD_S = 0.5  # for which it then holds a pose
_BLEND_S = 0.2  # the first part of that, in which the command moves to that pose
_SINK_S = 1.5  # in which the stiffness then fades to none


class WindDown:
    """Times are sensor stamps in seconds."""

    def __init__(self, profile: Profile, now: float, walking: bool) -> None:
        self._profile = profile
        self._walking = walking
        self._hold_starts_at = now + _HALT_S if walking else now
        self._command_before_hold: MotorCommand | None = None

    @property
    def holding(self) -> bool:
        """Whether the halt is over, and this has taken the motors over from the policy."""
        return self._command_before_hold is not None

    def step(self, now: float, otherwise: MotorCommand) -> MotorCommand | None:
        """The command to send in place of what the mode would `otherwise` send. None once the stiffness is gone."""
        holding_s = now - self._hold_starts_at
        if holding_s < 0:
            return otherwise

        if self._command_before_hold is None:
            self._command_before_hold = otherwise
        before = self._command_before_hold
        still = hold(self._profile, self._profile.default_pose) if self._walking else before
        if holding_s < _HOLD_S:
            return between(before, still, min(holding_s / _BLEND_S, 1.0))

        sunk_share = (holding_s - _HOLD_S) / _SINK_S
        if sunk_share < 1:
            soft = hold(self._profile, still.position[0], stiffness=0.0)
            return between(still, soft, sunk_share)
        return None
