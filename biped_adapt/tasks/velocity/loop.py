"""Velocity tracking: the command is the policy's, and the response is the velocity over a stride."""

import numpy as np

from biped_adapt.adaptation.assessment.assessor import Assessment
from biped_adapt.adaptation.guard import HELD, RESISTED, RISKY, STANDING, STUMBLING, UNABLE, Concerns
from biped_adapt.adaptation.history import History, block_steps, stride_weights
from biped_adapt.adaptation.reference.closed_loop import HORIZON
from biped_adapt.adaptation.reference.parameters import ReferenceParameters
from biped_adapt.adaptation.reference.response import PolicyResponse
from biped_adapt.adaptation.reference.task_loop import Loop, PIGains, Reading, TaskLoop
from biped_adapt.adaptation.thresholds import Scaled
from biped_adapt.core.arrays import Array
from biped_adapt.core.bounded import clamp
from biped_adapt.core.rotations import planar_velocity
from biped_adapt.policy.term_values import STANDING_COMMAND
from biped_adapt.robot.models import Models
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import AXES, PolicyCommand, RobotState
from biped_adapt.tasks.velocity.course import Course
from biped_adapt.tasks.velocity.dead_band import Rocking, can_stand
from biped_adapt.tasks.velocity.leash import Leash
from biped_adapt.tasks.velocity.slowdown import Slowdown

_PLANNED_RISK = 0.75  # of `risk_cost`, at each block of a plan
_ROCKING_AUTHORITY = 0.2  # from which the policy is rocked. Half a rocking would not leave the dead band
_UNABLE_AFTER_S = 2.0  # of falling short with the command at the end of its range
_RAMP = 0.3  # per second: a wanted velocity that changes faster is on its way to a new command
_AT_RANGE_END = 0.01  # m/s or rad/s
_RESTED_S = 3.5  # on the spot, after which only a push would change the correction

# The PI loop's gains, for a policy of unit gain.
_LOOP_GAINS = 0.5, 1.0  # the range of kp. Up to 1, no delay can make the proportional part unstable
_INTEGRAL_GAIN = 0.4  # over the loop's whole lag. With more, a quick policy rings
_FRAGILE_INTEGRAL_SHARE = 0.25  # of that gain, for a fragile policy
_GAINS = 0.4, 1.5  # the range in which a policy's measured gain is believed


def tuned_pi(response: PolicyResponse, stride_s: float) -> PIGains:
    """The feed-forward inverts the policy's gain and lag.

    The average over a stride delays the feedback by half a stride. As in internal model control, kp is the lag over
    that delay. A fragile policy gets no more than a slow integral.
    """
    inverse = 1 / np.clip(response.gain, *_GAINS)
    delay_s = stride_s / 2
    kp = inverse * np.clip(response.lag_s / delay_s, *_LOOP_GAINS)
    ki = inverse * _INTEGRAL_GAIN / (response.lag_s + delay_s)
    sturdiness = 1 - response.fragility
    return PIGains(
        kp=sturdiness * kp,
        ki=(sturdiness + response.fragility * _FRAGILE_INTEGRAL_SHARE) * ki,
        factor=1 + sturdiness * (inverse - 1),
        lead_s=sturdiness * response.lag_s,
    )


