"""The life of a process that uses rclpy: start, spin, and a clean end on a signal."""

import gc
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import rclpy
from rclpy.executors import Executor, SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from biped_adapt.robot.errors import BipedAdaptError

if TYPE_CHECKING:
    from biped_adapt.ros.runtime.node import StackNode

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def make_executor(context: rclpy.Context | None = None) -> Executor:
    """The events executor takes less than half the CPU, but only Jazzy and later have it."""
    try:
        from rclpy.experimental import EventsExecutor
    except ImportError:
        return SingleThreadedExecutor(context=context)
    return EventsExecutor(context=context)


@contextmanager
def until_signalled(on_signal: Callable[[int], None] = lambda _: None) -> Iterator[list[int]]:
    """Runs rclpy, and lists the time of each signal. rclpy's own handler would let a second one break the cleanup."""
    signals: list[int] = []

    def note(*_: object) -> None:
        signals.append(time.time_ns())
        on_signal(signals[0])

    for number in _SIGNALS:
        signal.signal(number, note)
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    try:
        yield signals
    except BipedAdaptError as error:
        sys.exit(f"error: {error}")
    finally:
        rclpy.try_shutdown()
        for number in _SIGNALS:  # or a late one would kill the exiting interpreter
            signal.signal(number, signal.SIG_IGN)


def run_node(build: Callable[[], "StackNode"]) -> None:
    node: StackNode | None = None

    def on_signal(at: int) -> None:
        if node is not None:
            node.stopping_since = at

    with until_signalled(on_signal) as signals:
        node, executor = build(), make_executor()
        executor.add_node(node)
        gc.collect()
        gc.freeze()  # later collections skip everything that the imports left behind
        try:
            while not signals:
                node.run_once(executor)
        finally:
            node.close()
            node.log.close()
            executor.shutdown()
            node.destroy_node()
