"""Velocity tracking in simulation: its scripts, and its PI baseline."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, Field, NonNegativeFloat

from biped_adapt.adaptation.history import History, stride_weights
from biped_adapt.evaluation.exploration import explore
from biped_adapt.evaluation.rollout import Episode
from biped_adapt.evaluation.trials import Guide, Trials
from biped_adapt.pipeline import Pipeline, Step
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.rotations import planar_velocity
from biped_adapt.robot.signals import AXES, HALTED, Array, GainAdjustment, PolicyCommand, RobotState, Sensors
from biped_adapt.sim.distribution import draw_scenario
from biped_adapt.sim.plant import Plant, Truth
from biped_adapt.sim.scripts import draw_script, scripted_commands

_Rows = list[tuple[NonNegativeFloat, float, float, float]]


def _in_order(rows: _Rows) -> _Rows:
    if any(later[0] <= earlier[0] for earlier, later in pairwise(rows)):
        raise ValueError("the start times must increase")
    return rows


def _guide(pipeline: Pipeline, episodes: Sequence[Episode], steps: int, plant: Plant) -> Guide:
    halts_s, period = np.array([episode.halt_s for episode in episodes]), pipeline.profile.period
    scripts = [np.vstack([e.script[e.script[:, 0] < e.halt_s], [e.halt_s, 0, 0, 0]]) for e in episodes]
    commands = scripted_commands(scripts, period, steps)

    def step(index: int, measured: Sensors, truth: Truth) -> tuple[Step, dict[str, Array]]:
        veto = np.where(index * period >= halts_s, HALTED, "")
        return pipeline.step(measured, commands[:, index], veto), {"wanted": commands[:, index]}

    return step


def _draw_episodes(rng: np.random.Generator, profile: Profile, robots: int, duration_s: float) -> list[Episode]:
    return [Episode(draw_scenario(rng, profile), draw_script(rng, profile, duration_s), row) for row in range(robots)]


class PILoop:
    """On the stride-averaged error, with anti-windup."""

    def __init__(self, profile: Profile, gains: Array) -> None:
        self._profile, self._weights = profile, stride_weights(profile)
        self._kp, self._ki = gains
        self.reset(1)

    def reset(self, batch: int) -> None:
        self._errors, self._integral = History(batch, len(self._weights), len(AXES)), np.zeros((batch, len(AXES)))

    def step(self, state: RobotState, told: PolicyCommand, adjustment: GainAdjustment) -> Array:
        self._errors.push(
            told.wanted - planar_velocity(state.orientation, state.linear_velocity_b, state.angular_velocity_b)
        )
        error = self._weights @ self._errors.window
        low, high = self._profile.command_min - told.wanted, self._profile.command_max - told.wanted
        output = self._kp * error + self._integral
        winding_up = np.where(error > 0, output >= high, output <= low)
        self._integral = self._integral + self._ki * error * self._profile.period * ~winding_up
        return np.clip(self._kp * error + self._integral, low, high)


TRIALS = Trials(
    suite="core",
    key="scripts",
    script=Annotated[_Rows, Field(min_length=1), AfterValidator(_in_order)],
    rows=lambda script, _: np.array(script),
    guide=_guide,
    draw_episodes=_draw_episodes,
    draw_gentle=partial(draw_script, reach=0.5),
    explore=explore,
    pi=PILoop,
)
