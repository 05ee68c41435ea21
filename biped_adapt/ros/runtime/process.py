"""The life of a process that uses rclpy: start, spin, and a clean end on a signal."""

import gc
import signal
import sys
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

import rclpy
from rclpy.executors import Executor, SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from biped_adapt.robot.errors import BipedAdaptError

if TYPE_CHECKING:
    from biped_adapt.ros.runtime.node import StackNode


def make_executor(context: rclpy.Context | None = None) -> Executor:
    """The events executor takes less than half the CPU, but only Jazzy and later have it."""
    try:
        from rclpy.experimental import EventsExecutor
    except ImportError:
        return SingleThreadedExecutor(context=context)
    return EventsExecutor(context=context)


def run_node(build: Callable[[], "StackNode"]) -> None:
    """Run until SIGINT or SIGTERM. rclpy's own handler would let a second signal break the cleanup."""
    signals: list[int] = []
    node: StackNode | None = None

    def on_signal(*_: object) -> None:
        signals.append(time.time_ns())
        if node is not None:
            node.stopping_since = signals[0]

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, on_signal)
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    try:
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
    except BipedAdaptError as error:
        sys.exit(f"error: {error}")
    finally:
        rclpy.try_shutdown()
        for number in (signal.SIGINT, signal.SIGTERM):  # or a late one would kill the exiting interpreter
            signal.signal(number, signal.SIG_IGN)
