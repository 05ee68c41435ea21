"""Steps simulated robots along their hands' paths, and measures the hands' true errors."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from biped_adapt.core import poses
from biped_adapt.core.arrays import Array
from biped_adapt.estimation.actual_posture import actual
from biped_adapt.evaluation.episode import AXIS_ERRORS, Episode, Guide
from biped_adapt.pipeline import Pipeline, Step
from biped_adapt.robot.signals import AXES, RobotState, Sensors
from biped_adapt.sim.motion_capture import MotionCapture
from biped_adapt.sim.plant import Plant, Truth
from biped_adapt.tasks.hand.actor import HandActor
from biped_adapt.tasks.hand.path import along
from biped_adapt.tasks.hand.shapes import placed
from biped_adapt.tasks.hand.signals import AHEAD_S


def guide(pipeline: Pipeline, episodes: Sequence[Episode], steps: int, plant: Plant) -> Guide:
    return _HandGuide(pipeline, episodes, steps, plant).step


class _HandGuide:
    """Gives the first hand its goal in each step, and the pipeline what motion capture sees."""

    def __init__(self, pipeline: Pipeline, episodes: Sequence[Episode], steps: int, plant: Plant) -> None:
        self._pipeline = pipeline
        self._hand = cast(HandActor, pipeline.actor).first
        self._period = plant.profile.period
        self._no_velocity = np.zeros((len(episodes), len(AXES)))

        rest_w = self._hand.kinematics.rest_b.copy()
        rest_w[2] += plant.base_height
        times = np.arange(steps)[:, None] * self._period + AHEAD_S
        paths_w = [placed(episode.script, rest_w) for episode in episodes]
        self._goals_w = np.array([along(path_w, times) for path_w in paths_w], np.float32)
        """(B, steps, len(AHEAD_S), 7)."""

        seeds = [episode.seed for episode in episodes]
        self._tracker = MotionCapture(plant.profile, seeds) if episodes[0].tracked else None

    def step(self, index: int, measured: Sensors, truth: Truth) -> tuple[Step, dict[str, Array]]:
        self._pass_on_captures(index, measured, truth)
        ahead_w = self._goals_w[:, index].astype(float)
        self._hand.ahead_w = ahead_w
        step = self._pipeline.step(measured, self._no_velocity)
        return step, {"wanted": step.told.wanted, **self._errors(ahead_w[:, 0], step.state, truth)}

    def _pass_on_captures(self, index: int, measured: Sensors, truth: Truth) -> None:
        if self._tracker is None:
            return
        samples_before_last = np.arange(len(measured.dt))[::-1]
        sample_times = index * self._period - samples_before_last * measured.dt
        for seen in self._tracker.step(sample_times, truth):
            self._pipeline.estimation.measure(seen.time, seen.base_position_w, seen.orientation, self._no_velocity)
            self._hand.estimator.measure(seen.time, cast(Array, seen.hand_w))

    def _errors(self, goal_w: Array, state: RobotState, truth: Truth) -> dict[str, Array]:
        """By their columns of runs.csv.

        The errors in odom are of the true hand on the base that the stack believes in. That is how far it would miss
        a goal from the robot's own camera.
        """
        arm = self._hand.kinematics
        in_world = poses.difference(truth.hand_w(arm), goal_w)

        odom = actual(state, self._pipeline.estimation.follower.value)
        hand_in_odom = arm.hand_w(truth.position[:, -1], odom.base_position_w, odom.orientation)
        in_odom = poses.difference(hand_in_odom, goal_w)

        errors = {"ee_error": in_world[:, :3], "ee_odom_error": in_odom[:, :3]}
        if arm.has_orientation:
            errors["ee_angle_error"] = in_world[:, 3:]
            errors["ee_odom_angle_error"] = in_odom[:, 3:]
            errors[AXIS_ERRORS] = in_world
        return errors
