"""Measures the whole graph against the wall clock. This process is the bridge; the rest are its children."""

import gc
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

import numpy as np
import rclpy
from rclpy.signals import SignalHandlerOptions
from std_msgs.msg import Bool
from std_srvs.srv import Trigger

from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.evaluation.tasks.trials import trials_of
from biped_adapt.motors.modes import Mode
from biped_adapt.ros.bringup.graph import BRIDGE, LISTENERS, SimOptions, node_specs
from biped_adapt.ros.bringup.supervisor import KEEPS_NO_STATE, Supervisor, ros_arguments, start_child
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.conversions import write_twist
from biped_adapt.ros.messages.paths import write_path
from biped_adapt.ros.runtime.inbox import Inbox
from biped_adapt.ros.runtime.lockstep import READY
from biped_adapt.ros.runtime.process import make_executor
from biped_adapt.ros.tools.operator import PATIENCE_S
from biped_adapt.ros.tools.timed_bridge import TimedBridge
from biped_adapt.tasks import TASKS
from biped_adapt.tasks.interface import Task

Figure = tuple[str, str]
_ALONE_S = 5.0
_SETTLE_S = 3.0
_WARM_UP_S = 60.0


def _usage(pids: dict[str, int]) -> dict[str, Array]:
    """CPU seconds and resident bytes of each process."""
    fields = {name: Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split() for name, pid in pids.items()}
    tick = 1 / os.sysconf("SC_CLK_TCK")
    page = os.sysconf("SC_PAGE_SIZE")
    return {name: np.array([(int(f[11]) + int(f[12])) * tick, int(f[21]) * page]) for name, f in fields.items()}


def _quantiles(delays: Array) -> Array:
    return 1e3 * np.quantile(delays, [0.5, 0.99], method="higher")


def _pair(values: Array) -> str:
    return f"{values[0]:.2f} median, {values[1]:.2f} p99"


class _Rig:
    def __init__(self, bridge: TimedBridge, echo: subprocess.Popen[bytes], task: Task) -> None:
        self._trials = trials_of(task)
        self._following = False
        self._paths = bridge.advertise(topics.EE_PATH) if task.follower else None
        bridge.listen(topics.FOLLOWED_PATH, lambda message: setattr(self, "_following", bool(message.data)))
        self.bridge = bridge
        self.echo = echo
        self.executor = make_executor()
        self.executor.add_node(bridge)
        self.watch: Callable[[], None] = lambda: None
        self._commands = bridge.advertise(topics.CMD_VEL)
        self.estop = bridge.create_publisher(Bool, topics.ESTOP.name, topics.LATCHED)
        self._clients = {name: bridge.create_client(Trigger, name) for name in ("stop", "stand", "walk")}
        self._script = np.zeros((1, 4))
        self._since = 0.0
        bridge.every(0.1, self._command)
        bridge.every(1.0, lambda: self.watch())

    def _command(self) -> None:
        row = np.searchsorted(self._script[:, 0], self.bridge.simulated_s - self._since) - 1
        self._commands.publish(write_twist(self._script[row, 1:] * (row >= 0)))

    def run(self, done: Callable[[], object], what: str, patience_s: float = PATIENCE_S) -> None:
        deadline = time.monotonic() + patience_s
        while not done():
            self.bridge.run_once(self.executor)
            if time.monotonic() > deadline:
                raise BipedAdaptError(f"gave up waiting for {what}")

    def wait(self, seconds: float) -> None:
        end = self.bridge.simulated_s + seconds
        self.run(lambda: self.bridge.simulated_s >= end, "the simulation", PATIENCE_S + 5 * seconds)

    def require_walking(self) -> None:
        if self.bridge.mode != Mode.WALK:
            raise BipedAdaptError("the walk ended in a fault, as it does when this computer stalls for 60 ms")

    def start_walking(self, seconds: float) -> None:
        """From any mode."""
        deadline = time.monotonic() + PATIENCE_S
        for name, client in self._clients.items():
            self.run(client.service_is_ready, name)
            while True:
                self.run((call := client.call_async(Trigger.Request())).done, f"an answer from {name}")
                if call.result().success:
                    break
                if self.bridge.mode == Mode.FAULT or time.monotonic() > deadline:
                    raise BipedAdaptError(call.result().message)
                self.wait(0.2)
            self.wait(0.2)
        self.start_script(seconds)

    def start_script(self, seconds: float) -> None:
        """The same random commands or path each time, for that long after they have settled."""
        profile = self.bridge.profile
        rows = self._trials.draw_gentle(np.random.default_rng(0), profile, seconds + _SETTLE_S)
        if self._paths is None:
            self._script = rows
            self._since = self.bridge.simulated_s
        else:
            self._paths.publish(write_path(rows, profile.file.base_link))
        self.wait(_SETTLE_S)
        self.require_walking()
        if self._paths is not None and not self._following:
            raise BipedAdaptError("the robot does not follow its path")


