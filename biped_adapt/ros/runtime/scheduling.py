"""Real-time priority and CPU affinity, for every thread of this process."""

import contextlib
import os
from collections.abc import Callable
from pathlib import Path

_NICENESS = 5  # with more, a busy computer would starve the process


def _for_each_thread(apply: Callable[[int], None]) -> str:
    """Call `apply` with each thread's id. Returns the system's reason for a refusal, or an empty string.

    DDS has threads of its own, which deliver every message.
    """
    try:
        for thread in Path("/proc/self/task").iterdir():
            with contextlib.suppress(ProcessLookupError):
                apply(int(thread.name))
    except OSError as error:
        return error.strerror or str(error)
    return ""


def lower_priority() -> None:
    """Let the control nodes go first whenever they need this process's CPU. It takes no privilege."""
    _for_each_thread(lambda thread: os.setpriority(os.PRIO_PROCESS, thread, max(os.nice(0), _NICENESS)))


def run_in_background() -> None:
    """For a process that only listens: its threads also never interrupt another when they wake."""
    lower_priority()
    if os.sched_getscheduler(0) == os.SCHED_OTHER:
        _for_each_thread(lambda thread: os.sched_setscheduler(thread, os.SCHED_BATCH, os.sched_param(0)))


def schedule(priority: int, cpu: int) -> list[str]:
    """Ask for a SCHED_FIFO priority unless it is 0, and for a CPU unless that is negative.

    Returns a warning for each request that the system denies.
    """
    warnings = []
    if cpu >= 0:
        denial = _for_each_thread(lambda thread: os.sched_setaffinity(thread, {cpu}))
        if denial:
            warnings.append(f"cpu_affinity {cpu} was denied: {denial}; is there such a CPU?")
    if priority:
        denial = _for_each_thread(lambda thread: os.sched_setscheduler(thread, os.SCHED_FIFO, os.sched_param(priority)))
        if denial:
            warnings.append(f"realtime_priority {priority} was denied: {denial}; raise rtprio in limits.conf")
    return warnings
