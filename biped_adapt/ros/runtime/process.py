"""The life of a process that uses rclpy: start, spin, and a clean end on a signal."""

import gc
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

import rclpy
from rclpy.executors import Executor, SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from biped_adapt.core.errors import BipedAdaptError

if TYPE_CHECKING:
    from biped_adapt.ros.runtime.node import StackNode

_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_SAME_KEY_S = 0.1  # within which a second SIGINT is the same key, passed on by a parent
_ENDING_WAIT_S = 0.5  # for joint_controller to say that it has had the Ctrl-C too
WIND_DOWN_S = 4.4  # of wall time, after which a gentle ending is cut short


class Signal(NamedTuple):
    number: int
    at: float  # in seconds of the monotonic clock


def make_executor(context: rclpy.Context | None = None) -> Executor:
    """The events executor takes less than half the CPU, but only Jazzy and later have it."""
    try:
        from rclpy.experimental import EventsExecutor
    except ImportError:
        return SingleThreadedExecutor(context=context)
    return EventsExecutor(context=context)


@contextmanager
def until_signalled(on_signal: Callable[[int], None] = lambda _: None) -> Iterator[list[Signal]]:
    """Runs rclpy, and yields a list that grows with each signal. `on_signal` gets the first's wall time in nanoseconds.

    rclpy's own handler would let a second signal break the cleanup.
    """
    signals: list[Signal] = []

    def note(number: int, _: object) -> None:
        signals.append(Signal(number, time.monotonic()))
        if len(signals) == 1:
            on_signal(time.time_ns())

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


def _keeps_running(node: "StackNode", signals: list[Signal]) -> bool:
    """After one Ctrl-C, until the robot is down. joint_controller gives up first, so that the others cause no fault."""
    first_at = signals[0].at
    is_one_ctrl_c = all(number == signal.SIGINT and at <= first_at + _SAME_KEY_S for number, at in signals)
    if not (is_one_ctrl_c and node.moving):
        return False
    limit_s = WIND_DOWN_S + node.outlasts_controller_s if node.ending else _ENDING_WAIT_S
    return time.monotonic() - first_at < limit_s


def _note_hangups() -> list[int]:
    """A closed terminal must not end a node. Its parent blocks the signal until now, and `nohup` ignores it."""
    hangups: list[int] = []
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:
        signal.signal(signal.SIGHUP, lambda number, _: hangups.append(number))
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGHUP])
    return hangups


def _spin(node: "StackNode", executor: Executor, signals: list[Signal], hangups: list[int]) -> None:
    """Until a signal, and after Ctrl-C for as long as the robot is being brought down."""
    while not signals:
        node.run_once(executor)
        if hangups:
            hangups.clear()
            node.hang_up()

    if signals[0].number == signal.SIGINT:
        node.interrupt()
    while _keeps_running(node, signals):
        node.run_once(executor)


def run_node(build: Callable[[], "StackNode"]) -> None:
    """The whole `main` of a node's executable."""
    node: StackNode | None = None
    hangups = _note_hangups()

    def on_signal(at: int) -> None:
        if node is not None:
            node.stopping_since = at

    with until_signalled(on_signal) as signals:
        node = build()
        executor = make_executor()
        executor.add_node(node)
        gc.collect()
        gc.freeze()  # later collections skip everything that the imports left behind
        try:
            _spin(node, executor, signals, hangups)
        finally:
            node.close()
            node.log.close()
            executor.shutdown()
            node.destroy_node()
