"""Loco-manipulation: the hand follows a path in the world while the robot walks.

The modules, from an operator's path to the joints:

    guided                takes an operator's paths, and says what is wrong with them
    path                  checks and keeps one hand's path, and gives its goal for the next second
    actor                 the order of a step, for each hand:
      estimator             where the hand is
      controller            the arm's angles for the goal, by `inverse_kinematics` and within its `clearance`
      base_steering         the velocity command that takes the base along
    signals               what the controller reports of a step
    loop                  makes of that report a task for the reference adapter, which answers with a shift of the goal

`shapes` has the paths for benchmarks and training. Poses are (..., 7) and their differences (..., 6), as in
`core/poses.py`. `ee` in a topic's or a column's name is the end effector, which is the hand.
"""

from biped_adapt.core.poses import POSE_AXES
from biped_adapt.tasks.hand.actor import HandActor
from biped_adapt.tasks.hand.guided import GuidedHands
from biped_adapt.tasks.hand.loop import HandLoop
from biped_adapt.tasks.hand.parameters import HandParameters
from biped_adapt.tasks.hand.path import PathParameters
from biped_adapt.tasks.hand.signals import REACH
from biped_adapt.tasks.interface import Task

TASK = Task(
    name=HandLoop.folder,
    robot="strider_arm",
    axes=POSE_AXES,
    error=("ee_error", "m"),
    loop=HandLoop,
    actor=HandActor,
    follower=GuidedHands,
    parameters=(HandParameters, PathParameters),
    detail=REACH,
    level_ground=True,
    more_errors={"ee_angle_error": "rad", "ee_odom_error": "m", "ee_odom_angle_error": "rad"},
)
