"""The stack's ROS domain, which must not be that of a Unitree's own DDS traffic. Both are 0 unless they are set."""

import os

from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.ros.bringup.graph import Options, RobotOptions

VARIABLE = "ROS_DOMAIN_ID"
BESIDE_A_UNITREE = 7  # the stack's domain if the robot has ROS's default


def ros_domain(options: Options) -> int:
    """The user's if there is one. Otherwise ROS's default, unless the robot is there."""
    robot_domain = options.domain if isinstance(options, RobotOptions) and options.driver == "unitree" else None
    given = os.environ.get(VARIABLE, "").strip()
    if not given:
        return BESIDE_A_UNITREE if robot_domain == 0 else 0
    if not given.isdecimal():
        raise BipedAdaptError(f"{VARIABLE} is '{given}', and must be a whole number")
    if int(given) == robot_domain:
        other = 0 if robot_domain == BESIDE_A_UNITREE else BESIDE_A_UNITREE
        raise BipedAdaptError(
            f"{VARIABLE} is {robot_domain}, which is the robot's own DDS domain: "
            f"`export {VARIABLE}={other}` here, and wherever you run other ROS commands and nodes"
        )
    return int(given)


def domain_notice(domain: int) -> str:
    """What the user must do to reach a stack in this domain, or nothing."""
    if domain == 0 or os.environ.get(VARIABLE, "").strip():
        return ""
    return (
        f"ROS is on domain {domain}, apart from the robot's. Other ROS commands and nodes, "
        f"an estop too, reach the stack only after `export {VARIABLE}={domain}`"
    )
