"""The graph as launch actions. Only the launch files import this."""

from pathlib import Path
from typing import Any

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    ExecuteProcess,
    GroupAction,
    IncludeLaunchDescription,
    OpaqueFunction,
    Shutdown,
)
from launch.launch_description_sources import AnyLaunchDescriptionSource
from launch_ros.actions import Node, PushRosNamespace
from launch_ros.parameter_descriptions import ParameterValue

from biped_adapt.robot.parameters import declarations
from biped_adapt.robot.userfile import parse
from biped_adapt.ros.bringup.graph import SIMULATORS, Options, RobotOptions, check, node_specs, rviz_command


def launch_description(schema: type[Options]) -> LaunchDescription:
    """One launch argument per option, and the nodes that `biped-adapt up` would start."""

    def nodes(context: LaunchContext) -> list[Action]:
        options = parse(schema, {name: context.launch_configurations[name] for name in schema.model_fields})
        check(options)
        files: list[Any] = [str(Path(options.params_file).expanduser())] if options.params_file else []
        actions: list[Action] = [
            Node(
                package="biped_adapt",
                executable=spec.name,
                name=spec.name,
                namespace=f"/{options.namespace.lstrip('/')}",
                parameters=[*files, {k: ParameterValue(v, value_type=type(v)) for k, v in spec.parameters.items()}],
                remappings=options.remappings(),
                output="screen",
                sigterm_timeout="10",  # launch's own 5 s leave no time to exit after winding down
                on_exit=Shutdown(reason="the simulation ended") if spec.name in SIMULATORS else None,
            )
            for spec in node_specs(options)
        ]
        if options.rviz:
            actions.append(ExecuteProcess(cmd=rviz_command(options), output="log"))
        if isinstance(options, RobotOptions) and options.driver_launch:
            source = AnyLaunchDescriptionSource(str(Path(options.driver_launch).expanduser().absolute()))
            namespace = PushRosNamespace(f"/{options.namespace.lstrip('/')}")
            # The driver's arguments may have the names of ours, and mean something else.
            actions.append(GroupAction([namespace, IncludeLaunchDescription(source)], forwarding=False))
        return actions

    arguments = [
        DeclareLaunchArgument(entry.name, default_value=str(entry.default).lower(), description=entry.description)
        for entry in declarations(schema)
    ]
    return LaunchDescription([*arguments, OpaqueFunction(function=nodes)])
