"""What the stack is to be, for `biped-adapt up` and the launch files alike. This package needs no ROS.

The user's `options` are first passed through the `checks`. They then become the `specs` of the nodes to start.
"""

from biped_adapt.ros.bringup.graph.checks import check
from biped_adapt.ros.bringup.graph.names import (
    BRIDGE,
    LISTENERS,
    SIMULATORS,
    UNITREE,
    check_namespace,
    parse_remappings,
    remapping_arguments,
)
from biped_adapt.ros.bringup.graph.options import PI, Adapt, Options, RobotOptions, SimOptions
from biped_adapt.ros.bringup.graph.specs import NodeSpec, node_specs, rviz_command

__all__ = [
    "BRIDGE",
    "LISTENERS",
    "PI",
    "SIMULATORS",
    "UNITREE",
    "Adapt",
    "NodeSpec",
    "Options",
    "RobotOptions",
    "SimOptions",
    "check",
    "check_namespace",
    "node_specs",
    "parse_remappings",
    "remapping_arguments",
    "rviz_command",
]
