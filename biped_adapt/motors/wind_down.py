"""The end of a run that was asked for: the robot halts, holds its pose, and then goes soft."""

from biped_adapt.motors.joint_pd import between, hold
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import MotorCommand

_HALT_S = 1.8
_SETTLE_S = 0.2
_HOLD_S = 0.5
_SINK_S = 1.5


class WindDown:
    """Times are sensor stamps in seconds."""

    def __init__(self, profile: Profile, now: float, walking: bool) -> None:
        self._profile = profile
        self._walking = walking
        self._holds_at = now + _HALT_S * walking
        self._last: MotorCommand | None = None

    @property
    def holding(self) -> bool:
        return self._last is not None

    def step(self, now: float, otherwise: MotorCommand) -> MotorCommand | None:
        """In place of what the mode would send. None once the stiffness is gone."""
        if (held := now - self._holds_at) < 0:
            return otherwise
        last = self._last = self._last or otherwise
        still = hold(self._profile, self._profile.default_pose) if self._walking else last
        if held < _HOLD_S:
            return between(last, still, min(held / _SETTLE_S, 1.0))
        soft = hold(self._profile, still.position[0], stiffness=0.0)
        return between(still, soft, sunk) if (sunk := (held - _HOLD_S) / _SINK_S) < 1 else None
