"""Velocity tracking: the command is the policy's, and the response is the base's velocity over a stride.

The reference adapter's tracker does the tracking. This module stands on both sides of it:

    wanted ──► Slowdown ──► Course ── reference ──► tracker ── command ──► Rocking ──► policy
                                                       ▲
                                                  AntiWindup

The *reference* is what the tracker is asked to track: the operator's wanted velocity, slowed where a fall is likely,
and steered back onto its course. `AntiWindup` bounds the tracker's correction. `Rocking` hides the policy's dead band.
Velocities are (B, 3): vx, vy and the yaw rate, in the heading frame.
"""

import numpy as np

from biped_adapt.adaptation.assessment.assessor import Assessment
from biped_adapt.adaptation.assessment.risk import Forecast
from biped_adapt.adaptation.guard import HELD, RESISTED, RISKY, STANDING, STUMBLING, UNABLE, Concerns
from biped_adapt.adaptation.history import History, block_steps, stride_weights
from biped_adapt.adaptation.reference.closed_loop import HORIZON
from biped_adapt.adaptation.reference.parameters import ReferenceParameters
from biped_adapt.adaptation.reference.response import PolicyResponse
from biped_adapt.adaptation.reference.task_loop import Loop, Reading, TaskLoop
from biped_adapt.adaptation.thresholds import Scaled
from biped_adapt.core.arrays import Array
from biped_adapt.core.bounded import clamp
from biped_adapt.core.rotations import planar_velocity
from biped_adapt.policy.term_values import STANDING_COMMAND
from biped_adapt.robot.models import Models
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import AXES, PolicyCommand, RobotState
from biped_adapt.tasks.velocity.anti_windup import AntiWindup
from biped_adapt.tasks.velocity.course import Course
from biped_adapt.tasks.velocity.dead_band import Rocking, can_stand
from biped_adapt.tasks.velocity.pi_tuning import tuned_pi
from biped_adapt.tasks.velocity.slowdown import Slowdown

_YAW = 2  # the yaw rate's index among the axes
_RISK_COST_SHARE = 0.75  # of the parameter `risk_cost`, that each block of a plan pays
_ROCKING_AUTHORITY = 0.2  # from which the policy is rocked, and then fully: less would not leave the dead band
_RAMP_RATE = 0.3  # m/s^2 or rad/s^2: a wanted velocity that changes faster is on its way to a new command
_SATURATION_MARGIN = 0.01  # m/s or rad/s: a command this near to the end of its range is saturated
_UNABLE_AFTER_S = 2.0  # of falling short with a saturated command
_AT_REST_AFTER_S = 3.5  # on the spot. From then on, only a push would change the correction


