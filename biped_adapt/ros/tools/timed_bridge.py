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
_WAITING_TARGETS = 32


class TimedBridge(MujocoBridgeNode):
    """Call `start_timing`, let the simulation run, and ask for the `delays`."""

    def __init__(self) -> None:
        super().__init__()
        self.silent = False
        """While it is true, no sample is published."""
        self._default_pose_bytes = self.profile.default_pose.tobytes()
        self.start_timing(0.0)
        self.listen(topics.ECHO, partial(self._note_time, topics.ECHO))
        self._inbox = Inbox(self)  # whose messages come with their times of arrival
        self._inbox.add(topics.JOINT_TARGETS, _WAITING_TARGETS)

    @property
    def simulated_s(self) -> float:
        return self.stamp * 1e-9

    @property
    def damped(self) -> bool:
        """For a robot that has been walking: by the stack, or by the driver's own watchdog."""
        return self._driver.timed_out or self._command_is_damping

    def start_timing(self, seconds: float) -> None:
        """Time the next samples. The table is filled now, so that it does not count as growing memory."""
        samples = round(seconds * self.startup.rate)
        self._first_timed_stamp = self.stamp + self._period_ns
        self._command_is_damping = False
        self._times = {topic: np.full(samples, np.inf) for topic in (topics.JOINT_STATES, *_ANSWERS)}

    def delays(self, topic: Topic) -> Array:
        """Seconds from each sample that was owed an answer to that answer; infinite where none came."""
        sent = self._times[topics.JOINT_STATES]
        heard = self._times[topic]
        is_owed = np.isfinite(sent)
        if topic is topics.JOINT_TARGETS:  # only to the first sample of a policy period
            stamps = self._first_timed_stamp + self._period_ns * np.arange(-1, len(sent))
            is_owed &= np.diff(period_index(stamps, self.profile.period)) > 0
        return heard[is_owed] - sent[is_owed]

    def _note_time(self, topic: Topic, message: bytes, age_s: float = 0.0) -> None:
        times = self._times[topic]
        sample = (stamp_of(message) - self._first_timed_stamp) // self._period_ns
        if 0 <= sample < len(times):
            times[sample] = time.perf_counter() - age_s

    def _publish_truth(self, stamp: int) -> None:
        """Targets count from their arrival: a physics step that is under way here is no delay of the stack's."""
        super()._publish_truth(stamp)
        for arrived, _, message in self._inbox.take(topics.JOINT_TARGETS):
            self._note_time(topics.JOINT_TARGETS, message, age_s=(time.time_ns() - arrived) * 1e-9)

    def _on_command(self, message: bytes) -> None:
        self._note_time(topics.JOINT_COMMAND, message)
        self._command_is_damping = self._default_pose_bytes in message  # a walk's targets are never exactly that
        super()._on_command(message)

    def _publish_sensors(self, stamp: int, sensors: Sensors) -> None:
        if not self.silent:
            super()._publish_sensors(stamp, sensors)

    def _publish_joints(self, message: bytes) -> None:
        self._note_time(topics.JOINT_STATES, message)
        super()._publish_joints(message)
