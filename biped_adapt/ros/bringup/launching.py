"""The graph as launch actions. Only the launch files import this."""

import os
import signal
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    ExecuteProcess,
    GroupAction,
    IncludeLaunchDescription,
    LogInfo,
    OpaqueFunction,
    RegisterEventHandler,
    SetEnvironmentVariable,
    Shutdown,
)
from launch.event_handlers import OnProcessExit
from launch.events import Shutdown as ShutdownEvent
from launch.launch_description_sources import AnyLaunchDescriptionSource
from launch_ros.actions import Node, PushRosNamespace
from launch_ros.parameter_descriptions import ParameterValue

from biped_adapt.core.parameters import declarations
from biped_adapt.core.userfile import parse
from biped_adapt.ros.bringup.claims import sole_stack
from biped_adapt.ros.bringup.graph import SIMULATORS, NodeSpec, Options, RobotOptions, check, node_specs, rviz_command
from biped_adapt.ros.bringup.ros_domain import VARIABLE, ros_domain
from biped_adapt.ros.bringup.running import POLL_S, notices
from biped_adapt.ros.bringup.terminal import Terminal

_terminal = cache(Terminal)  # one launch may include several robots


def _claim_robot(options: Options, domain: int, nodes: list[Node]) -> list[Action]:
    """Raises if another stack has it. Returns the actions that give it up when the last node has ended."""
    claim = ExitStack()
    running = set(nodes)
    claim.enter_context(sole_stack(options, domain, f"kill -INT -{os.getpgrp()}"))  # as Ctrl-C, to every node

    def on_exit(event: Any, _: LaunchContext) -> None:
        running.discard(event.action)
        if not running:
            claim.close()

    return [RegisterEventHandler(OnProcessExit(on_exit=on_exit))]


def _watch_terminal(context: LaunchContext, options: Options, controller: Node) -> None:
    """Launch itself would die with its terminal, and leave the nodes to the same signal."""
    terminal = _terminal()

    def look(was_lost: bool) -> None:
        is_lost = terminal.is_lost()
        if is_lost and not was_lost and not context.is_shutdown:
            if not options.outlives_terminal:
                context.emit_event_sync(ShutdownEvent(reason="the terminal has closed"))
            elif controller.process_details and controller.return_code is None:
                os.kill(controller.process_details["pid"], signal.SIGHUP)
        context.asyncio_loop.call_later(POLL_S, look, is_lost)

    context.asyncio_loop.call_later(POLL_S, look, False)


def _node_action(spec: NodeSpec, options: Options) -> Node:
    files: list[Any] = [str(Path(options.params_file).expanduser())] if options.params_file else []
    # With its type given, launch does not take a text such as "off" for a boolean.
    values = {name: ParameterValue(value, value_type=type(value)) for name, value in spec.parameters.items()}
    return Node(
        package="biped_adapt",
        executable=spec.name,
        name=spec.name,
        namespace=options.absolute_namespace,
        parameters=[*files, values],
        remappings=options.remappings(),
        output="screen",
        sigterm_timeout="10",  # launch's own 5 s leave no time to exit after winding down
        on_exit=Shutdown(reason="the simulation ended") if spec.name in SIMULATORS else None,
    )


def _driver_action(options: RobotOptions) -> Action:
    source = AnyLaunchDescriptionSource(str(Path(options.driver_launch).expanduser().absolute()))
    namespace = PushRosNamespace(options.absolute_namespace)
    # The driver's arguments may have the names of ours, and mean something else.
    return GroupAction([namespace, IncludeLaunchDescription(source)], forwarding=False)


def _stack_actions(context: LaunchContext, schema: type[Options]) -> list[Action]:
    options = parse(schema, {name: context.launch_configurations[name] for name in schema.model_fields})
    check(options)
    nodes = {spec.name: _node_action(spec, options) for spec in node_specs(options)}
    domain = ros_domain(options)

    actions = _claim_robot(options, domain, list(nodes.values()))
    actions += [LogInfo(msg=notice) for notice in notices(options, domain)]
    actions += [SetEnvironmentVariable(VARIABLE, str(domain)), *nodes.values()]
    _watch_terminal(context, options, nodes["joint_controller"])
    if options.rviz:
        actions.append(ExecuteProcess(cmd=rviz_command(options), output="log"))
    if isinstance(options, RobotOptions) and options.driver_launch:
        actions.append(_driver_action(options))
    return actions


def launch_description(schema: type[Options]) -> LaunchDescription:
    """One launch argument per option, and the nodes that `biped-adapt up` would start."""
    arguments = [
        DeclareLaunchArgument(entry.name, default_value=str(entry.default).lower(), description=entry.description)
        for entry in declarations(schema)
    ]
    stack = OpaqueFunction(function=lambda context: _stack_actions(context, schema))
    return LaunchDescription([*arguments, stack])
