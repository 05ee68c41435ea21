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

_ZERO_COMMAND = np.zeros((1, len(AXES)))


class CommandParameters(Parameters):
    cmd_vel_timeout: float = parameter(0.5, "Age at which cmd_vel falls to zero", "s", 0.05, 10.0)
    correction_timeout: float = parameter(0.2, "Age at which the correction starts to fade", "s", 0.04, 2.0)


class CommandInput:
    """It reads no clock: each `step` is one policy period. `senders` counts the publishers of cmd_vel."""

    def __init__(self, profile: Profile, warn: Callable[[str], None], senders: Callable[[], int]) -> None:
        self.params = CommandParameters()
        self._profile = profile
        self._warn = warn
        self._senders = senders
        self._cmd_vel = _ZERO_COMMAND
        self._cmd_vel_age_s = np.inf
        self._now = 0.0
        self._rivals = RivalCommands()
        self._stick_command = _ZERO_COMMAND
        self._stick_age_s = np.inf

    def hear_sticks(self, shares: Array) -> None:
        """`shares` (3,) are from -1 to 1. A full stick is the end of the profile's range."""
        ends = np.where(shares > 0, self._profile.command_max, self._profile.command_min)
        self._stick_command = (np.abs(shares) * ends)[None]
        self._stick_age_s = 0.0

    def hear(self, command: Array) -> None:
        """Take a (1, 3) cmd_vel."""
        if not np.isfinite(command).all():
            raise BadMessage("cmd_vel holds a non-finite value, and is ignored")
        if (command < self._profile.command_min).any() or (command > self._profile.command_max).any():
            self._warn("cmd_vel is beyond the profile's range, and is clamped")
        if self._cmd_vel_age_s > self.params.cmd_vel_timeout and self._stick_age_s > SILENT_S:
            self._stick_command = _ZERO_COMMAND  # someone takes over from a lost gamepad
        self._cmd_vel = command
        self._cmd_vel_age_s = 0.0
        self._rivals.hear(self._now, command)

    def step(self, walking: bool, halted: bool) -> tuple[Array, str]:
        """The (1, 3) command, and the veto on correcting it, or empty."""
        is_stale = self._cmd_vel_age_s > self.params.cmd_vel_timeout
        period = self._profile.period
        self._now += period
        self._cmd_vel_age_s += period
        self._stick_age_s += period

        command = self._from_sticks(walking)
        veto = ""
        if command is None:
            command, veto = self._from_cmd_vel(walking, is_stale)
        if halted:
            return _ZERO_COMMAND, HALTED
        return command, veto

    def _from_sticks(self, walking: bool) -> Array | None:
        """None unless the sticks override cmd_vel."""
        if not self._stick_command.any():
            return None
        if self._stick_age_s <= SILENT_S:
            return self._stick_command
        if walking:  # whatever the operator was overriding must not come back by itself
            self._warn("the gamepad went silent with a stick deflected; stepping in place")
            return _ZERO_COMMAND
        self._stick_command = _ZERO_COMMAND
        return None

    def _from_cmd_vel(self, walking: bool, is_stale: bool) -> tuple[Array, str]:
        command = self._cmd_vel
        veto = ""
        slower_rival = self._rivals.slower(self._now) if walking else None
        if slower_rival is not None and self._senders() > 1:
            command = slower_rival
            veto = CONTESTED
            self._warn("two publishers send different cmd_vel; following the slower one")

        if is_stale:
            command = _ZERO_COMMAND
            if walking and self._cmd_vel.any():
                self._cmd_vel = _ZERO_COMMAND  # so that it is said only once
                self._warn("cmd_vel went silent; stepping in place")
        return command, veto
