"""Loco-manipulation: the hand follows a path in the world while the robot walks."""

from biped_adapt.robot.payloads import XYZ
from biped_adapt.tasks.hand.actor import GuidedHand, HandActor
from biped_adapt.tasks.hand.controller import HandParameters
from biped_adapt.tasks.hand.loop import HandLoop
from biped_adapt.tasks.hand.path import PathParameters
from biped_adapt.tasks.hand.signals import REACH
from biped_adapt.tasks.interface import Task

TASK = Task(
    HandLoop.folder,
    __name__,
    "strider_arm",
    XYZ,
    ("ee_error", "m"),
    HandLoop,
    HandActor,
    GuidedHand,
    parameters=(HandParameters, PathParameters),
    detail=REACH,
    level_ground=True,
)
