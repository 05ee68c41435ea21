"""The stack with the MuJoCo bridge. `--show-args` lists the arguments."""

from launch import LaunchDescription

from biped_adapt.ros.bringup.graph import SimOptions
from biped_adapt.ros.bringup.launching import launch_description


def generate_launch_description() -> LaunchDescription:
    return launch_description(SimOptions)
