"""The last stage, for one robot: it answers each joint sample with what its mode allows. Stamps are in nanoseconds.

once a policy period:   targets, adjustment, compensation ──► JointPD ──► Modes
at each joint sample:   Modes ──► TorqueLimiter ──► the motors
"""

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
from biped_adapt.motors.modes import Cause, Modes, Refused
from biped_adapt.motors.torque_limiter import TorqueLimiter
from biped_adapt.robot.mode import Mode
from biped_adapt.robot.payloads import Drive
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.safety import undamped
from biped_adapt.robot.signals import Compensation, GainAdjustment, MotorCommand

# Somewhat beyond what the behavior adapter can be set to ask for. More shows an adapter that has gone wrong.
_LEAST_LOG_FACTOR = np.log(0.6)
_LARGEST_LOG_FACTOR = np.log(1.7)
_LARGEST_OFFSET_RAD = 0.2

COMPENSATION_LASTS_S = 0.2  # the estimator shares it, so that both give up on a silent calibrator in the same step
_OBJECTION_LASTS_S = 3.0  # after the calibrator's last message


class MotorParameters(Parameters):
    adjustment_timeout: float = parameter(0.2, "Age at which the gain adjustment starts to fade", "s", 0.04, 2.0)
    silence_timeout: float = parameter(0.5, "Wall time without joint_states that is a fault; 0 never", "s", 0.0, 10.0)


def credible(change: GainAdjustment) -> GainAdjustment:
    """Returns one robot's adjustment, or raises if no working adapter would ask for it."""
    log_factors = change.log_kp[0].tolist() + change.log_kd[0].tolist()
    has_absurd_gain = min(log_factors) < _LEAST_LOG_FACTOR or max(log_factors) > _LARGEST_LOG_FACTOR
    if has_absurd_gain or np.abs(change.offset).max() > _LARGEST_OFFSET_RAD:
        raise BadMessage("gain_adjustment is beyond what behavior_encoder can ask for")
    return change


