"""The last stage, for one robot: it answers each joint sample with what its mode allows. Stamps are in nanoseconds."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import BadMessage
from biped_adapt.core.parameters import Parameters, parameter
from biped_adapt.core.recent import RecentOutputs
from biped_adapt.estimation.health import Ailment
from biped_adapt.motors.drive_means import DriveMeans
from biped_adapt.motors.joint_pd import JointPD, damping
from biped_adapt.motors.modes import Cause, Mode, Modes, Refused
from biped_adapt.motors.torque_limiter import TorqueLimiter
from biped_adapt.robot.payloads import Drive
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.safety import undamped
from biped_adapt.robot.signals import Compensation, GainAdjustment, MotorCommand

_LOG_FACTORS = np.log([0.6, 1.7])
_OFFSET_RAD = 0.2
COMPENSATION_LASTS_S = 0.2  # the sensed and the sent side must give up on a calibrator at the same step
_OBJECTION_LASTS_S = 3.0  # beyond the calibrator's last word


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
        self.params = MotorParameters()
        self._profile = profile
        self._warn = warn
        self.modes = Modes(profile)
        self.joint_pd = JointPD(profile)
        self._limiter = TorqueLimiter(profile, impedance)
        self._requests = RecentOutputs[GainAdjustment]()
        self._compensations = RecentOutputs[Compensation]()
        self._means = DriveMeans(profile.period, impedance)
        self._wanted = damping(profile)
        self._accounted_to = -1
        self._compensated_at = -math.inf
        self.sensed: Compensation | None = None
        """What the sensors are being corrected by. A walk starts from it, so that the two sides agree."""
        self.heat = np.zeros((1, len(profile.joint_names)))
        self._objection: Ailment | None = None
        self.adjusted = self.compensated = self._estop_heard = self._objected = False

    def answer(self, stamp: int, sample: Array, problem: str = "") -> MotorCommand:
        """For (2, J) angles and speeds, with NaN for what is missing, and what was wrong with their message."""
        modes = self.modes
        if stamp * 1e-9 > modes.now or modes.damping:  # a late or repeated sample is answered from the newest
            beyond = self._limiter.see(sample)
            problem = problem or beyond
        self._wanted = modes.step(stamp * 1e-9, None if problem else sample[0], problem)
        motors = self._limited(self._wanted)
        if problem:
            self._warn(problem)
        elif modes.stall and not modes.damping:
            self._warn(f"{modes.stall} stalled, and the last targets were held")
        return motors

    def account(self, stamp: int) -> Drive | None:
        """Call it once the answer to that sample is sent. The first sample of a policy period returns the last period.

        The calibration knows the torque limit, but neither the lower one at the start of a walk, nor whether a driver's
        watchdog damped the motors during a stall. Such periods are not `sound`.
        """
        modes = self.modes
        if stamp * 1e-9 != modes.now or stamp == self._accounted_to:  # a stray, late or repeated sample
            return None
        self._accounted_to = stamp
        share = modes.torque_share
        sound = not (modes.stall or modes.sensor_problem or (share < 1 and self._limiter.cuts(self._wanted, share)))
        return self._means.add(stamp, self._wanted, self._limiter.usable, modes.powered, modes.mode is Mode.WALK, sound)

    def see_compensation(self, stamp: int, read: Callable[[], Compensation]) -> None:
        self._compensations.put(stamp, read)
        self._compensated_at = stamp * 1e-9

    def see_objection(self, objection: Ailment | None) -> None:
        """The calibrator's, which only refuses the start of a walk. One that is not `fatal` refuses it just once."""
        self._objection = objection
        self._objected &= objection is not None

    def see_request(self, stamp: int, read: Callable[[], GainAdjustment]) -> None:
        self._requests.put(stamp, lambda: credible(read()))

    def see_targets(self, stamp: int, targets: Array, driven: Array | None = None) -> GainAdjustment:
        """In a walk. Returns the adjustment that the motors get with them."""
        request = self._requests.before(stamp, self.params.adjustment_timeout)
        self.adjusted = request is not None
        self.modes.see_targets(stamp * 1e-9, self.joint_pd.step(targets, request, self._compensation(stamp), driven))
        return self.joint_pd.adjustment

    def _compensation(self, stamp: int) -> Compensation | None:
        """A dead calibrator's is held, but for the raised gains of a motor that has become warm."""
        latest = self._compensations.before(stamp, COMPENSATION_LASTS_S)
        self.compensated = latest is not None
        if latest is not None or not self.heat.any():
            return latest
        held = self.joint_pd.follower.value
        log_gain = np.where(self.heat > 0, np.minimum(held.log_gain, 0.0), held.log_gain)
        return replace(held, log_gain=log_gain, effort=np.zeros_like(held.effort))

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
            self._heed_objection()
            self.joint_pd.reset(1, self.sensed)
            self._requests = RecentOutputs()
        self.modes.walk()

    def _heed_objection(self) -> None:
        objection = self._objection
        if objection is None or abs(self.modes.now - self._compensated_at) > _OBJECTION_LASTS_S:
            return
        if objection.fatal or not self._objected:
            self._objected = True
            how = "set the calibrator's enabled to false" if objection.fatal else "call walk again"
            raise Refused(f"cannot walk: {objection.text.rstrip('.')}. To walk all the same, {how}")

    def _let_go(self) -> MotorCommand | None:
        if self.modes.damping:
            return None
        self._limiter.see(np.full((2, len(self._profile.joint_names)), np.nan))
        motors = damping(self._profile)
        return replace(motors, effort=self._limiter.effort(motors, True))

    def _limited(self, motors: MotorCommand) -> MotorCommand:
        effort = self._limiter.effort(motors, self.modes.damping, self.modes.torque_share)
        return MotorCommand(motors.position, motors.velocity, effort, motors.kp, motors.kd)
