"""The stack for a hardware driver. It starts passive, with the calibrator and both adapters only observing."""

from launch import LaunchDescription

from biped_adapt.ros.bringup.graph import RobotOptions
from biped_adapt.ros.bringup.launching import launch_description


def generate_launch_description() -> LaunchDescription:
    return launch_description(RobotOptions)
