"""The last stage, for one robot: it answers each joint sample with what its mode allows. Stamps are in nanoseconds."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from biped_adapt.control.joint_pd import JointPD, damping
from biped_adapt.control.modes import Cause, Mode, Modes, Refused
from biped_adapt.control.recent import RecentOutputs
from biped_adapt.control.safety import undamped
from biped_adapt.control.torque_limiter import TorqueLimiter
from biped_adapt.robot.errors import BadMessage
from biped_adapt.robot.parameters import Parameters, parameter
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import Array, GainAdjustment, MotorCommand

_LOG_FACTORS, _OFFSET_RAD = np.log([0.6, 1.7]), 0.2


class MotorParameters(Parameters):
    adjustment_timeout: float = parameter(0.2, "Age at which the gain adjustment starts to fade", "s", 0.04, 2.0)
    silence_timeout: float = parameter(0.5, "Wall time without joint_states that is a fault; 0 never", "s", 0.0, 10.0)


def credible(change: GainAdjustment) -> GainAdjustment:
    factors = change.log_kp[0].tolist() + change.log_kd[0].tolist()
    if min(factors) < _LOG_FACTORS[0] or max(factors) > _LOG_FACTORS[1] or np.abs(change.offset).max() > _OFFSET_RAD:
        raise BadMessage("gain_adjustment is beyond what behavior_encoder can ask for")
    return change


class MotorControl:
    """Its commands have the `effort` to send: without `impedance`, that is the whole torque."""

    def __init__(
        self, profile: Profile, impedance: bool, warn: Callable[[str], None], real_motors: bool = True
    ) -> None:
        self.unfit = undamped(profile) if real_motors else ""
        """Why this profile must never walk on these motors, or empty."""
        self.params, self._profile, self._warn = MotorParameters(), profile, warn
        self.modes, self.joint_pd, self._limiter = Modes(profile), JointPD(profile), TorqueLimiter(profile, impedance)
        self._requests = RecentOutputs[GainAdjustment]()
        self.adjusted = self._estop_heard = False

    def answer(self, stamp: int, sample: Array, problem: str = "") -> MotorCommand:
        """For (2, J) angles and speeds, with NaN for what is missing, and what was wrong with their message."""
        modes = self.modes
        if stamp * 1e-9 > modes.now or modes.damping:  # a late or repeated sample is answered from the newest
            beyond = self._limiter.see(sample)
            problem = problem or beyond
        motors = self._limited(modes.step(stamp * 1e-9, None if problem else sample[0], problem))
        if problem:
            self._warn(problem)
        elif modes.stall and not modes.damping:
            self._warn(f"{modes.stall} stalled, and the last targets were held")
        return motors

    def see_request(self, stamp: int, read: Callable[[], GainAdjustment]) -> None:
        self._requests.put(stamp, lambda: credible(read()))

    def see_targets(self, stamp: int, targets: Array) -> GainAdjustment:
        """In a walk. Returns the adjustment that the motors get with them."""
        request = self._requests.before(stamp, self.params.adjustment_timeout)
        self.adjusted = request is not None
        self.modes.see_targets(stamp * 1e-9, self.joint_pd.step(targets, request))
        return self.joint_pd.adjustment

    def see_estop(self, pressed: bool, relayed: bool = False) -> None:
        """What another node has heard counts only until the switch itself speaks."""
        if not (relayed and self._estop_heard):
            self.modes.see_estop(pressed)
        self._estop_heard |= not relayed

    def see_damp(self, held: bool) -> None:
        """The gamepad's. Letting go of it does what `stop` does to a fault, since a pad has no other way to."""
        if held:
            self.modes.fault(Cause.ESTOP, "damped from the gamepad")
        elif self.modes.latched:
            self.modes.stop()

    def see_silence(self, seconds: float) -> MotorCommand | None:
        """Wall time since the last sample. Returns a last word for a driver that would hold its last command."""
        if not 0 < self.params.silence_timeout < seconds:
            return None
        last_word = self._let_go()
        self.modes.lose_sensors()
        return last_word

    def shut_down(self) -> MotorCommand | None:
        """Likewise."""
        last_word = self._let_go()
        self.modes.fault(Cause.SHUTDOWN, "joint_controller was shut down")
        return last_word

    def walk(self) -> None:
        if self.unfit:
            raise Refused(f"cannot walk: {self.unfit}")
        if self.modes.mode is Mode.STAND:
            self.joint_pd.reset(1)
            self._requests = RecentOutputs()
        self.modes.walk()

    def _let_go(self) -> MotorCommand | None:
        if self.modes.damping:
            return None
        self._limiter.see(np.full((2, len(self._profile.joint_names)), np.nan))
        motors = damping(self._profile)
        return replace(motors, effort=self._limiter.effort(motors, True))

    def _limited(self, motors: MotorCommand) -> MotorCommand:
        effort = self._limiter.effort(motors, self.modes.damping, self.modes.torque_share)
        return MotorCommand(motors.position, motors.velocity, effort, motors.kp, motors.kd)
