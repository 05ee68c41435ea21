"""A robot that is only a gain, a lag and a drift, so that a tracker can be tried on one that its model gets wrong."""

from dataclasses import replace

import numpy as np

from biped_adapt.adaptation.assessment.assessor import Assessor
from biped_adapt.policy.policy import PolicyParameters, Steering
from biped_adapt.robot.signals import NO_VETO, GainAdjustment
from test.helpers import resting_state


class Toy:
    """Its velocity follows `gain * command + drift` with a first-order lag. Its feet take turns to carry it.

    A test may set `changes`, which replace fields of its state, and a `forecast`, which replaces the assessor's.
    """

    def __init__(self, profile, adapter, gain=1.0, drift=(0, 0, 0), lag_s=0.3):
        self.profile = profile
        self.adapter = adapter
        self.assessor = Assessor(profile)
        self.gain = gain
        self.drift = np.array(drift, float)
        self.lag_s = lag_s
        self.steering = Steering(profile)
        self.limits = PolicyParameters()
        self.velocity = np.zeros(3)
        self.place = 0j
        self.heading = 0.0
        self.lean = 0.0
        self.correction = None
        self.steps = 0
        self.changes = {}
        self.forecast = None

    def state(self):
        half_yaw = self.heading / 2
        half_lean = self.lean / 2
        yaw = np.array([np.cos(half_yaw), np.sin(half_yaw)])
        lean = np.array([np.cos(half_lean), np.sin(half_lean)])
        standing_foot = 2 * self.steps // self.profile.stride_steps % 2
        state = replace(
            resting_state(self.profile),
            orientation=np.array([[yaw[0] * lean[0], -yaw[1] * lean[1], yaw[0] * lean[1], yaw[1] * lean[0]]]),
            linear_velocity_b=self.velocity[None] * [1, 1, 0],
            angular_velocity_b=self.velocity[None] * [0, 0, 1],
            base_position_w=np.array([[self.place.real, self.place.imag, 0]]),
            foot_load=np.eye(2)[None, standing_foot],
        )
        return replace(state, **self.changes)

    def run(self, seconds, wanted, veto=NO_VETO):
        """Returns the velocities."""
        period = self.profile.period
        gains = GainAdjustment.none(1, len(self.profile.joint_names))
        seen = []
        for _ in range(round(seconds / period)):
            state = self.state()
            self.told = self.steering.step(state, np.array([wanted], float), self.correction, self.limits, veto)
            assessment = self.assessor.step(state, self.told, gains)
            assessment = replace(assessment, forecast=self.forecast or assessment.forecast)
            self.correction = self.adapter.step(state, self.told, gains, assessment)
            goal = self.gain * self.told.command[0] + self.drift
            self.velocity = self.velocity + (goal - self.velocity) * period / self.lag_s
            self.place += complex(*self.velocity[:2]) * np.exp(1j * self.heading) * period
            self.heading += self.velocity[2] * period
            self.steps += 1
            seen.append(self.velocity)
        return np.array(seen)