@contextmanager
def _rig(options: SimOptions, log: IO[str]) -> Iterator[_Rig]:
    spec = next(spec for spec in node_specs(options) if spec.name == BRIDGE)
    spec.parameters["autostart"] = False
    with ExitStack() as stack:
        rclpy.init(args=ros_arguments(spec, options), signal_handler_options=SignalHandlerOptions.NO)
        stack.callback(rclpy.try_shutdown)
        echo = start_child([sys.executable, "-m", "biped_adapt.ros.tools.echo", *ros_arguments(spec, options)], log)
        stack.callback(echo.wait)
        stack.callback(echo.kill)
        rig = _Rig(TimedBridge(), echo, TASKS[options.task])
        for cleanup in (rig.bridge.destroy_node, rig.executor.shutdown, rig.bridge.log.close):
            stack.callback(cleanup)
        gc.collect()
        gc.freeze()
        yield rig


def _walk(rig: _Rig, graph: Supervisor, seconds: float) -> Iterator[Figure]:
    """The echo runs beside the stack at first. It then leaves, so that its load does not count as the stack's."""
    bridge = rig.bridge
    pids = {name: process.pid for name, process in graph.processes.items()} | {BRIDGE: os.getpid()}
    rig.start_walking(seconds)
    warm_up = min(_WARM_UP_S, seconds / 2)
    bridge.start_watch(warm_up)
    rig.wait(warm_up + 0.2)
    ours, echo = (bridge.delays(topic) for topic in (topics.JOINT_COMMAND, topics.ECHO))
    rig.echo.terminate()
    rig.run(lambda: rig.echo.poll() is not None, "the echo to end")
    bridge.start_watch(seconds - warm_up)
    first = _usage(pids)
    started = time.monotonic()
    rig.wait(seconds - warm_up)
    last = _usage(pids)
    elapsed = time.monotonic() - started
    rig.wait(0.2)
    rig.require_walking()

    ours = _quantiles(ours)
    echo = _quantiles(echo)
    yield "echo beside the stack, ms", _pair(echo)
    yield "joint_states to joint_command, ms", _pair(ours)
    yield "  over the echo beside it", _pair(ours / echo)
    yield "joint_states to joint_targets, ms", _pair(_quantiles(bridge.delays(topics.JOINT_TARGETS)))
    cores = {name: (last[name][0] - first[name][0]) / elapsed for name in pids}
    yield "cores", f"{sum(cores.values()):.2f}"
    for name, share in cores.items():
        yield f"  {name}", f"{share:.2f}"
    yield "real-time factor", f"{(seconds - warm_up) / elapsed:.3f}"
    growth = {name: last[name][1] / first[name][1] - 1 for name in pids}
    worst = max(growth, key=growth.__getitem__)
    yield f"memory growth after {warm_up:g} s", f"{growth[worst]:.1%} at most, in {worst}"


