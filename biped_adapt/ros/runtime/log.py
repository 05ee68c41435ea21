"""A node's log, written by a thread of its own so that a full pipe or a slow disk cannot stall control.

rclpy's logger writes to the terminal and to a file from the calling thread, with the interpreter locked.
"""

import contextlib
import os
import queue
import threading

from rcl_interfaces.msg import Log
from rclpy.node import Node

from biped_adapt.ros.messages import topics

# Log's own constants are bytes on Humble, which its level refuses.
_INFO = 20
_WARN = 30
_ERROR = 40
_NAMES = {_INFO: "INFO", _WARN: "WARN", _ERROR: "ERROR"}
_STANDARD_ERROR = 2
_MOST_WAITING_LINES = 1000
_FLUSH_S = 1.0  # for which an ending node waits for its last lines to be written


class BackgroundLog:
    """Lines go to standard error and to `/rosout`. When the reader falls far behind, they are dropped."""

    def __init__(self, node: Node) -> None:
        self._name = node.get_logger().name
        self._clock = node.get_clock()
        self._publisher = node.create_publisher(topics.ROSOUT.type, topics.ROSOUT.name, topics.ROSOUT_QOS)
        self._lines: queue.Queue[Log | None] = queue.Queue(maxsize=_MOST_WAITING_LINES)  # None ends the thread
        self._thread = threading.Thread(target=self._write, daemon=True)
        self._thread.start()

    def info(self, text: str) -> None:
        self._put(Log(level=_INFO, msg=text))

    def warning(self, text: str) -> None:
        self._put(Log(level=_WARN, msg=text))

    def error(self, text: str) -> None:
        self._put(Log(level=_ERROR, msg=text))

    def close(self) -> None:
        self._put(None)
        self._thread.join(_FLUSH_S)

    def _put(self, line: Log | None) -> None:
        with contextlib.suppress(queue.Full):
            self._lines.put_nowait(line)

    def _write(self) -> None:
        while (line := self._lines.get()) is not None:
            line.name = self._name
            line.stamp = self._clock.now().to_msg()
            self._publisher.publish(line)
            with contextlib.suppress(OSError):
                os.write(_STANDARD_ERROR, f"[{_NAMES[line.level]}] {self._name}: {line.msg}\n".encode())
