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

_DISCOVERY_S = 10.0  # for which the driver is looked for
_NO_DEADLINE_NS = 10**18  # DDS reports no deadline as a very long one
_FEWEST_MESSAGES = 10  # with fewer, a topic counts as silent
_SENSORS = (topics.JOINT_STATES, topics.IMU)


class Preflight:
    """Call `listen`, and then `findings`."""

    def __init__(self, operator: Operator, profile: Profile, impedance: bool) -> None:
        self._operator = operator
        self._profile = profile
        self._node = operator.node
        self._command_topics = [topics.JOINT_COMMAND, topics.JOINT_GAINS] if impedance else [topics.JOINT_COMMAND]
        self._codec = SensorCodec(profile.joint_names)
        self._imu = ImuCodec()
        # Of each message: when it arrived and its stamp, both in seconds, and its values.
        self._heard: dict[Topic, list[tuple[float, float, Any]]] = {topic: [] for topic in _SENSORS}
        self._problems: Counter[str] = Counter()
        self._names: list[str] = []
        operator.listen(topics.JOINT_STATES, self._on_joints, topics.DEEP_BEST_EFFORT)
        operator.listen(topics.IMU, self._on_imu, topics.DEEP_BEST_EFFORT)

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
        if not any(self._heard.values()):
            return

        end = time.monotonic() + seconds
        for messages in self._heard.values():
            messages.clear()
        self._problems.clear()
        self._operator.wait(lambda: time.monotonic() > end, "the end", seconds + _DISCOVERY_S)

    def findings(self) -> Iterator[Finding]:
        streams = {}
        for topic, messages in self._heard.items():
            yield from self._check_sensor(topic, len(messages))
            if len(messages) >= _FEWEST_MESSAGES:
                arrivals, stamps, values = map(np.array, zip(*messages, strict=True))
                streams[topic] = Stream(topic.name, arrivals, stamps, values)
                yield from check_timing(streams[topic])
        if topics.JOINT_STATES in streams:
            yield self._check_joints()
        if topics.IMU in streams and not np.isfinite(streams[topics.IMU].values).all():
            yield Finding("units", "FAIL", "imu holds non-finite values", "publish no message without a reading")

        usable = {topic: stream.usable() for topic, stream in streams.items()}
        yield from self._check_values(usable.get(topics.JOINT_STATES), usable.get(topics.IMU))
        for topic in self._command_topics:
            yield from self._check_command(topic)

    def _check_values(self, joints: Stream | None, imu: Stream | None) -> Iterator[Finding]:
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
            remedy = "start the driver, and check ROS_DOMAIN_ID, --namespace and --remap"
            if other := self._another_topic_like(topic):
                remedy += f"; found {other}"
            yield Finding("topics", "FAIL", f"nobody publishes {name}", remedy)
            return

        if len(publishers) > 1:
            yield Finding("publishers", "FAIL", f"{name} comes from {_nodes(publishers)}", "stop all but the driver")
        published_type = publishers[0].topic_type
        if published_type != topic.type_name:
            yield Finding("topics", "FAIL", f"{name} is a {published_type}", f"publish {topic.type_name}")
        elif count < _FEWEST_MESSAGES:
            yield Finding(
                "topics", "FAIL", f"{name} is silent: {count} messages", "check the driver's link to the robot"
            )
        yield Finding("QoS", "ok", f"{name} is published {publishers[0].qos_profile.reliability.name.lower()}")

    def _another_topic_like(self, topic: Topic) -> str:
        """The name of one with the same type, or empty."""
        own_name = self._node.resolve_topic_name(topic.name)
        for name, types in self._node.get_topic_names_and_types():
            if topic.type_name in types and name != own_name:
                return str(name)
        return ""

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
            elif qos.durability == DurabilityPolicy.TRANSIENT_LOCAL or 0 < qos.deadline.nanoseconds < _NO_DEADLINE_NS:
                remedy = "subscribe with volatile durability and no deadline"
                yield Finding("QoS", "FAIL", f"{who} with settings that no command can match", remedy)
            else:
                yield Finding("QoS", "ok", f"{who} {qos.reliability.name.lower()}")


def _nodes(endpoints: list[Any]) -> str:
    return " and ".join(endpoint.node_name for endpoint in endpoints)
