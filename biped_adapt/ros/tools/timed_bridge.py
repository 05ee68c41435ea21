"""The bridge, with a stopwatch on every answer to its samples."""

import time
from functools import partial

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.estimation.sampling import period_index
from biped_adapt.robot.signals import Sensors
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.topics import Topic
from biped_adapt.ros.messages.wire import stamp_of
from biped_adapt.ros.nodes.mujoco_bridge import MujocoBridgeNode
from biped_adapt.ros.runtime.inbox import Inbox

_ANSWERS = (topics.JOINT_COMMAND, topics.ECHO, topics.JOINT_TARGETS)


class TimedBridge(MujocoBridgeNode):
    def __init__(self) -> None:
        super().__init__()
        self.silent = False
        self._default_pose = self.profile.default_pose.tobytes()
        self.start_watch(0.0)
        self.listen(topics.ECHO, partial(self._note, topics.ECHO))
        self._inbox = Inbox(self)  # whose messages come with their times of arrival
        self._inbox.add(topics.JOINT_TARGETS, 32)

    @property
    def simulated_s(self) -> float:
        return self._stamp * 1e-9

    @property
    def damped(self) -> bool:
        """For a robot that has been walking: by the stack, or by the driver's own watchdog."""
        return self._driver.timed_out or self._at_default_pose

    def start_watch(self, seconds: float) -> None:
        """Time the next samples. The table is filled now, so that it does not count as growing memory."""
        rows = round(seconds * self.startup.rate)
        self._first = self._stamp + self._period_ns
        self._at_default_pose = False
        self._times = {topic: np.full(rows, np.inf) for topic in (topics.JOINT_STATES, *_ANSWERS)}

    def delays(self, topic: Topic) -> Array:
        """Seconds from each sample that was owed an answer to that answer; infinite where none came."""
        sent = self._times[topics.JOINT_STATES]
        heard = self._times[topic]
        owed = np.isfinite(sent)
        if topic is topics.JOINT_TARGETS:
            stamps = self._first + self._period_ns * np.arange(-1, len(sent))
            owed &= np.diff(period_index(stamps, self.profile.period)) > 0
        return heard[owed] - sent[owed]

    def _note(self, topic: Topic, message: bytes, age_s: float = 0.0) -> None:
        times = self._times[topic]
        row = (stamp_of(message) - self._first) // self._period_ns
        if 0 <= row < len(times):
            times[row] = time.perf_counter() - age_s

    def _show(self, stamp: int) -> None:
        """Targets count from their arrival: a physics step that is under way here is no delay of the stack's."""
        super()._show(stamp)
        for arrived, _, message in self._inbox.take(topics.JOINT_TARGETS):
            self._note(topics.JOINT_TARGETS, message, (time.time_ns() - arrived) * 1e-9)

    def _on_command(self, message: bytes) -> None:
        self._note(topics.JOINT_COMMAND, message)
        self._at_default_pose = self._default_pose in message
        super()._on_command(message)

    def _publish_sensors(self, stamp: int, sensors: Sensors) -> None:
        if not self.silent:
            super()._publish_sensors(stamp, sensors)

    def _publish_joints(self, message: bytes) -> None:
        self._note(topics.JOINT_STATES, message)
        super()._publish_joints(message)
