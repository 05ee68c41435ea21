"""Measures the whole graph against the wall clock. This process is the bridge; the rest are its children."""

import os
import signal
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, NamedTuple

import numpy as np
from std_msgs.msg import Bool

from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.ros.bringup.graph import BRIDGE, LISTENERS, SimOptions, node_specs
from biped_adapt.ros.bringup.supervisor import KEEPS_NO_STATE, Supervisor
from biped_adapt.ros.messages import topics
from biped_adapt.ros.runtime.inbox import Inbox
from biped_adapt.ros.runtime.lockstep import READY
from biped_adapt.ros.tools.timed_rig import MOMENT_S, SETTLE_S, TimedRig, timed_rig

Figure = tuple[str, str]
"""A label, and its value."""
_ECHO_ALONE_S = 5.0  # for which the echo is timed before the stack starts
_WARM_UP_S = 60.0  # at most, after which memory should no longer grow
_DAMPING_TIMEOUT_S = 5.0
_RECOVERY_S = 0.5  # after a fault's cause has been removed

# The fields of /proc/PID/stat, counted from the one after the process's name.
_USER_TICKS = 11
_SYSTEM_TICKS = 12
_RESIDENT_PAGES = 21


class _Usage(NamedTuple):
    cpu_s: float
    resident_bytes: int


class _Timing(NamedTuple):
    delays_s: Array  # from each sample to its joint_command
    cores: float


def _usage_of(pid: int) -> _Usage:
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    ticks = int(fields[_USER_TICKS]) + int(fields[_SYSTEM_TICKS])
    return _Usage(ticks / os.sysconf("SC_CLK_TCK"), int(fields[_RESIDENT_PAGES]) * os.sysconf("SC_PAGE_SIZE"))


def _usage(*graphs: Supervisor) -> dict[str, _Usage]:
    """By node, of those graphs and of the bridge."""
    usage = {name: _usage_of(process.pid) for graph in graphs for name, process in graph.processes.items()}
    return usage | {BRIDGE: _usage_of(os.getpid())}


def _quantiles_ms(delays_s: Array) -> Array:
    """The median and the 99th percentile."""
    return 1e3 * np.quantile(delays_s, [0.5, 0.99], method="higher")


def _quantile_figures(label: str, quantiles: Array) -> Iterator[Figure]:
    yield f"{label}: median", f"{quantiles[0]:.2f}"
    yield f"{label}: 99th percentile", f"{quantiles[1]:.2f}"


def _walk_figures(rig: TimedRig, graph: Supervisor, seconds: float) -> Iterator[Figure]:
    """The echo runs beside the stack at first. It then leaves, so that its load does not count as the stack's."""
    bridge = rig.bridge
    warm_up_s = min(_WARM_UP_S, seconds / 2)
    measured_s = seconds - warm_up_s
    rig.start_walking(seconds)

    bridge.start_timing(warm_up_s)
    rig.run_for(warm_up_s + MOMENT_S)
    command_delays_s = bridge.delays(topics.JOINT_COMMAND)
    echo_delays_s = bridge.delays(topics.ECHO)
    rig.echo.terminate()
    rig.run_until(lambda: rig.echo.poll() is not None, "the echo to end")

    bridge.start_timing(measured_s)
    first = _usage(graph)
    started_at = time.monotonic()
    rig.run_for(measured_s)
    last = _usage(graph)
    wall_s = time.monotonic() - started_at
    rig.run_for(MOMENT_S)
    rig.require_walking()

    command_ms = _quantiles_ms(command_delays_s)
    echo_ms = _quantiles_ms(echo_delays_s)
    targets_ms = _quantiles_ms(bridge.delays(topics.JOINT_TARGETS))
    yield from _quantile_figures("echo beside the stack, ms", echo_ms)
    yield from _quantile_figures("joint_states to joint_command, ms", command_ms)
    yield from _quantile_figures("joint_command's delay / the echo's", command_ms / echo_ms)
    yield from _quantile_figures("joint_states to joint_targets, ms", targets_ms)

    cores = {name: (last[name].cpu_s - first[name].cpu_s) / wall_s for name in first}
    yield "cores", f"{sum(cores.values()):.2f}"
    for name, share in cores.items():
        yield f"cores of {name}", f"{share:.2f}"
    yield "real-time factor", f"{measured_s / wall_s:.3f}"

    growth = {name: last[name].resident_bytes / first[name].resident_bytes - 1 for name in first}
    worst = max(growth, key=lambda name: growth[name])
    yield f"most memory growth after {warm_up_s:g} s", f"{growth[worst]:.1%}"
    yield "the node with that growth", worst


