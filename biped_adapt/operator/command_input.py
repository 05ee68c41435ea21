"""What one robot's operator wants: the sticks, or else the latest cmd_vel unless it is stale or contested."""

from collections.abc import Callable

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import BadMessage
from biped_adapt.core.parameters import Parameters, parameter
from biped_adapt.operator.gamepad import SILENT_S
from biped_adapt.operator.rival_commands import RivalCommands
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import AXES, CONTESTED, HALTED

_STILL = np.zeros((1, len(AXES)))


class CommandParameters(Parameters):
    cmd_vel_timeout: float = parameter(0.5, "Age at which cmd_vel falls to zero", "s", 0.05, 10.0)
    correction_timeout: float = parameter(0.2, "Age at which the correction starts to fade", "s", 0.04, 2.0)


class CommandInput:
    """Time counts in policy steps. `senders` says how many may be sending commands."""

    def __init__(self, profile: Profile, warn: Callable[[str], None], senders: Callable[[], int]) -> None:
        self.params = CommandParameters()
        self._profile = profile
        self._warn = warn
        self._senders = senders
        self._cmd_vel = _STILL
        self._age = np.inf
        self._now = 0.0
        self._rivals = RivalCommands()
        self._stick = _STILL
        self._stick_age = np.inf

    def hear_sticks(self, shares: Array) -> None:
        """A full stick is the end of the profile's range."""
        ends = np.where(shares > 0, self._profile.command_max, self._profile.command_min)
        self._stick = (np.abs(shares) * ends)[None]
        self._stick_age = 0.0

    def hear(self, command: Array) -> None:
        if not np.isfinite(command).all():
            raise BadMessage("cmd_vel holds a non-finite value, and is ignored")
        if (command < self._profile.command_min).any() or (command > self._profile.command_max).any():
            self._warn("cmd_vel is beyond the profile's range, and is clamped")
        if self._age > self.params.cmd_vel_timeout and self._stick_age > SILENT_S:
            self._stick = _STILL  # someone takes over from a lost gamepad
        self._cmd_vel = command
        self._age = 0.0
        self._rivals.hear(self._now, command)

    def step(self, walking: bool, halted: bool) -> tuple[Array, str]:
        """The command, and why no correction is taken, or empty."""
        stale = self._age > self.params.cmd_vel_timeout
        cmd_vel = self._cmd_vel
        veto = ""
        self._age = self._age + self._profile.period
        self._now = self._now + self._profile.period
        self._stick_age += self._profile.period
        if self._stick.any():
            if self._stick_age <= SILENT_S:
                return _STILL if halted else self._stick, HALTED * halted
            if walking:  # whatever the operator was overriding must not come back by itself
                self._warn("the gamepad went silent with a stick deflected; stepping in place")
                return _STILL, HALTED * halted
            self._stick = _STILL
        if walking and (slower := self._rivals.slower(self._now)) is not None and self._senders() > 1:
            cmd_vel = slower
            veto = CONTESTED
            self._warn("two publishers send different cmd_vel; following the slower one")
        if walking and stale and self._cmd_vel.any():
            self._cmd_vel = _STILL
            self._warn("cmd_vel went silent; stepping in place")
        return _STILL if stale or halted else cmd_vel, HALTED if halted else veto
