"""Starts the graph's processes without ROS's launch system, and leaves none behind."""

import contextlib
import ctypes
import importlib.util
import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Collection, Mapping
from functools import partial
from pathlib import Path
from types import TracebackType
from typing import IO

from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.ros.bringup.graph import (
    SIMULATORS,
    UNITREE,
    NodeSpec,
    Options,
    node_specs,
    remapping_arguments,
    rviz_command,
)

_GRACE_S = 5.0  # that a node gets to end by itself
_SAME_KEY_S = 0.1  # within which a second Ctrl-C is the same key, passed on by a parent
_EXIT_POLL_S = 0.02
_PR_SET_PDEATHSIG = 1  # Linux's request for a signal at the parent's death
Process = subprocess.Popen[bytes]
KEEPS_NO_STATE: dict[str, dict[str, object]] = {
    "reference_optimizer": {"state_file": ""},
    "calibrator": {"state_file": ""},
}
"""The `extra` of a walk that nobody resumes, which must leave the user's saved states alone."""


def require_ros() -> None:
    if importlib.util.find_spec("rclpy") is None:
        raise BipedAdaptError(
            "rclpy is missing: source your ROS 2 installation, or install this package with its [ros] extra"
        )


def _detach(signal_if_orphaned: int) -> None:
    """Leave the terminal's process group, and have the kernel end this child if the supervisor is killed outright.

    A session of its own would give the child a scheduling group of its own, in which `lower_priority` does nothing.
    """
    os.setpgid(0, 0)
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal_if_orphaned)


def start_child(command: list[str], log: IO[str] | None = None, signal_if_orphaned: int = signal.SIGKILL) -> Process:
    """A process that Ctrl-C does not reach, and that cannot outlive this one."""
    return subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, preexec_fn=partial(_detach, signal_if_orphaned)
    )


def ros_arguments(spec: NodeSpec, options: Options) -> list[str]:
    remappings = [("__ns", options.absolute_namespace), *options.remappings()]
    command = ["--ros-args", *remapping_arguments(remappings)]
    if options.params_file:
        command += ["--params-file", str(Path(options.params_file).expanduser())]
    for name, value in spec.parameters.items():
        command += ["-p", f"{name}:={json.dumps(value, ensure_ascii=False)}"]
    return command


class Supervisor:
    """A context in which the nodes run. `extra` adds parameters, by node. Those in `without` are not started."""

    def __init__(
        self,
        options: Options,
        extra: Mapping[str, Mapping[str, object]] | None = None,
        log: IO[str] | None = None,
        without: Collection[str] = (),
    ) -> None:
        self._options = options
        self._log = log
        extra = extra or {}
        self._specs = {
            spec.name: NodeSpec(spec.name, {**spec.parameters, **extra.get(spec.name, {})})
            for spec in node_specs(options)
            if spec.name not in without
        }
        self.ended: set[str] = set()
        """The nodes that `poll` has seen end."""
        self._rviz: list[Process] = []
        self.processes: dict[str, Process] = {}

    def __enter__(self) -> "Supervisor":
        require_ros()
        try:
            for name in self._specs:
                self.start(name)
            if self._options.rviz:
                self._rviz = [start_child(rviz_command(self._options), self._log)]
        except BaseException:
            self._stop()
            raise
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        self._stop()

    def start(self, name: str) -> None:
        """Start a node that is not running."""
        self.ended.discard(name)
        module = [sys.executable, "-m", f"biped_adapt.ros.nodes.{name}"]
        signal_if_orphaned = (
            signal.SIGTERM if name == UNITREE else signal.SIGKILL
        )  # a driver must get to damp the robot
        command = [*module, *ros_arguments(self._specs[name], self._options)]
        self.processes[name] = start_child(command, self._log, signal_if_orphaned)

    def hang_up(self) -> None:
        """Tell joint_controller that the terminal has closed, so that it halts a walk. Every node runs on."""
        self.processes["joint_controller"].send_signal(signal.SIGHUP)

    def wind_down(self) -> None:
        """Let joint_controller bring the robot down gently, while the rest runs on."""
        controller = self.processes["joint_controller"]
        with contextlib.suppress(KeyboardInterrupt):
            controller.send_signal(signal.SIGINT)
            time.sleep(_SAME_KEY_S)
        with contextlib.suppress(subprocess.TimeoutExpired):
            controller.wait(_GRACE_S)

    def poll(self) -> list[str]:
        """News of nodes that have ended. The rest run on, to damp the joints and say why.

        Raises once there is nothing left to run for: no simulated robot, or no node.
        """
        news = []
        for name, process in self.processes.items():
            status = process.poll()
            if status is None or name in self.ended:
                continue
            self.ended.add(name)
            if name in SIMULATORS or len(self.ended) == len(self.processes):
                raise BipedAdaptError(f"{name} ended with status {status}")
            outcome = "cannot walk" if self._specs[name].essential else "goes on"
            news.append(f"{name} ended with status {status}; the robot {outcome} without it")
        return news

    def require_all(self) -> None:
        """Raise if any node has ended."""
        if news := self.poll():
            which_ended, _, _ = news[0].partition(";")
            raise BipedAdaptError(which_ended)

    @property
    def missing(self) -> list[str]:
        """The nodes that have ended and that the robot needs."""
        return [name for name in sorted(self.ended) if self._specs[name].essential]

    def _stop(self) -> None:
        children = [*reversed(self.processes.values()), *self._rviz]  # listeners first, so that they know why it ends
        try:
            for process in children:
                process.terminate()
            deadline = time.monotonic() + _GRACE_S
            while time.monotonic() < deadline and any(process.poll() is None for process in children):
                with contextlib.suppress(KeyboardInterrupt):  # a killed driver could not damp the robot
                    time.sleep(_EXIT_POLL_S)
        finally:
            for process in children:
                process.kill()
                process.wait()
