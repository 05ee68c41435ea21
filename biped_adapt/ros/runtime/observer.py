"""Keeps the latest of what the other nodes say, for the monitor and the web view."""

import time
from collections import deque
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.serialization import deserialize_message

from biped_adapt.control.modes import Mode
from biped_adapt.display.scene import Readings
from biped_adapt.robot.rotations import planar_velocity
from biped_adapt.robot.signals import ADAPTERS, Array
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.conversions import AdjustmentCodec, DriveCodec, GaitCodec, JointCodec, OdometryCodec
from biped_adapt.ros.messages.hand_messages import HandDriveCodec
from biped_adapt.ros.messages.topics import Topic
from biped_adapt.ros.messages.wire import BadMessage, native, stamp_of
from biped_adapt.ros.runtime.inbox import Inbox
from biped_adapt.ros.runtime.node import StackNode

_STALE_NS = 1_000_000_000
_SILENT_S = 5.0  # every node reports once a second


class Observer:
    def __init__(self, node: StackNode[Any]) -> None:
        self._node, names = node, node.profile.joint_names
        self.readings, self.stamp = Readings(), 0
        self._odom, self._joints = OdometryCodec(), JointCodec(topics.JOINTS.name, names, ["position"])
        self._drives, self._gait = DriveCodec(topics.DRIVE.name), GaitCodec(topics.GAIT.name, names)
        self._adjustments = AdjustmentCodec(topics.GAIN_ADJUSTMENT.name, names)
        self._hand = HandDriveCodec(topics.HAND_DRIVE.name)
        self._motion: deque[tuple[Array, ...]] = deque(maxlen=node.profile.stride_steps)
        self._stamps: dict[Topic, int] = {}
        self._guards = dict.fromkeys(ADAPTERS.values(), "waiting")
        self.enabled: dict[str, bool] = {}
        """By adapter, as its node last reported."""
        self._reports: dict[str, tuple[float, DiagnosticStatus]] = {}
        self._readers = {
            topics.ODOM: self._on_odom,
            topics.JOINTS: self._on_joints,
            topics.DRIVE: self._on_drive,
            topics.GAIT: self._on_gait,
            topics.HAND_DRIVE: self._on_hand,
            topics.GAIN_ADJUSTMENT: self._on_adjustment,
        }
        self._inbox = Inbox(node)
        for topic in self._readers:
            self._inbox.add(topic, node.profile.stride_steps if topic is topics.ODOM else 1)
        for name, topic in topics.GUARDS.items():
            node.listen(topic, lambda message, name=name: self._guards.update({name: message.data}))  # type: ignore[misc]
        node.listen(topics.NOMINAL_CLOUD, lambda m: setattr(self.readings, "nominal", np.reshape(m.data, (-1, 3))))
        node.listen(topics.HAND_PATH, lambda m: setattr(self.readings, "hand_path", np.reshape(m.data, (-1, 3))))
        self._inbox.add(topics.DIAGNOSTICS, 50)

    def update(self) -> None:
        for topic, read in self._readers.items():
            for _, _, data in self._inbox.take(topic):
                try:
                    read(data := native(data, topic.type))
                    self._stamps[topic] = stamp_of(data)
                except BadMessage as error:
                    self._node.warn(str(error))
        readings, self.stamp = self.readings, self._stamps.get(topics.ODOM, 0)
        if self._motion:
            readings.velocities["estimated"] = planar_velocity(*map(np.vstack, zip(*self._motion, strict=True))).mean(0)
        if not self._fresh(topics.DRIVE):
            readings.velocities = {name: value for name, value in readings.velocities.items() if name == "estimated"}
        if not self._fresh(topics.GAIT):
            readings.latent = readings.joint_deviation = None
        if not self._fresh(topics.GAIN_ADJUSTMENT):
            readings.adjustment = None
        if not self._fresh(topics.HAND_DRIVE):
            readings.hand = None
        self._read_reports()

    def close(self) -> None:
        self._inbox.close()

    def _fresh(self, topic: Topic) -> bool:
        return self._node.mode == Mode.WALK and abs(self.stamp - self._stamps.get(topic, -_STALE_NS)) < _STALE_NS

    def _read_reports(self) -> None:
        now, prefix = time.monotonic(), self._node.get_namespace().rstrip("/") + "/"
        for _, _, data in self._inbox.take(topics.DIAGNOSTICS):
            for status in deserialize_message(data, DiagnosticArray).status:
                self._reports[status.name.removeprefix(prefix)] = now, status
        alive = {name: status for name, (at, status) in self._reports.items() if now - at < _SILENT_S}
        readings, controller = self.readings, alive.get("joint_controller")
        readings.guards = {name: self._guards[name] if n in alive else "not running" for n, name in ADAPTERS.items()}
        for node in ADAPTERS.keys() & alive.keys():
            self.enabled[ADAPTERS[node]] = any((v.key, v.value) == ("enabled", "True") for v in alive[node].values)
        readings.mode = self._node.mode if controller else "unknown"
        if controller is None:
            readings.trouble = "no word from joint_controller"
        else:
            readings.trouble = controller.message if controller.level != DiagnosticStatus.OK else ""

    def _on_odom(self, data: bytes) -> None:
        position, orientation, linear_b, angular_b = self._odom.read(data)
        self.readings.base = position[0], orientation[0] / np.linalg.norm(orientation)
        self._motion.append((orientation, linear_b, angular_b))

    def _on_joints(self, data: bytes) -> None:
        self.readings.joints = self._joints.read(data)[0]

    def _on_drive(self, data: bytes) -> None:
        told = self._drives.read_drive(data)
        self.readings.velocities.update(wanted=told.wanted[0], adapted=told.command[0])

    def _on_hand(self, data: bytes) -> None:
        hand = self._hand.read_hand(data)
        self.readings.hand = (hand.ahead_w[0, 0], hand.hand_w[0]) if hand.active[0] else None

    def _on_gait(self, data: bytes) -> None:
        self.readings.latent, self.readings.joint_deviation = self._gait.read_gait(data)

    def _on_adjustment(self, data: bytes) -> None:
        self._adjustments.read_adjustment(data)  # which refuses nonsense
        self.readings.adjustment = self._adjustments.read(data)
