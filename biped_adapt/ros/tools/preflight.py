"""Listens to a driver, and looks at the graph around it. It publishes nothing that a driver reads."""

import time
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
from rclpy.qos import DurabilityPolicy
from sensor_msgs.msg import Imu, JointState

from biped_adapt.core.errors import BadMessage
from biped_adapt.estimation.driver_checks import (
    Finding,
    Stream,
    check_clocks,
    check_health,
    check_imu,
    check_joint_units,
    check_mounting,
    check_timing,
)
from biped_adapt.robot.profile import Profile
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.conversions import ImuCodec, SensorCodec
from biped_adapt.ros.messages.topics import Topic
from biped_adapt.ros.messages.wire import stamp_of
from biped_adapt.ros.tools.operator import Operator

_DISCOVERY_S = 10.0
_NEVER = 10**18  # ns; DDS reports no deadline as a very long one
_SENSORS = (topics.JOINT_STATES, topics.IMU)


class Preflight:
    def __init__(self, operator: Operator, profile: Profile, impedance: bool) -> None:
        self._operator = operator
        self._profile = profile
        self._node = operator.node
        self._commands = [topics.JOINT_COMMAND, *([topics.JOINT_GAINS] if impedance else [])]
        self._codec = SensorCodec(profile.joint_names)
        self._imu = ImuCodec()
        self._heard: dict[Topic, list[tuple[float, float, Any]]] = {topic: [] for topic in _SENSORS}
        self._problems: Counter[str] = Counter()
        self._names: list[str] = []
        operator.listen(topics.JOINT_STATES, self._on_joints, topics.EAGER)
        operator.listen(topics.IMU, self._on_imu, topics.EAGER)

    def _on_joints(self, message: JointState) -> None:
        try:
            values = self._codec.read(message)
        except BadMessage as error:
            self._problems[str(error)] += 1
            values = self._codec.salvage(message)
        self._names = message.name
        self._heard[topics.JOINT_STATES].append((time.time(), stamp_of(message) * 1e-9, values))

    def _on_imu(self, message: Imu) -> None:
        self._heard[topics.IMU].append((time.time(), stamp_of(message) * 1e-9, self._imu.row(message)))

    def listen(self, seconds: float) -> None:
        """For that long, once both sensors have been found or given up on."""
        give_up = time.monotonic() + _DISCOVERY_S
        self._operator.wait(lambda: all(self._heard.values()) or time.monotonic() > give_up, "the driver")
        end = time.monotonic() + seconds * any(self._heard.values())
        for messages in self._heard.values():
            messages.clear()
        self._problems.clear()
        self._operator.wait(lambda: time.monotonic() > end, "the end", seconds + _DISCOVERY_S)

    def findings(self) -> Iterator[Finding]:
        streams = {}
        for topic, messages in self._heard.items():
            yield from self._check_sensor(topic, len(messages))
            if len(messages) >= 10:
                streams[topic] = Stream(topic.name, *map(np.array, zip(*messages, strict=True)))
                yield from check_timing(streams[topic])
        if topics.JOINT_STATES in streams:
            yield self._check_joints()
        if topics.IMU in streams and not np.isfinite(streams[topics.IMU].values).all():
            yield Finding("units", "FAIL", "imu holds non-finite values", "publish no message without a reading")
        joints, imu = (streams[topic].usable() if topic in streams else None for topic in _SENSORS)
        if joints:
            yield from check_joint_units(joints, self._profile)
        if imu:
            yield from check_imu(imu)
        if joints and imu:
            yield check_clocks(joints, imu)
            yield check_mounting(joints, imu, self._profile)
            yield check_health(joints, imu, self._profile)
        else:
            yield Finding("clocks", "FAIL", "too few usable messages to compare", "mend the rest, and listen again")
        for topic in self._commands:
            yield from self._check_command(topic)

    def _check_joints(self) -> Finding:
        wanted = self._profile.joint_names
        extra = [name for name in self._names if name not in wanted]
        unknown = f"; not in the profile: {', '.join(extra)}" if extra else ""
        if not self._problems:
            return Finding("joints", "ok", f"all {len(wanted)} are there{unknown}")
        problem, count = self._problems.most_common(1)[0]
        remedy = (
            "name each of the profile's joints once, with a finite position and velocity, and an effort for all or none"
        )
        return Finding("joints", "FAIL", f"{problem}, in {count} messages{unknown}", remedy)

    def _check_sensor(self, topic: Topic, count: int) -> Iterator[Finding]:
        name = self._node.resolve_topic_name(topic.name)
        publishers = self._node.get_publishers_info_by_topic(name)
        if not publishers:
            alike = [n for n, kinds in self._node.get_topic_names_and_types() if topic.type_name in kinds and n != name]
            remedy = "start the driver, and check ROS_DOMAIN_ID, --namespace and --remap"
            yield Finding(
                "topics", "FAIL", f"nobody publishes {name}", remedy + f"; found {alike[0]}" if alike else remedy
            )
            return
        if len(publishers) > 1:
            yield Finding("publishers", "FAIL", f"{name} comes from {_nodes(publishers)}", "stop all but the driver")
        if (kind := publishers[0].topic_type) != topic.type_name:
            yield Finding("topics", "FAIL", f"{name} is a {kind}", f"publish {topic.type_name}")
        elif count < 10:
            yield Finding(
                "topics", "FAIL", f"{name} is silent: {count} messages", "check the driver's link to the robot"
            )
        yield Finding("QoS", "ok", f"{name} is published {publishers[0].qos_profile.reliability.name.lower()}")

    def _check_command(self, topic: Topic) -> Iterator[Finding]:
        name = self._node.resolve_topic_name(topic.name)
        if publishers := self._node.get_publishers_info_by_topic(name):
            remedy = "stop it before the stack starts; if it is the stack, run preflight first"
            yield Finding("publishers", "FAIL", f"{name} has another publisher: {_nodes(publishers)}", remedy)
        else:
            yield Finding("publishers", "ok", f"nobody else publishes {name}")
        readers = self._node.get_subscriptions_info_by_topic(name)
        if not readers:
            yield Finding("topics", "note", f"nobody subscribes to {name}", "subscribe in the driver, or see --remap")
        for reader in readers:
            qos = reader.qos_profile
            who = f"{reader.node_name} reads {name}"
            if reader.topic_type != topic.type_name:
                yield Finding("topics", "FAIL", f"{who} as {reader.topic_type}", f"subscribe to {topic.type_name}")
            elif qos.durability == DurabilityPolicy.TRANSIENT_LOCAL or 0 < qos.deadline.nanoseconds < _NEVER:
                remedy = "subscribe with volatile durability and no deadline"
                yield Finding("QoS", "FAIL", f"{who} with settings that no command can match", remedy)
            else:
                yield Finding("QoS", "ok", f"{who} {qos.reliability.name.lower()}")


def _nodes(endpoints: list[Any]) -> str:
    return " and ".join(endpoint.node_name for endpoint in endpoints)
