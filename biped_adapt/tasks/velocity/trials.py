"""Velocity tracking in simulation: its scripts and its random walks."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, Field, NonNegativeFloat

from biped_adapt.control.goal_seeking import IDLE, REACHED, WALKING, GoalSeeker
from biped_adapt.control.planar_pose import composed, planar_pose
from biped_adapt.evaluation.exploration import explore
from biped_adapt.evaluation.rollout import Episode
from biped_adapt.evaluation.trials import Guide, Trials
from biped_adapt.pipeline import Pipeline, Step
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import HALTED, Array, Sensors
from biped_adapt.sim.distribution import draw_scenario
from biped_adapt.sim.plant import Plant, Truth
from biped_adapt.sim.postures import draw_posture
from biped_adapt.sim.scripts import draw_script, scripted_commands
from biped_adapt.tasks.velocity.baselines import PILoop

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

    has_goals = any(episode.goal is not None for episode in episodes)
    return _GoalGuide(pipeline, episodes, commands).step if has_goals else step


class _GoalGuide:
    """Steers the robots that have a goal by their estimated pose, and the others by their (B, T, 3) commands."""

    def __init__(self, pipeline: Pipeline, episodes: Sequence[Episode], commands: Array) -> None:
        self._pipeline, self._commands = pipeline, commands
        self._goals = {row: episode.goal for row, episode in enumerate(episodes) if episode.goal is not None}
        self._has_goal = np.array([episode.goal is not None for episode in episodes])
        self._starts_s = np.where(self._has_goal, [episode.script[0, 0] for episode in episodes], np.inf)
        self._halts_s = np.array([episode.halt_s for episode in episodes])
        self._seeker, self._pose = GoalSeeker(pipeline.profile), np.zeros((len(episodes), 3))
        self._seeker.reset(len(episodes))

    def step(self, index: int, measured: Sensors, truth: Truth) -> tuple[Step, dict[str, Array]]:
        seeker, time_s, scripted = self._seeker, index * self._pipeline.profile.period, self._commands[:, index]
        is_halted = time_s >= self._halts_s
        for row in np.flatnonzero((time_s >= self._starts_s) & (seeker.status == IDLE) & ~is_halted).tolist():
            seeker.start(row, composed(self._pose[row], self._goals[row]), self._pose[row])
        is_seeking = seeker.status == WALKING
        seeker.drop(is_halted & is_seeking)
        command = np.where(self._has_goal[:, None], seeker.step(self._pose), scripted)
        step = self._pipeline.step(measured, command, np.where(is_halted, HALTED, ""))
        self._pose = planar_pose(step.state.base_position_w, step.state.orientation)
        wanted = np.where(self._has_goal[:, None], step.told.wanted, scripted)
        return step, {"wanted": wanted, "seeking": is_seeking, "reached": seeker.status == REACHED}


def _draw_episodes(
    rng: np.random.Generator, profile: Profile, robots: int, duration_s: float, severity: float
) -> list[Episode]:
    episodes = []
    for row in range(robots):
        scenario, script = draw_scenario(rng, profile, severity=severity), draw_script(rng, profile, duration_s)
        episodes.append(Episode(scenario, script, row, posture=draw_posture(rng, profile, duration_s)))
    return episodes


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
