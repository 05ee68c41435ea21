"""Steps simulated robots along their velocity commands, or to their goals."""

from collections.abc import Sequence

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.core.planar_pose import composed, planar_pose
from biped_adapt.evaluation.episode import Episode, Guide
from biped_adapt.operator.goal_seeking import IDLE, REACHED, WALKING, GoalSeeker
from biped_adapt.pipeline import Pipeline, Step
from biped_adapt.robot.signals import HALTED, Sensors
from biped_adapt.sim.plant import Plant, Truth
from biped_adapt.sim.scripts import scripted_commands


def guide(pipeline: Pipeline, episodes: Sequence[Episode], steps: int, plant: Plant) -> Guide:
    period = pipeline.profile.period
    commands = scripted_commands([_until_halt(episode) for episode in episodes], period, steps)
    if any(episode.goal is not None for episode in episodes):
        return _GoalGuide(pipeline, episodes, commands).step

    halts_s = np.array([episode.halt_s for episode in episodes])

    def step(index: int, measured: Sensors, truth: Truth) -> tuple[Step, dict[str, Array]]:
        veto = np.where(index * period >= halts_s, HALTED, "")
        return pipeline.step(measured, commands[:, index], veto), {"wanted": commands[:, index]}

    return step


def _until_halt(episode: Episode) -> Array:
    """Its script, with a zero command from the halt on."""
    before_halt = episode.script[episode.script[:, 0] < episode.halt_s]
    return np.vstack([before_halt, [episode.halt_s, 0, 0, 0]])


class _GoalGuide:
    """Steers the robots that have a goal by their estimated pose, and the others by their (B, T, 3) commands."""

    def __init__(self, pipeline: Pipeline, episodes: Sequence[Episode], commands: Array) -> None:
        self._pipeline = pipeline
        self._commands = commands
        self._goals = {row: episode.goal for row, episode in enumerate(episodes) if episode.goal is not None}
        self._has_goal = np.array([episode.goal is not None for episode in episodes])
        self._starts_s = np.where(self._has_goal, [episode.script[0, 0] for episode in episodes], np.inf)
        self._halts_s = np.array([episode.halt_s for episode in episodes])
        self._seeker = GoalSeeker(pipeline.profile)
        self._pose = np.zeros((len(episodes), 3))
        self._seeker.reset(len(episodes))

    def step(self, index: int, measured: Sensors, truth: Truth) -> tuple[Step, dict[str, Array]]:
        seeker = self._seeker
        time_s = index * self._pipeline.profile.period
        scripted = self._commands[:, index]
        is_halted = time_s >= self._halts_s

        starts_now = (time_s >= self._starts_s) & (seeker.status == IDLE) & ~is_halted
        for row in np.flatnonzero(starts_now).tolist():
            goal_w = composed(self._pose[row], self._goals[row])
            seeker.start(row, goal_w, self._pose[row])
        is_seeking = seeker.status == WALKING
        seeker.drop(is_halted & is_seeking)

        command = np.where(self._has_goal[:, None], seeker.step(self._pose), scripted)
        step = self._pipeline.step(measured, command, np.where(is_halted, HALTED, ""))
        self._pose = planar_pose(step.state.base_position_w, step.state.orientation)

        wanted = np.where(self._has_goal[:, None], step.told.wanted, scripted)
        return step, {"wanted": wanted, "seeking": is_seeking, "reached": seeker.status == REACHED}
