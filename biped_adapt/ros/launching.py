"""The graph as launch actions. Only the launch files import this."""

from pathlib import Path
from typing import Any

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from biped_adapt.robot.parameters import declarations
from biped_adapt.robot.userfile import parse
from biped_adapt.ros.graph import RobotOptions, check, node_specs


def launch_description(schema: type[RobotOptions]) -> LaunchDescription:
    """One launch argument per option, and the nodes that `biped-adapt up` would start."""

    def nodes(context: LaunchContext) -> list[Node]:
        options = parse(schema, {name: context.launch_configurations[name] for name in schema.model_fields})
        check(options)
        files: list[Any] = [str(Path(options.params_file).expanduser())] if options.params_file else []
        return [
            Node(
                package="biped_adapt",
                executable=spec.name,
                name=spec.name,
                namespace=f"/{options.namespace.lstrip('/')}",
                parameters=[*files, {k: ParameterValue(v, value_type=type(v)) for k, v in spec.parameters.items()}],
                output="screen",
                on_exit=Shutdown(reason=f"{spec.name} ended") if spec.essential else None,
            )
            for spec in node_specs(options)
        ]

    arguments = [
        DeclareLaunchArgument(entry.name, default_value=str(entry.default).lower(), description=entry.description)
        for entry in declarations(schema)
    ]
    return LaunchDescription([*arguments, OpaqueFunction(function=nodes)])
