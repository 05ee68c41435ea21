"""Starts `driver.py`. Give this file to `robot.launch.py` as `driver_launch`."""

import sys
from pathlib import Path

from launch import LaunchDescription
from launch_ros.actions import Node


def generate_launch_description() -> LaunchDescription:
    script = str(Path(__file__).with_name("driver.py"))
    return LaunchDescription([Node(executable=sys.executable, arguments=[script], output="screen")])
