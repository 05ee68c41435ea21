"""Loco-manipulation: the hand follows a path in the world while the robot walks."""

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
