"""Steps simulated robots along their hands' paths, and measures the hands' true errors."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from biped_adapt.core import poses
from biped_adapt.core.arrays import Array
from biped_adapt.estimation.actual_posture import actual
from biped_adapt.evaluation.episode import AXIS_ERRORS, Episode, Guide
from biped_adapt.pipeline import Pipeline, Step
from biped_adapt.robot.signals import AXES, Sensors
from biped_adapt.sim.motion_capture import MotionCapture
from biped_adapt.sim.plant import Plant, Truth
from biped_adapt.tasks.hand import TASK
from biped_adapt.tasks.hand.actor import HandActor
from biped_adapt.tasks.hand.path import along
from biped_adapt.tasks.hand.shapes import placed
from biped_adapt.tasks.hand.signals import AHEAD_S


def guide(pipeline: Pipeline, episodes: Sequence[Episode], steps: int, plant: Plant) -> Guide:
    """Gives the first hand its goal, and the pipeline what motion capture sees.

    The errors in odom are of the true hand on the base that the stack believes in. That is how far it would miss a
    goal from the robot's own camera.
    """
    hand = cast(HandActor, pipeline.actor).first
    period = plant.profile.period
    still = np.zeros((len(episodes), len(AXES)))
    arm = hand.kinematics
    times = np.arange(steps)[:, None] * period + AHEAD_S
    rest_w = arm.rest_b + plant.base_height * np.eye(7)[2]
    goals_w = np.array([along(placed(episode.script, rest_w), times) for episode in episodes], np.float32)
    tracker = MotionCapture(plant.profile, [episode.seed for episode in episodes]) if episodes[0].tracked else None

    def step(index: int, measured: Sensors, truth: Truth) -> tuple[Step, dict[str, Array]]:
        sampled = index * period - np.arange(len(measured.dt))[::-1] * measured.dt
        for seen in tracker.step(sampled, truth) if tracker else ():
            pipeline.estimation.measure(seen.time, seen.base_position_w, seen.orientation, still)
            hand.estimator.measure(seen.time, cast(Array, seen.hand_w))
        hand.ahead_w = goals_w[:, index].astype(float)
        done = pipeline.step(measured, still)

        odom = actual(done.state, pipeline.estimation.follower.value)
        in_world = poses.difference(truth.hand_w(arm), hand.ahead_w[:, 0])
        in_odom = poses.difference(
            arm.hand_w(truth.position[:, -1], odom.base_position_w, odom.orientation), hand.ahead_w[:, 0]
        )
        errors = {TASK.error[0]: in_world[:, :3], "ee_odom_error": in_odom[:, :3]}
        if arm.has_orientation:
            errors |= {"ee_angle_error": in_world[:, 3:], "ee_odom_angle_error": in_odom[:, 3:], AXIS_ERRORS: in_world}
        return done, {"wanted": done.told.wanted, **errors}

    return step
