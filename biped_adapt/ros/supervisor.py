"""Starts the graph's processes without ROS's launch system, and leaves none behind."""

import ctypes
import importlib.util
import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from types import TracebackType
from typing import IO

from biped_adapt.robot.errors import BipedAdaptError
from biped_adapt.ros.graph import NodeSpec, RobotOptions, node_specs

_GRACE_S = 5.0
_PR_SET_PDEATHSIG = 1


def require_ros() -> None:
    if importlib.util.find_spec("rclpy") is None:
        raise BipedAdaptError(
            "rclpy is missing: source your ROS 2 installation, or install this package with its [ros] extra"
        )


def _end_with_parent() -> None:
    """Have the kernel end this child even if the supervisor is killed outright."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def node_command(spec: NodeSpec, options: RobotOptions) -> list[str]:
    command = [sys.executable, "-m", f"biped_adapt.ros.nodes.{spec.name}", "--ros-args"]
    command += ["-r", f"__ns:=/{options.namespace.lstrip('/')}"]
    if options.params_file:
        command += ["--params-file", str(Path(options.params_file).expanduser())]
    for name, value in spec.parameters.items():
        command += ["-p", f"{name}:={json.dumps(value, ensure_ascii=False)}"]
    return command


class Supervisor:
    """A context in which the nodes run. `extra` adds parameters, by node."""

    def __init__(
        self,
        options: RobotOptions,
        extra: Mapping[str, Mapping[str, object]] | None = None,
        log: IO[str] | None = None,
    ) -> None:
        self._options, self._log = options, log
        self._specs = [NodeSpec(s.name, {**s.parameters, **(extra or {}).get(s.name, {})}) for s in node_specs(options)]
        self._mourned: set[str] = set()
        self.processes: dict[str, subprocess.Popen[bytes]] = {}

    def __enter__(self) -> "Supervisor":
        require_ros()
        try:
            for spec in self._specs:
                self.processes[spec.name] = subprocess.Popen(
                    node_command(spec, self._options),
                    stdin=subprocess.DEVNULL,
                    stdout=self._log,
                    stderr=self._log,
                    env={"RCUTILS_CONSOLE_OUTPUT_FORMAT": "[{severity}] {name}: {message}", **os.environ},
                    start_new_session=True,  # Ctrl-C reaches the supervisor alone
                    preexec_fn=_end_with_parent,
                )
        except BaseException:
            self._stop()
            raise
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        self._stop()

    def poll(self) -> list[str]:
        """News of adapters that have ended. Raises if a node that the robot needs has."""
        news = []
        for spec in self._specs:
            status = self.processes[spec.name].poll()
            if status is not None and spec.name not in self._mourned:
                if spec.essential:
                    raise BipedAdaptError(f"{spec.name} ended with status {status}")
                self._mourned.add(spec.name)
                news.append(f"{spec.name} ended with status {status}; the robot goes on without it")
        return news

    def _stop(self) -> None:
        try:
            for process in self.processes.values():
                process.terminate()
            deadline = time.monotonic() + _GRACE_S
            while time.monotonic() < deadline and any(process.poll() is None for process in self.processes.values()):
                time.sleep(0.02)
        finally:
            for process in self.processes.values():
                process.kill()
                process.wait()
