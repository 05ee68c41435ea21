"""The modes of a robot. `motors/modes.py` switches between them."""

from enum import Enum


class Mode(str, Enum):
    PASSIVE = "passive"  # the joints are damped
    STAND = "stand"  # they hold the default pose
    WALK = "walk"  # the policy moves them
    FAULT = "fault"  # they are damped after a failed check, until `stop`
