"""Judges the robot's state once a step, from onboard signals alone."""

from dataclasses import dataclass

import numpy as np

from biped_adapt.adaptation import guard, thresholds
from biped_adapt.adaptation.assessment.contact import Contact, ContactDetector
from biped_adapt.adaptation.assessment.encoder import BehaviorEncoder, Encoding
from biped_adapt.adaptation.assessment.risk import FallRisk, Forecast, has_risk_network
from biped_adapt.adaptation.assessment.vitals import Vitals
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

    blind: Array  # (B,) why the robot's signals cannot be acted on at all, or empty
    concerns: Concerns  # the `SHARED` ones, and `STANDING`
    torque: Array  # (B,) the largest RMS torque of any motor outside the free arms, as a share of its limit
    contact: Contact
    deviation: Array  # (B,) the latent one, or zero without models
    forecast: Forecast  # with no chance of a fall, where there is no risk network or the robot is blind
    untrained: Array | bool = False  # (B,) whether an extra command has a value that the models have never seen
    encoding: Encoding | None = None  # only for the behavior adapter

    def shared(self, params: GuardParameters, usual_torque: float = 0.0) -> Concerns:
        """What concerns any adapter with those parameters.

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
        policy = profile.file.policy
        trained = policy.varied_commands if models and models.knows_posture else []
        self._untrained_extras = np.array(
            [models is not None and name not in trained for name in policy.extra_commands]
        )
        self.reset(1)

    def reset(self, batch: int) -> None:
        self._vitals = Vitals(self._profile, batch)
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
        """(B,) the latent one, or zero without models."""
        return self.encoding.deviation if self.encoding else np.zeros(len(self.forecast.least))

    def step(self, state: RobotState, told: PolicyCommand, adjustment: GainAdjustment) -> Assessment:
        """`adjustment` is what the behavior adapter asked for in the last step."""
        batch = len(state.position)
        starting = self._steps * self._profile.period < self._limits.starting_s
        velocity = planar_velocity(state.orientation, state.linear_velocity_b, state.angular_velocity_b)
        contact = self._contact.step(velocity, told, starting)
        self._vitals.step(state)
        blind = np.char.add(np.where(state.suspect == "", "", "sensor: "), state.suspect)
        untrained = self._is_untrained(told)
        if self.encoder is not None:
            self.encoder.step(state, told)
            blind = np.where((blind == "") & ~untrained, self.encoder.mistake, blind)
        if self.risk is not None:
            self.forecast = self.risk.step(state, told, adjustment.vector())

        if self._steps % block_steps(self._profile) == 0:
            self._concerns = {guard.STARTING: np.full(batch, float(starting))} | self._vitals.concerns()
            self._torque = self._vitals.torque()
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
        changed = np.abs(told.extras - [*self._profile.file.policy.default_extras.values()]) > 1e-6
        return np.asarray((changed & self._untrained_extras).any(axis=1))