def _time_script(rig: TimedRig, seconds: float, *graphs: Supervisor) -> _Timing:
    rig.start_script(seconds)
    rig.bridge.start_timing(seconds)
    first = _usage(*graphs)
    started_at = time.monotonic()
    rig.run_for(seconds + MOMENT_S)
    rig.require_walking()
    cpu_s = sum(usage.cpu_s - first[name].cpu_s for name, usage in _usage(*graphs).items())
    return _Timing(rig.bridge.delays(topics.JOINT_COMMAND), cpu_s / (time.monotonic() - started_at))


def _time_with_listeners(
    rig: TimedRig, graph: Supervisor, options: SimOptions, seconds: float, log: IO[str]
) -> _Timing:
    """The monitor draws only for a subscriber, so an inbox stands in for rviz2."""
    inbox = Inbox(rig.bridge, "rviz")
    others = [spec.name for spec in node_specs(options) if spec.name not in LISTENERS]
    with TemporaryDirectory() as bag, Supervisor(options, {"recorder": {"record": bag}}, log, others) as listeners:
        inbox.add(topics.MARKERS, 1)
        rig.run_until(lambda: any(inbox.take(topics.MARKERS)) and any(Path(bag).iterdir()), "monitor and recorder")
        timing = _time_script(rig, seconds, graph, listeners)

        processes = listeners.processes.values()
        for process in processes:
            process.terminate()
        rig.run_until(lambda: all(process.poll() is not None for process in processes), "monitor and recorder to end")
    inbox.close()
    return timing


def _listener_figures(
    rig: TimedRig, graph: Supervisor, options: SimOptions, seconds: float, log: IO[str]
) -> Iterator[Figure]:
    """What monitor and recorder add, against the halves before and after. Their publishers' extra work counts too."""
    before = _time_script(rig, seconds / 2, graph)
    with_listeners = _time_with_listeners(rig, graph, options, seconds, log)
    after = _time_script(rig, seconds / 2, graph)

    added_cores = with_listeners.cores - (before.cores + after.cores) / 2
    usual_ms = _quantiles_ms(np.concatenate([before.delays_s, after.delays_s]))
    slowdown = _quantiles_ms(with_listeners.delays_s) / usual_ms
    yield "monitor and recorder add, cores", f"{added_cores:.2f}"
    yield from _quantile_figures("joint_command's delay with them / without", slowdown)


def _fault_switches(rig: TimedRig, graph: Supervisor) -> dict[str, Callable[[bool], None]]:
    """By label, a function that starts the cause of a fault when it is given True, and ends it at False."""

    def freezer(node: str) -> Callable[[bool], None]:
        return lambda on: graph.processes[node].send_signal(signal.SIGSTOP if on else signal.SIGCONT)

    def silence_sensors(on: bool) -> None:
        rig.bridge.silent = on

    return {
        "policy frozen": freezer("policy"),
        "state_estimator frozen": freezer("state_estimator"),
        "joint_controller frozen": freezer("joint_controller"),
        "sensors silent": silence_sensors,
        "estop": lambda on: rig.estop.publish(Bool(data=on)),
    }


def _fault_figures(rig: TimedRig, graph: Supervisor) -> Iterator[Figure]:
    """The time from each cause to damping. The robot is walking at the start."""
    for index, (label, switch) in enumerate(_fault_switches(rig, graph).items()):
        if index > 0:
            rig.start_walking(SETTLE_S)
        if rig.bridge.damped:
            raise BipedAdaptError(f"the robot was not walking before '{label}'")

        started_at = time.monotonic()
        switch(True)
        try:
            rig.run_until(lambda: rig.bridge.damped, f"damping after '{label}'", _DAMPING_TIMEOUT_S)
            yield f"damping after {label}, ms", f"{1e3 * (time.monotonic() - started_at):.0f}"
            rig.run_for(MOMENT_S)
        finally:
            switch(False)
        rig.run_for(_RECOVERY_S)


def measure(options: SimOptions, seconds: float, log: IO[str]) -> Iterator[Figure]:
    """Labels and values, as they become known. Call it in an isolated domain, on an idle machine."""
    with timed_rig(options, log) as rig:
        rig.run_until(lambda: rig.bridge.publishers_of(topics.ECHO), "the echo node")
        rig.run_for(SETTLE_S)
        rig.bridge.start_timing(_ECHO_ALONE_S)
        rig.run_for(_ECHO_ALONE_S + MOMENT_S)
        yield from _quantile_figures("echo alone, ms", _quantiles_ms(rig.bridge.delays(topics.ECHO)))

        with Supervisor(options, KEEPS_NO_STATE, log, without=[BRIDGE, *LISTENERS]) as graph:
            rig.watch = graph.require_all
            rig.run_until(lambda: all(map(rig.bridge.publishers_of, READY)), "the nodes")
            yield from _walk_figures(rig, graph, seconds)
            yield from _listener_figures(rig, graph, options, min(seconds, _WARM_UP_S), log)
            yield from _fault_figures(rig, graph)