def _listeners(rig: _Rig, graph: Supervisor, options: SimOptions, seconds: float, log: IO[str]) -> Iterator[Figure]:
    """What monitor and recorder add, against the halves before and after. Their publishers' extra work counts too."""
    bridge = rig.bridge
    pids = {name: process.pid for name, process in graph.processes.items()} | {BRIDGE: os.getpid()}

    def watch(pids: dict[str, int], seconds: float) -> tuple[Array, float]:
        rig.start_script(seconds)
        bridge.start_watch(seconds)
        first = _usage(pids)
        started = time.monotonic()
        rig.wait(seconds + 0.2)
        rig.require_walking()
        busy = sum(usage[0] - first[name][0] for name, usage in _usage(pids).items())
        return bridge.delays(topics.JOINT_COMMAND), busy / (time.monotonic() - started)

    before = watch(pids, seconds / 2)
    inbox = Inbox(bridge, "rviz")
    others = [spec.name for spec in node_specs(options) if spec.name not in LISTENERS]
    with TemporaryDirectory() as bag, Supervisor(options, {"recorder": {"record": bag}}, log, others) as listeners:
        inbox.add(topics.MARKERS, 1)
        rig.run(lambda: any(inbox.take(topics.MARKERS)) and any(Path(bag).iterdir()), "monitor and recorder")
        delays, cores = watch(pids | {name: process.pid for name, process in listeners.processes.items()}, seconds)
        for process in listeners.processes.values():
            process.terminate()
        rig.run(lambda: all(process.poll() is not None for process in listeners.processes.values()), "them to end")
    inbox.close()
    after = watch(pids, seconds / 2)
    yield "monitor and recorder add, cores", f"{cores - (before[1] + after[1]) / 2:.2f}"
    yield "  and multiply joint_command's delay by", _pair(_quantiles(delays) / _quantiles(np.r_[before[0], after[0]]))


def _faults(rig: _Rig, graph: Supervisor) -> Iterator[Figure]:
    def freezer(name: str) -> Callable[[bool], None]:
        return lambda on: graph.processes[name].send_signal(signal.SIGSTOP if on else signal.SIGCONT)

    events: dict[str, Callable[[bool], None]] = {
        **{f"{name} frozen": freezer(name) for name in ("policy", "state_estimator", "joint_controller")},
        "sensors silent": lambda on: setattr(rig.bridge, "silent", on),
        "estop": lambda on: rig.estop.publish(Bool(data=on)),
    }
    for index, (label, switch) in enumerate(events.items()):
        if index:
            rig.start_walking(_SETTLE_S)
        if rig.bridge.damped:
            raise BipedAdaptError(f"the robot was not walking before '{label}'")
        started = time.monotonic()
        switch(True)
        try:
            rig.run(lambda: rig.bridge.damped, f"damping after '{label}'", 5.0)
            yield f"damping after {label}, ms", f"{1e3 * (time.monotonic() - started):.0f}"
            rig.wait(0.2)
        finally:
            switch(False)
        rig.wait(0.5)


def measure(options: SimOptions, seconds: float, log: IO[str]) -> Iterator[Figure]:
    """Labels and values, as they become known. Call it in an isolated domain, on an idle machine."""
    with _rig(options, log) as rig:
        rig.run(lambda: rig.bridge.publishers_of(topics.ECHO), "the echo node")
        rig.wait(_SETTLE_S)
        rig.bridge.start_watch(_ALONE_S)
        rig.wait(_ALONE_S + 0.2)
        yield "echo alone, ms", _pair(_quantiles(rig.bridge.delays(topics.ECHO)))
        with Supervisor(options, KEEPS_NO_STATE, log, without=[BRIDGE, *LISTENERS]) as graph:
            rig.watch = graph.require_all
            rig.run(lambda: all(map(rig.bridge.publishers_of, READY)), "the nodes")
            yield from _walk(rig, graph, seconds)
            yield from _listeners(rig, graph, options, min(seconds, _WARM_UP_S), log)
            yield from _faults(rig, graph)
