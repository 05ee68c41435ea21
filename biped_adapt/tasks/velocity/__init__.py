"""The task in which the base tracks a velocity. `loop.py` is the place to start."""

from biped_adapt.robot.signals import AXES
from biped_adapt.tasks.interface import Task
from biped_adapt.tasks.velocity.loop import VelocityLoop

TASK = Task(name="velocity", robot="strider", axes=AXES, error=("velocity_error", "m/s"), loop=VelocityLoop)
