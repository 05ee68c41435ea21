"""A robot that is only a gain, a lag and a drift, so that a tracker can be tried on one that its model gets wrong."""

from dataclasses import replace

import numpy as np

from biped_adapt.adaptation.assessment.assessor import Assessor
from biped_adapt.policy.policy import PolicyParameters, Steering
from biped_adapt.robot.signals import NO_VETO, GainAdjustment
from test.helpers import resting_state


class Toy:
    def __init__(self, profile, adapter, gain=1.0, drift=(0, 0, 0), lag_s=0.3):
        self.profile, self.adapter, self.assessor = profile, adapter, Assessor(profile)
        self.gain, self.drift, self.lag_s = gain, np.array(drift, float), lag_s
        self.steering, self.limits = Steering(profile), PolicyParameters()
        self.velocity, self.place, self.heading, self.lean = np.zeros(3), 0j, 0.0, 0.0
        self.correction, self.steps, self.changes, self.forecast = None, 0, {}, None

    def state(self):
        half_yaw, half_lean = self.heading / 2, self.lean / 2
        yaw, lean = np.array([np.cos(half_yaw), np.sin(half_yaw)]), np.array([np.cos(half_lean), np.sin(half_lean)])
        state = replace(
            resting_state(self.profile),
            orientation=np.array([[yaw[0] * lean[0], -yaw[1] * lean[1], yaw[0] * lean[1], yaw[1] * lean[0]]]),
            linear_velocity_b=self.velocity[None] * [1, 1, 0],
            angular_velocity_b=self.velocity[None] * [0, 0, 1],
            base_position_w=np.array([[self.place.real, self.place.imag, 0]]),
            foot_load=np.eye(2)[None, 2 * self.steps // self.profile.stride_steps % 2],
        )
        return replace(state, **self.changes)

    def run(self, seconds, wanted, veto=NO_VETO):
        """Returns the velocities."""
        period, gains, seen = self.profile.period, GainAdjustment.none(1, len(self.profile.joint_names)), []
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
