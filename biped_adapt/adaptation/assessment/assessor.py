"""Judges the robot's state once a step, from onboard signals alone."""

from dataclasses import dataclass

import numpy as np

from biped_adapt.adaptation import guard, thresholds
from biped_adapt.adaptation.assessment.basic_concerns import BasicConcerns
from biped_adapt.adaptation.assessment.contact import Contact, ContactDetector
from biped_adapt.adaptation.assessment.encoder import BehaviorEncoder, Encoding
from biped_adapt.adaptation.assessment.risk import FallRisk, Forecast, has_risk_network
from biped_adapt.adaptation.guard import Concerns, GuardParameters
from biped_adapt.adaptation.history import block_steps
from biped_adapt.core.arrays import Array
from biped_adapt.core.rotations import planar_velocity
from biped_adapt.robot.models import Models
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import GainAdjustment, PolicyCommand, RobotState

SHARED = guard.STARTING, guard.UNCERTAIN, guard.HELD, guard.STUMBLING
"""The concerns for which both adapters back off."""


@dataclass(frozen=True)
class Assessment:
    """`blind` and `contact` change with each step, and the rest once a block."""

    blind: Array
    """(B,) why the robot's signals cannot be acted on at all, such as "sensor: imu", or empty. It is a veto."""
    concerns: Concerns
    """The `SHARED` ones, and `STANDING`."""
    torque: Array
    """(B,) the largest RMS torque of any motor outside the free arms, as a share of its limit."""
    contact: Contact
    deviation: Array
    """(B,) of the gait from the simulated one, as in `Encoding`. It is zero without models."""
    forecast: Forecast
    """Of a fall. Its chance is zero without a risk network, and for a robot that is `blind` or `untrained`."""
    untrained: Array | bool = False
    """(B,) whether one of the policy's extra commands has a value that the models have never seen."""
    encoding: Encoding | None = None
    """Only the behavior adapter reads it."""

    def shared(self, params: GuardParameters, usual_torque: float = 0.0) -> Concerns:
        """The `SHARED` concerns, and that of the torque under an adapter's parameters.

        A torque that the policy uses on a healthy robot is no concern: giving way to the policy would not lower it.
        """
        allowed = max(params.sustained_torque, usual_torque / thresholds.TORQUE.start)
        torque = thresholds.TORQUE.share(self.torque / allowed)
        return {name: self.concerns[name] for name in SHARED} | {guard.TORQUE: torque}


class Assessor:
    """Without models it knows neither the latent deviation nor the risk of a fall, and judges the rest."""

    def __init__(self, profile: Profile, models: Models | None = None) -> None:
        self._profile = profile
        self._limits = thresholds.Scaled.to(profile)
        self.encoder = BehaviorEncoder(profile, models) if models else None
        self.risk = FallRisk(profile, models) if models and has_risk_network(models) else None
        self._untrained_extras = _untrained_extra_commands(profile, models)
        self.reset(1)

    def reset(self, batch: int) -> None:
        self._basic = BasicConcerns(self._profile, batch)
        self._contact = ContactDetector(self._profile, self._limits, batch)
        self._steps = 0
        self.encoding: Encoding | None = None
        self.forecast = Forecast.none(batch)
        if self.encoder is not None:
            self.encoder.reset(batch)
            self.encoding = self.encoder.encode()
        if self.risk is not None:
            self.risk.reset(batch)

    @property
    def deviation(self) -> Array:
        """(B,) of the gait from the simulated one, or zero without models."""
        return self.encoding.deviation if self.encoding else np.zeros(len(self.forecast.least))

    def step(self, state: RobotState, told: PolicyCommand, adjustment: GainAdjustment) -> Assessment:
        """`adjustment` is what the behavior adapter asked for in the last step."""
        batch = len(state.position)
        starting = self._steps * self._profile.period < self._limits.starting_s
        velocity = planar_velocity(state.orientation, state.linear_velocity_b, state.angular_velocity_b)
        contact = self._contact.step(velocity, told, starting)
        self._basic.step(state)

        blind = np.char.add(np.where(state.suspect == "", "", "sensor: "), state.suspect)
        untrained = self._is_untrained(told)
        if self.encoder is not None:
            self.encoder.step(state, told)
            is_comparable = (blind == "") & ~untrained  # with the simulated gait
            blind = np.where(is_comparable, self.encoder.mistake, blind)
        if self.risk is not None:
            self.forecast = self.risk.step(state, told, adjustment.vector())

        if self._steps % block_steps(self._profile) == 0:
            starting_concern = np.ones(batch) if starting else np.zeros(batch)
            self._concerns = {guard.STARTING: starting_concern} | self._basic.concerns()
            self._torque = self._basic.torque()
            self.encoding = self.encoder.encode() if self.encoder else None
        self._steps += 1

        return Assessment(
            blind=np.broadcast_to(blind, batch),
            concerns=self._concerns,
            torque=self._torque,
            contact=contact,
            deviation=np.where(untrained, 0.0, self.deviation),
            forecast=self.forecast.withheld((blind != "") | untrained),
            untrained=untrained,
            encoding=self.encoding,
        )

    def _is_untrained(self, told: PolicyCommand) -> Array:
        if told.extras is None or not self._untrained_extras.any():
            return np.zeros(len(told.command), bool)
        defaults = list(self._profile.file.policy.default_extras.values())
        is_changed = np.abs(told.extras - defaults) > 1e-6
        return np.asarray((is_changed & self._untrained_extras).any(axis=1))


def _untrained_extra_commands(profile: Profile, models: Models | None) -> Array:
    """(E,) a mask of the policy's extra commands that stayed at their defaults while the models were trained."""
    policy = profile.file.policy
    if models is None:
        return np.zeros(len(policy.extra_commands), bool)
    varied = policy.varied_commands if models.knows_posture else []
    return np.array([name not in varied for name in policy.extra_commands], bool)