class VelocityLoop(TaskLoop):
    def __init__(self, profile: Profile, response: PolicyResponse | None = None, models: Models | None = None) -> None:
        response = response or PolicyResponse()
        self.loop = Loop(size=len(AXES), block=block_steps(profile), smoothing=stride_weights(profile))
        self.pi_gains = tuned_pi(response, profile.stride)
        self.usual_torque = response.torque
        self.fragility = response.fragility

        self._profile = profile
        self._limits = Scaled.to(profile)
        self._missing_axes = response.missing_axes
        self._weak_axes = response.weak_axes
        self._rocking = Rocking(profile, response)
        self._can_stand = can_stand(profile, response)
        self._future_times_s = np.arange(1, HORIZON * self.loop.block + 1)[:, None] * profile.period
        self.reset(1)

    def reset(self, batch: int) -> None:
        period = self._profile.period
        self._rocking.reset(batch)
        self._slowdown = Slowdown(period, batch)
        self._course = Course(period, batch)
        self._anti_windup = AntiWindup(self._limits, period, batch)

        stride_steps = len(self.loop.smoothing)
        self._references = History(batch, stride_steps, len(AXES))
        self._velocities = History(batch, stride_steps, len(AXES))
        self._recent_wanted = History(batch, 3, len(AXES))  # as the operator gave it: enough for two slopes
        self._saturated_s = np.zeros((batch, len(AXES)))
        self._on_the_spot_s = np.zeros(batch)
        self._authority = np.zeros(batch)  # of the last step

    def error(self, response: Array, wanted: Array) -> tuple[str, float]:
        name = "velocity_error_m_s" if wanted.any() else "drift_m_s"
        return name, float(np.linalg.norm((response - wanted)[:2]))

    def worth_keeping(self) -> bool:
        return self._on_the_spot_s[0] < _AT_REST_AFTER_S and not self._slowdown.share[0]

    def step(
        self, state: RobotState, told: PolicyCommand, assessment: Assessment, params: ReferenceParameters
    ) -> Reading:
        self._told = told
        velocity = planar_velocity(state.orientation, state.linear_velocity_b, state.angular_velocity_b)
        command = told.command - self._rocking.added  # the tracker and its model see only the mean of the rocking

        # The command in effect was made from the last step's reference, and has moved with the wanted velocity since.
        wanted_change = told.wanted - self._recent_wanted.window[:, -1]
        correction = command - self._references.window[:, -1] - wanted_change

        contact = assessment.contact.without(self._weak_axes)
        is_ramping = np.abs(wanted_change) > _RAMP_RATE * self._profile.period
        self._anti_windup.step(correction, contact, is_ramping)
        is_resisted = np.asarray(contact.resisted.any(axis=1))
        is_standing = self._told_to_stand(told.wanted)

        reference = self._slowdown.step(told.wanted, correction, assessment.forecast, params)
        self._should_step = np.linalg.norm(reference, axis=1) >= STANDING_COMMAND
        is_displaced = is_resisted | (assessment.concerns[HELD] > 0) | (assessment.concerns[STUMBLING] > 0)
        has_no_course = is_displaced | is_standing | (told.veto != "")
        if self._missing_axes[_YAW] or not params.enabled:
            has_no_course[:] = True
        reference[:, _YAW] += self._authority * self._course.step(state, reference, has_no_course, params.course_time)

        self._recent_wanted.push(told.wanted)
        self._references.push(reference)
        self._velocities.push(velocity)
        stride_velocity = self.loop.smoothing @ self._velocities.window

        notices = self._unable_axes(told.wanted, command, stride_velocity)
        notices |= {RESISTED: is_resisted, RISKY: self._slowdown.share > 0, STANDING: is_standing}
        expected = self._expected_reference(reference, params.ramp_time)
        return Reading(
            response=velocity,
            command=command,
            wanted=np.concatenate([self._references.window, expected], axis=1),
            context=np.zeros((len(velocity), 0)),
            notices=notices,
            idle=is_standing,
            disturbed=is_resisted,
            motion=stride_velocity,
            safest=assessment.forecast.safest,
            risk_cost=_risk_cost(assessment.forecast, params),
        )

    def bounds(self, wanted: Array, params: ReferenceParameters) -> tuple[Array, Array]:
        """The profile's range, narrowed by the anti-windup. An axis that the policy does not have is not corrected."""
        lowest = self._profile.command_min
        highest = self._profile.command_max
        if params.guarded:
            below, above = self._anti_windup.bounds()
            lowest = clamp(wanted + below[:, None], self._profile.command_min, self._profile.command_max)
            highest = clamp(wanted + above[:, None], self._profile.command_min, self._profile.command_max)
        return np.where(self._missing_axes, wanted, lowest), np.where(self._missing_axes, wanted, highest)

    def deliver(self, correction: Array, authority: Array) -> Array:
        """All that is to be added to the wanted velocity: slowing down, steering, the correction and the rocking.

        Slowing down is outside the tracker's bounds, since it may have to take away the whole command.
        """
        self._authority = authority
        told = self._told
        command = self._references.window[:, -1] + correction
        may_rock = self._should_step & (authority > _ROCKING_AUTHORITY)
        return command + self._rocking.step(command, told.wanted, told.phase, may_rock) - told.wanted

    def _told_to_stand(self, wanted: Array) -> Array:
        """(B,) whether the operator has told a policy that can stand still to do so."""
        is_on_the_spot = np.linalg.norm(wanted, axis=1) < STANDING_COMMAND
        self._on_the_spot_s = np.where(is_on_the_spot, self._on_the_spot_s + self._profile.period, 0.0)
        return is_on_the_spot & self._can_stand

    def _unable_axes(self, wanted: Array, command: Array, stride_velocity: Array) -> Concerns:
        """A notice for each axis on which the policy is weak, or keeps falling short with a saturated command."""
        profile = self._profile
        shortfall = wanted - stride_velocity
        room = np.where(shortfall > 0, profile.command_max - command, command - profile.command_min)
        is_saturated = (room < _SATURATION_MARGIN) & (np.abs(shortfall) > self._limits.tracking_error)
        self._saturated_s = np.where(is_saturated, self._saturated_s + profile.period, 0.0)

        is_unable = (self._saturated_s > _UNABLE_AFTER_S) | (self._weak_axes & (wanted != 0))
        return {f"{UNABLE}: {axis}": is_unable[:, index] for index, axis in enumerate(AXES)}

    def _expected_reference(self, reference: Array, ramp_time: float) -> Array:
        """(B, future steps, 3). Future commands are unknown, so a ramp under way is expected to die out:

        reference(t) = reference + slope ramp_time (1 - exp(-t / ramp_time))
        """
        profile = self._profile
        slopes = np.diff(self._recent_wanted.window, axis=1) / profile.period
        earlier_slope = slopes[:, 0]
        latest_slope = slopes[:, 1]
        # The smaller of the two, and zero unless they agree in sign: a lone jump is no ramp.
        slope = clamp(earlier_slope, np.minimum(latest_slope, 0), np.maximum(latest_slope, 0))
        slope = (1 - self._slowdown.share[:, None]) * slope

        progress = -np.expm1(-self._future_times_s / ramp_time)
        expected = reference[:, None] + slope[:, None] * ramp_time * progress
        return clamp(expected, profile.command_min, profile.command_max)


def _risk_cost(forecast: Forecast, params: ReferenceParameters) -> Array | float:
    """(B, 3) the cost of a command's squared distance from the safest one.

    That distance, times the forecast's curvature, adds to the log odds of a fall. A small chance changes by itself
    times the change of its log odds. Only the chance beyond `tolerated_risk` counts.
    """
    if not params.guarded:
        return 0.0
    excess_chance = np.maximum(forecast.chance - params.tolerated_risk, 0)[:, None]
    return _RISK_COST_SHARE * params.risk_cost * excess_chance * forecast.curvature
