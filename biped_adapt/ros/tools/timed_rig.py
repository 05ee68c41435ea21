"""Runs a `TimedBridge` in this process, and plays its operator. Seconds are simulated ones, but for timeouts."""

import gc
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import IO

import numpy as np
import rclpy
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Bool
from std_srvs.srv import Trigger

from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.evaluation.tasks.trials import trials_of
from biped_adapt.robot.mode import Mode
from biped_adapt.ros.bringup.graph import BRIDGE, SimOptions, node_specs
from biped_adapt.ros.bringup.supervisor import Process, ros_arguments, start_child
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.conversions import write_twist
from biped_adapt.ros.messages.paths import write_path
from biped_adapt.ros.runtime.process import make_executor
from biped_adapt.ros.tools.operator import TIMEOUT_S
from biped_adapt.ros.tools.timed_bridge import TimedBridge
from biped_adapt.tasks import TASKS
from biped_adapt.tasks.interface import Task

SETTLE_S = 3.0  # after a start, before anything is timed
MOMENT_S = 0.2  # for what was sent to arrive
_COMMAND_EVERY_S = 0.1
_WATCH_EVERY_S = 1.0
_SLOWEST_SIMULATION = 5  # wall seconds to a simulated one, beyond which a wait is given up


class TimedRig:
    def __init__(self, bridge: TimedBridge, echo: Process, task: Task) -> None:
        self.bridge = bridge
        self.echo = echo
        self.watch: Callable[[], None] = lambda: None
        """It is called now and then, and may raise to end a wait."""
        self._trials = trials_of(task)
        self._follows_path = False
        self._script = np.zeros((1, 4))  # rows of a time, and the command from then on
        self._script_start_s = 0.0

        self._path_publisher = bridge.advertise(topics.EE_PATH) if task.follower else None
        bridge.listen(topics.FOLLOWED_PATH, self._on_followed_path)
        self.executor = make_executor()
        self.executor.add_node(bridge)
        self._command_publisher = bridge.advertise(topics.CMD_VEL)
        self.estop = bridge.create_publisher(Bool, topics.ESTOP.name, topics.LATCHED)
        self._clients = {name: bridge.create_client(Trigger, name) for name in ("stop", "stand", "walk")}
        bridge.every(_COMMAND_EVERY_S, self._send_command)
        bridge.every(_WATCH_EVERY_S, lambda: self.watch())

    def run_until(self, done: Callable[[], object], what: str, timeout_s: float = TIMEOUT_S) -> None:
        deadline = time.monotonic() + timeout_s
        while not done():
            self.bridge.run_once(self.executor)
            if time.monotonic() > deadline:
                raise BipedAdaptError(f"gave up waiting for {what}")

    def run_for(self, seconds: float) -> None:
        end = self.bridge.simulated_s + seconds
        timeout_s = TIMEOUT_S + _SLOWEST_SIMULATION * seconds
        self.run_until(lambda: self.bridge.simulated_s >= end, "the simulation", timeout_s)

    def require_walking(self) -> None:
        if self.bridge.mode != Mode.WALK:
            raise BipedAdaptError("the walk ended in a fault, as it does when this computer stalls for 60 ms")

    def start_walking(self, seconds: float) -> None:
        """From any mode."""
        deadline = time.monotonic() + TIMEOUT_S
        for service in self._clients:
            self._call_until_accepted(service, deadline)
            self.run_for(MOMENT_S)
        self.start_script(seconds)

    def start_script(self, seconds: float) -> None:
        """The same random commands or path each time, for that long after they have settled."""
        profile = self.bridge.profile
        rows = self._trials.draw_gentle(np.random.default_rng(0), profile, seconds + SETTLE_S)
        if self._path_publisher is None:
            self._script = rows
            self._script_start_s = self.bridge.simulated_s
        else:
            self._path_publisher.publish(write_path(rows, profile.file.base_link))

        self.run_for(SETTLE_S)
        self.require_walking()
        if self._path_publisher is not None and not self._follows_path:
            raise BipedAdaptError("the robot does not follow its path")

    def _call_until_accepted(self, service: str, deadline: float) -> None:
        client = self._clients[service]
        self.run_until(client.service_is_ready, service)
        while True:
            call = client.call_async(Trigger.Request())
            self.run_until(call.done, f"an answer from {service}")
            if call.result().success:
                return
            if self.bridge.mode == Mode.FAULT or time.monotonic() > deadline:
                raise BipedAdaptError(call.result().message)
            self.run_for(MOMENT_S)

    def _on_followed_path(self, message: PointCloud2) -> None:
        self._follows_path = message.width > 0

    def _send_command(self) -> None:
        row = np.searchsorted(self._script[:, 0], self.bridge.simulated_s - self._script_start_s) - 1
        command = self._script[row, 1:] if row >= 0 else np.zeros(3)
        self._command_publisher.publish(write_twist(command))


@contextmanager
def timed_rig(options: SimOptions, log: IO[str]) -> Iterator[TimedRig]:
    """With the echo node as a child. The stack's other nodes are the caller's to start."""
    spec = next(spec for spec in node_specs(options) if spec.name == BRIDGE)
    spec.parameters["autostart"] = False
    arguments = ros_arguments(spec, options)
    with ExitStack() as cleanup:
        rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)
        cleanup.callback(rclpy.try_shutdown)
        echo = start_child([sys.executable, "-m", "biped_adapt.ros.tools.echo", *arguments], log)
        cleanup.callback(echo.wait)
        cleanup.callback(echo.kill)

        rig = TimedRig(TimedBridge(), echo, TASKS[options.task])
        cleanup.callback(rig.bridge.destroy_node)
        cleanup.callback(rig.executor.shutdown)
        cleanup.callback(rig.bridge.log.close)
        gc.collect()
        gc.freeze()
        yield rig
