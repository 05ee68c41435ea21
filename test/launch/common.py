from launch import LaunchDescription
from launch.actions import IncludeLaunchDescription
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch_ros.substitutions import FindPackageShare
from launch_testing.actions import ReadyToTest


def describe(launch_file, **arguments):
    """The installed launch file, as `ros2 launch` would find it."""
    source = PythonLaunchDescriptionSource([FindPackageShare("biped_adapt"), f"/launch/{launch_file}"])
    return LaunchDescription([IncludeLaunchDescription(source, launch_arguments=arguments.items()), ReadyToTest()])
