"""What one robot's operator wants: the latest cmd_vel, unless it is stale, contested or halted."""

from collections.abc import Callable

import numpy as np

from biped_adapt.control.rival_commands import RivalCommands
from biped_adapt.robot.errors import BadMessage
from biped_adapt.robot.parameters import Parameters, parameter
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import AXES, CONTESTED, HALTED, Array

_STILL = np.zeros((1, len(AXES)))


class CommandParameters(Parameters):
    cmd_vel_timeout: float = parameter(0.5, "Age at which cmd_vel falls to zero", "s", 0.05, 10.0)
    correction_timeout: float = parameter(0.2, "Age at which the correction starts to fade", "s", 0.04, 2.0)


class CommandInput:
    """Time counts in policy steps. `senders` says how many may be sending commands."""

    def __init__(self, profile: Profile, warn: Callable[[str], None], senders: Callable[[], int]) -> None:
        self.params, self._profile, self._warn, self._senders = CommandParameters(), profile, warn, senders
        self._cmd_vel, self._age, self._now, self._rivals = _STILL, np.inf, 0.0, RivalCommands()

    def hear(self, command: Array) -> None:
        if not np.isfinite(command).all():
            raise BadMessage("cmd_vel holds a non-finite value, and is ignored")
        if (command < self._profile.command_min).any() or (command > self._profile.command_max).any():
            self._warn("cmd_vel is beyond the profile's range, and is clamped")
        self._cmd_vel, self._age = command, 0.0
        self._rivals.hear(self._now, command)

    def step(self, walking: bool, halted: bool) -> tuple[Array, str]:
        """The command, and why no correction is taken, or empty."""
        stale, cmd_vel, veto = self._age > self.params.cmd_vel_timeout, self._cmd_vel, ""
        self._age, self._now = self._age + self._profile.period, self._now + self._profile.period
        if walking and (slower := self._rivals.slower(self._now)) is not None and self._senders() > 1:
            cmd_vel, veto = slower, CONTESTED
            self._warn("two publishers send different cmd_vel; following the slower one")
        if walking and stale and self._cmd_vel.any():
            self._cmd_vel = _STILL
            self._warn("cmd_vel went silent; stepping in place")
        return _STILL if stale or halted else cmd_vel, HALTED if halted else veto
