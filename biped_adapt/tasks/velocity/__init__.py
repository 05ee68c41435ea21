"""The base tracks a velocity."""

from biped_adapt.robot.signals import AXES
from biped_adapt.tasks.interface import Task
from biped_adapt.tasks.velocity.loop import VelocityLoop

TASK = Task("velocity", "strider", AXES, ("velocity_error", "m/s"), VelocityLoop)
