"""The behavior adapter: adjusts the joints' PD controller, so that the gait looks simulated again.

The idea is from Chen, Du, Zhou et al., "Online Behavior-Centric Adaptation for Bipedal Robot Sim-to-Real Transfer With
Unmodeled Dynamics Mismatch", 2026. An *adjustment* is (B, 3 J): the logarithm of the factor on each joint's kp, the
same for kd, and each target's offset in rad.
"""

import numpy as np

from biped_adapt.adaptation import thresholds
from biped_adapt.adaptation.assessment.assessor import Assessment
from biped_adapt.adaptation.assessment.encoder import Encoding
from biped_adapt.adaptation.guard import (
    RESISTED,
    RISKY,
    STANDING,
    UNFAMILIAR,
    Concerns,
    Guard,
    GuardParameters,
    speed_up_factor,
)
from biped_adapt.core.arrays import Array
from biped_adapt.core.bounded import clamp, slew
from biped_adapt.core.parameters import parameter
from biped_adapt.robot.models import Models
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import UNTRAINED, GainAdjustment, Memory, PolicyCommand, RobotState

_DECAY_TIME_CONSTANT_S = 10.0  # without authority. It is slow, since the adjustment may keep a weak robot standing
_VETO_SLEWS = 0.75, 0.75, 0.18  # of log kp, log kd and the offset in rad, per second: a further return to zero


class BehaviorParameters(GuardParameters):
    time_constant: float = parameter(1.5, "How fast the adjustment follows the network", "s", 0.2, 60.0)
    max_kp_factor: float = parameter(1.6, "Largest factor on kp", "", 1.0, 1.6)
    max_kd_factor: float = parameter(1.45, "Largest factor on kd", "", 1.0, 1.45)
    min_gain_factor: float = parameter(0.7, "Smallest factor on kp and kd", "", 0.7, 1.0)
    max_offset: float = parameter(0.15, "Largest target offset", "rad", 0.0, 0.15)
    gain_slew: float = parameter(0.75, "Fastest relative change of a gain", "1/s", 0.01, 1.0)
    offset_slew: float = parameter(0.18, "Fastest change of an offset", "rad/s", 0.005, 0.3)

    def bounds(self, joints: int) -> tuple[Array, Array]:
        """The lowest and highest adjustment vector, each (3 J,)."""
        low = [np.log(self.min_gain_factor), np.log(self.min_gain_factor), -self.max_offset]
        high = [np.log(self.max_kp_factor), np.log(self.max_kd_factor), self.max_offset]
        return np.repeat(low, joints), np.repeat(high, joints)

    def slews(self, joints: int) -> Array:
        """(3 J,) the fastest change of the adjustment, per second."""
        return np.repeat([self.gain_slew, self.gain_slew, self.offset_slew], joints)


class BehaviorAdapter:
    """Once a block, a network proposes a goal g from the gait's latent and the present adjustment a. Then

        da/dt = w h (g - a) / time_constant - (1 - w) a / decay time constant

    w is the guard's authority, and h >= 1 speeds the adapter up when a fall is likely. Both a and its rate are bounded.
    """

    def __init__(self, profile: Profile, models: Models, params: BehaviorParameters | None = None) -> None:
        self.params = params or BehaviorParameters()
        self._profile = profile
        self._joints = len(profile.joint_names)
        self._network = models.network("gain_adapter")
        self._adjustable = np.tile(~profile.in_arm, 3)
        self._veto_slews = np.repeat(_VETO_SLEWS, self._joints)
        self.reset(1)

    def reset(self, batch: int) -> None:
        self.guard = Guard(self._profile.period, batch)
        self._encoding: Encoding | None = None
        self.adjustment = GainAdjustment.none(batch, self._joints).vector()
        self.requested_change = np.zeros_like(self.adjustment)
        """(B, 3 J) g - a: the change that the network asks for."""

    def memory(self) -> Memory:
        return {"adjustment": self.adjustment[0].copy()}

    def recall(self, memory: Memory) -> None:
        """Start from an earlier walk's `memory`. Call it after `reset`."""
        if "adjustment" in memory and self.params.enabled:
            self.adjustment = self.adjustment + clamp(memory["adjustment"], *self.params.bounds(self._joints))

    def step(self, state: RobotState, told: PolicyCommand, assessment: Assessment) -> GainAdjustment:
        params = self.params
        period = self._profile.period
        encoding = assessment.encoding
        assert encoding is not None, "an adapter that has models needs an assessor that has them"
        if encoding is not self._encoding:  # a new one comes once a block
            self._encoding = encoding
            (goal,) = self._network(encoding.latent, self.adjustment, encoding.context)
            self._goal = np.where(self._adjustable, goal, 0.0)
        self.requested_change = clamp(self._goal, *params.bounds(self._joints)) - self.adjustment

        # A halt is no veto here, since a weak robot needs its gains to stop.
        veto = np.where(assessment.untrained, UNTRAINED, assessment.blind)
        speed_up = speed_up_factor(assessment.forecast.chance, params)
        authority = self.guard.step(self._concerns(assessment, encoding), veto, params, speed_up)[:, None]

        if params.enabled:
            following_rate = authority * speed_up[:, None] * self.requested_change / params.time_constant
            decay_rate = (1 - authority) * self.adjustment / _DECAY_TIME_CONSTANT_S
            updated = self.adjustment + (following_rate - decay_rate) * period
        else:
            updated = np.zeros_like(self.requested_change)
        updated = self._limited_by_heat(updated, state.heat)
        self.adjustment = slew(self.adjustment, updated, params.slews(self._joints) * period)

        veto_step = np.where(self.guard.vetoed[:, None], self._veto_slews * period, 0.0)
        self.adjustment = slew(self.adjustment, 0.0, veto_step)
        return GainAdjustment.from_vector(self.adjustment)

    def _concerns(self, assessment: Assessment, encoding: Encoding) -> Concerns:
        return assessment.shared(self.params) | {
            STANDING: assessment.concerns[STANDING],
            UNFAMILIAR: thresholds.NOVELTY.share(encoding.novelty),
            RESISTED: np.where(assessment.contact.resisted.any(axis=1), 1.0, 0.0),
            RISKY: thresholds.ADDED_FALL_CHANCE.share(assessment.forecast.added_by(self.requested_change)),
        }

    def _limited_by_heat(self, adjustment: Array, heat: Array) -> Array:
        """A higher gain means more current, so a warm motor loses its raised gains."""
        if not (heat > 0).any():
            return adjustment
        unlimited = GainAdjustment.from_vector(adjustment)
        _, upper_bound = self.params.bounds(self._joints)
        highest = GainAdjustment.from_vector(upper_bound)
        allowed_share = 1 - thresholds.HEAT.share(heat)
        log_kp = np.minimum(unlimited.log_kp, allowed_share * highest.log_kp)
        log_kd = np.minimum(unlimited.log_kd, allowed_share * highest.log_kd)
        return GainAdjustment(log_kp, log_kd, unlimited.offset).vector()