class VelocityLoop(TaskLoop):
    """The tracker sees a policy without a dead band, and a wanted velocity that is slowed for safety and steered."""

    def __init__(self, profile: Profile, response: PolicyResponse | None = None, models: Models | None = None) -> None:
        response = response or PolicyResponse()
        self._profile = profile
        self._limits = Scaled.to(profile)
        self._lacks = response.lacks
        self._weak = response.weak
        self.loop = Loop(len(AXES), block_steps(profile), stride_weights(profile))
        self.pi_gains = tuned_pi(response, profile.stride)
        self.usual_torque = response.torque
        self.fragility = response.fragility
        self._rocking = Rocking(profile, response)
        self._can_stand = can_stand(profile, response)
        self._ahead_s = np.arange(1, HORIZON * self.loop.block + 1)[:, None] * profile.period
        self.reset(1)

    def reset(self, batch: int) -> None:
        period = self._profile.period
        stride = len(self.loop.smoothing)
        self._rocking.reset(batch)
        self._slowdown = Slowdown(period, batch)
        self._course = Course(period, batch)
        self._leash = Leash(self._limits, period, batch)
        self._references = History(batch, stride, len(AXES))
        self._velocities = History(batch, stride, len(AXES))
        self._operators = History(batch, 3, len(AXES))  # the wanted velocity, as the operator gave it
        self._at_range_end_s = np.zeros((batch, len(AXES)))
        self._on_the_spot_s = np.zeros(batch)
        self._authority = np.zeros(batch)

    def error(self, response: Array, wanted: Array) -> tuple[str, float]:
        return "velocity_error_m_s" if wanted.any() else "drift_m_s", float(np.linalg.norm((response - wanted)[:2]))

    def worth_keeping(self) -> bool:
        return self._on_the_spot_s[0] < _RESTED_S and not self._slowdown.share[0]

    def step(
        self, state: RobotState, told: PolicyCommand, assessment: Assessment, params: ReferenceParameters
    ) -> Reading:
        velocity = planar_velocity(state.orientation, state.linear_velocity_b, state.angular_velocity_b)
        command = told.command - self._rocking.added
        change = told.wanted - self._operators.window[:, -1]
        correction = command - self._references.window[:, -1] - change
        contact = assessment.contact.without(self._weak)
        self._leash.step(correction, contact, np.abs(change) > _RAMP * self._profile.period)
        resisted = np.asarray(contact.resisted.any(axis=1))
        on_the_spot = np.linalg.norm(told.wanted, axis=1) < STANDING_COMMAND
        self._on_the_spot_s = np.where(on_the_spot, self._on_the_spot_s + self._profile.period, 0.0)
        standing = on_the_spot & self._can_stand

        reference = self._slowdown.step(told.wanted, correction, assessment.forecast, params)
        self._steps_wanted = np.linalg.norm(reference, axis=1) >= STANDING_COMMAND
        moved = resisted | (assessment.concerns[HELD] > 0) | (assessment.concerns[STUMBLING] > 0)
        off_course = moved | standing | (told.veto != "") | (not params.enabled)
        turn = self._course.step(state, reference, off_course | self._lacks[2], params.course_time)
        reference[:, 2] += self._authority * turn
        self._told = told
        self._operators.push(told.wanted)
        self._references.push(reference)
        self._velocities.push(velocity)

        stride_velocity = self.loop.smoothing @ self._velocities.window
        notices = {RESISTED: resisted, RISKY: self._slowdown.share > 0, STANDING: standing}
        excess_risk = np.maximum(assessment.forecast.chance - params.tolerated_risk, 0)[:, None]
        risk_cost = _PLANNED_RISK * params.risk_cost * excess_risk * assessment.forecast.curvature
        return Reading(
            response=velocity,
            command=command,
            wanted=np.concatenate([self._references.window, self._expected(reference, params.ramp_time)], axis=1),
            context=velocity[:, :0],
            notices=self._inabilities(told.wanted, command, stride_velocity) | notices,
            idle=standing,
            disturbed=resisted,
            momentum=stride_velocity,
            safest=assessment.forecast.safest,
            risk_cost=risk_cost if params.guarded else 0.0,
        )

    def bounds(self, wanted: Array, params: ReferenceParameters) -> tuple[Array, Array]:
        low = self._profile.command_min
        high = self._profile.command_max
        if params.guarded:
            below, above = self._leash.bounds()
            low, high = clamp(wanted + below[:, None], low, high), clamp(wanted + above[:, None], low, high)
        return np.where(self._lacks, wanted, low), np.where(self._lacks, wanted, high)

    def deliver(self, correction: Array, authority: Array) -> Array:
        """The slowing down is outside the tracker's bounds, since it may have to take away the whole command."""
        self._authority = authority
        command = self._references.window[:, -1] + correction
        told = self._told
        active = self._steps_wanted & (authority > _ROCKING_AUTHORITY)
        return command + self._rocking.step(command, told.wanted, told.phase, active) - told.wanted

    def _inabilities(self, wanted: Array, command: Array, stride_velocity: Array) -> Concerns:
        """The axes on which the policy is weak, or on which it stays short of what is wanted at its largest command."""
        profile = self._profile
        shortfall = wanted - stride_velocity
        room = np.where(shortfall > 0, profile.command_max - command, command - profile.command_min)
        stuck = (room < _AT_RANGE_END) & (np.abs(shortfall) > self._limits.tracking_error)
        self._at_range_end_s = np.where(stuck, self._at_range_end_s + profile.period, 0.0)
        unable = (self._at_range_end_s > _UNABLE_AFTER_S) | (self._weak & (wanted != 0))
        return {f"{UNABLE}: {axis}": unable[:, index] for index, axis in enumerate(AXES)}

    def _expected(self, reference: Array, ramp_time: float) -> Array:
        """(B, future steps, 3). Future commands are unknown, so a ramp under way is expected to die out."""
        profile = self._profile
        before, latest = np.diff(self._operators.window, axis=1).swapaxes(0, 1) / profile.period
        slope = clamp(before, np.minimum(latest, 0), np.maximum(latest, 0))  # a lone jump is no ramp
        slope = (1 - self._slowdown.share[:, None]) * slope
        expected = reference[:, None] + slope[:, None] * ramp_time * -np.expm1(-self._ahead_s / ramp_time)
        return clamp(expected, profile.command_min, profile.command_max)