class MotorControl:
    """With `impedance` the motors close the PD loop themselves, and a command's `effort` is its feed-forward.

    Without, the loop is closed here, and the `effort` is the whole torque.
    """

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
        self._means = DriveMeans(profile.period, impedance)
        self._unlimited_command = damping(profile)  # the mode's answer to the last sample
        self._accounted_stamp = -1
        self._has_heard_estop = False  # from the switch itself
        self.heat = np.zeros((1, len(profile.joint_names)))
        """(1, J) of each motor, from warm (0) to its limit (1)."""

        self._requests = RecentOutputs[GainAdjustment]()
        self.adjusted = False
        """Whether the last targets came with a fresh adjustment from the behavior adapter."""

        self._compensations = RecentOutputs[Compensation]()
        self._calibrator_heard_at = -math.inf
        self.compensated = False
        """Whether they came with a fresh compensation from the calibrator."""
        self.sensed: Compensation | None = None
        """What the sensors are being corrected by. A walk starts from it, so that sensors and motors agree."""
        self._objection: Ailment | None = None
        self._has_refused_for_objection = False

    def answer(self, stamp: int, sample: Array, problem: str = "") -> MotorCommand:
        """For (2, J) angles and speeds, with NaN for what is missing, and what was wrong with their message."""
        modes = self.modes
        if stamp * 1e-9 > modes.now or modes.damping:  # a late or repeated sample is answered from the newest
            limit_problem = self._limiter.see(sample)
            problem = problem or limit_problem

        position = None if problem else sample[0]
        self._unlimited_command = modes.step(stamp * 1e-9, position, problem)
        motors = self._limited(self._unlimited_command)

        if problem:
            self._warn(problem)
        elif modes.stall and not modes.damping:
            self._warn(f"{modes.stall} stalled, and the last targets were held")
        return motors

    def account(self, stamp: int) -> Drive | None:
        """Add the answer to that sample, once it is sent, to what the calibration is told of the motors' command.

        The first sample of a policy period returns the means of the period before. The calibration knows the torque
        limit, but neither the lower one at the start of a walk, nor whether a driver's watchdog damped the motors
        during a stall. Such periods are not `sound`.
        """
        modes = self.modes
        if stamp * 1e-9 != modes.now or stamp == self._accounted_stamp:  # a stray, late or repeated sample
            return None
        self._accounted_stamp = stamp

        command = self._unlimited_command
        share = modes.torque_share
        is_cut_by_lower_limit = share < 1 and self._limiter.cuts(command, share)
        sound = not (modes.stall or modes.sensor_problem or is_cut_by_lower_limit)
        return self._means.add(stamp, command, self._limiter.usable, modes.powered, modes.mode is Mode.WALK, sound)

    def see_compensation(self, stamp: int, read: Callable[[], Compensation]) -> None:
        self._compensations.put(stamp, read)
        self._calibrator_heard_at = stamp * 1e-9

    def see_objection(self, objection: Ailment | None) -> None:
        """The calibrator's, which only refuses the start of a walk. One that is not `fatal` refuses it just once."""
        self._objection = objection
        if objection is None:
            self._has_refused_for_objection = False

    def see_request(self, stamp: int, read: Callable[[], GainAdjustment]) -> None:
        self._requests.put(stamp, lambda: credible(read()))

    def see_targets(self, stamp: int, targets: Array, driven: Array | None = None) -> GainAdjustment:
        """Take the policy's (1, J) targets, in a walk. Returns the adjustment that the motors get with them."""
        request = self._requests.before(stamp, self.params.adjustment_timeout)
        self.adjusted = request is not None
        command = self.joint_pd.step(targets, request, self._compensation(stamp), driven)
        self.modes.see_targets(stamp * 1e-9, command)
        return self.joint_pd.adjustment

    def _compensation(self, stamp: int) -> Compensation | None:
        """The calibrator's latest. A dead one's is kept, less the raised gains of a motor that has become warm."""
        latest = self._compensations.before(stamp, COMPENSATION_LASTS_S)
        self.compensated = latest is not None
        if latest is not None or not self.heat.any():
            return latest
        last = self.joint_pd.follower.value
        log_gain = np.where(self.heat > 0, np.minimum(last.log_gain, 0.0), last.log_gain)
        return replace(last, log_gain=log_gain, effort=np.zeros_like(last.effort))

    def see_estop(self, pressed: bool, relayed: bool = False) -> None:
        """An estop that another node has `relayed` counts only until the switch itself has been heard."""
        if not (relayed and self._has_heard_estop):
            self.modes.see_estop(pressed)
        if not relayed:
            self._has_heard_estop = True

    def see_damp(self, held: bool) -> None:
        """The gamepad's damping button. Its release clears a fault as `stop` does, since a pad has no other way to."""
        if held:
            self.modes.fault(Cause.ESTOP, "damped from the gamepad")
        elif self.modes.latched:
            self.modes.stop()

    def see_silence(self, seconds: float) -> MotorCommand | None:
        """Take the wall time since the last sample. If that is a fault, returns a final command to send."""
        if not 0 < self.params.silence_timeout < seconds:
            return None
        final_command = self._final_damping()
        self.modes.lose_sensors()
        return final_command

    def shut_down(self) -> MotorCommand | None:
        """Returns a final command to send, unless the robot is damped already."""
        final_command = self._final_damping()
        self.modes.fault(Cause.SHUTDOWN, "joint_controller was shut down")
        return final_command

    def walk(self) -> None:
        if self.unfit:
            raise Refused(f"cannot walk: {self.unfit}")
        if self.modes.mode is Mode.STAND:
            self._refuse_for_objection()
            self.joint_pd.reset(1, self.sensed)
            self._requests = RecentOutputs()
        self.modes.walk()

    def _refuse_for_objection(self) -> None:
        objection = self._objection
        if objection is None or abs(self.modes.now - self._calibrator_heard_at) > _OBJECTION_LASTS_S:
            return
        if objection.fatal or not self._has_refused_for_objection:
            self._has_refused_for_objection = True
            how = "set the calibrator's enabled to false" if objection.fatal else "call walk again"
            raise Refused(f"cannot walk: {objection.text.rstrip('.')}. To walk all the same, {how}")

    def _final_damping(self) -> MotorCommand | None:
        """For a driver that would go on applying the last command. No sample is known, so no torque is computed."""
        if self.modes.damping:
            return None
        self._limiter.see(np.full((2, len(self._profile.joint_names)), np.nan))
        motors = damping(self._profile)
        return replace(motors, effort=self._limiter.effort(motors, damping=True))

    def _limited(self, motors: MotorCommand) -> MotorCommand:
        effort = self._limiter.effort(motors, self.modes.damping, self.modes.torque_share)
        return MotorCommand(motors.position, motors.velocity, effort, motors.kp, motors.kd)
