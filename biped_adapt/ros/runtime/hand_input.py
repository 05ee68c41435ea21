"""The task controller inside the policy node: takes paths and targets, and drives the base and the arm."""

import math
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from std_msgs.msg import Float32MultiArray

from biped_adapt.control.hand_controller import HandController
from biped_adapt.control.hand_estimator import HandEstimator
from biped_adapt.control.hand_path import HandPath, along
from biped_adapt.robot import rotations
from biped_adapt.robot.errors import BipedAdaptError
from biped_adapt.robot.signals import Array, HandDrive, RobotState
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.hand_messages import HandDriveCodec, PointCodec, frame_of, read_path
from biped_adapt.ros.messages.topics import Topic
from biped_adapt.ros.messages.wire import BadMessage, native, stamp_of
from biped_adapt.ros.runtime.inputs import Copies, Recent
from biped_adapt.ros.runtime.node import StackNode

_LOST_M = 0.6  # between goal and hand: the robot is stuck, or its frame has jumped
_NOTICE_S = 5.0
_SHOWN_POINTS = 200


class HandInput:
    def __init__(self, node: StackNode[Any]) -> None:
        self._node, self.controller = node, HandController(node.profile)
        self.path = HandPath(node.profile, self.controller.kinematics)
        self._estimator, self._corrections = HandEstimator(self.controller.kinematics), Recent[Array]()
        self._drive_codec, self._pose_codec = HandDriveCodec(topics.HAND_DRIVE.name), PointCodec(topics.EE_POSE.name)
        self._drives, self._poses, self._shown = map(
            node.advertise, (topics.HAND_DRIVE, topics.EE_POSE, topics.HAND_PATH)
        )
        self._latest: tuple[float, RobotState, Array] | None = None
        self._drive: HandDrive | None = None
        self._obstacle, self.corrected = "the robot is not walking", False
        self._copies, self._notice, self._noticed_at = Copies(), "", -math.inf
        self._target_codec = PointCodec(topics.EE_TARGET.name)
        for topic, read in ((topics.EE_PATH, read_path), (topics.EE_TARGET, self._read_target)):
            for qos in (topics.RELIABLE, topics.BEST_EFFORT):  # for any publisher, and without loss where it can be
                callback = partial(self._on_goal, topic, read, qos is topics.RELIABLE)
                node.create_subscription(topic.type, topic.name, callback, qos, raw=True)
        node.listen(topics.EXTERNAL_EE, partial(self._on_external, PointCodec(topics.EXTERNAL_EE.name)))
        node.listen(topics.HAND_CORRECTION, partial(self._on_correction, PointCodec(topics.HAND_CORRECTION.name)))

    def allow(self, walking: bool, halted: bool) -> None:
        """A goal never outlasts a walk or a halt."""
        self._obstacle = "the robot is not walking" if not walking else "the robot is halted" if halted else ""
        if not walking:
            self.controller.reset(1)
        if self._obstacle and self.path.rows is not None:
            self._drop()

    def see(self, stamp: int, state: RobotState) -> None:
        """Call it with every state."""
        self._latest = stamp * 1e-9, state, self._estimator.step(stamp * 1e-9, state)
        self._drive = None

    def step(self, stamp: int, timeout_s: float) -> tuple[Array | None, Array]:
        """The base's command, or None without a goal, and the arm's targets."""
        assert self._latest is not None
        now, state, hand_w = self._latest
        ahead_w = self.path.ahead(now)
        if ahead_w is not None and (distance := np.linalg.norm(ahead_w[0, 0] - hand_w[0])) > _LOST_M:
            self._say(f"the hand is {distance:.2f} m from its goal, which is dropped")
            self._drop()
            ahead_w = None
        correction = self._corrections.before(stamp, timeout_s)
        command, arm, self._drive = self.controller.step(state, hand_w, ahead_w, correction)
        self.corrected = correction is not None
        if self._drive.shortfall[0] > 0.05:
            self._node.warn("the hand's goal is out of the arm's reach, and is clamped")
        return None if ahead_w is None else command, arm

    def publish(self, stamp: int) -> None:
        """Call it last, since the joint targets are more urgent."""
        assert self._latest is not None
        if self._drive is not None:
            self._drives.publish(self._drive_codec.write_hand(stamp, self._drive))
        self._poses.publish(self._pose_codec.write(stamp, self._latest[2]))

    def status(self) -> tuple[str, dict[str, object]]:
        """A recent refusal if there is one, and values for the diagnostics."""
        if (external := self._estimator.status) not in ("absent", "fused"):
            self._node.warn(f"external_ee: {external}")
        notice = self._notice if time.monotonic() - self._noticed_at < _NOTICE_S else ""
        return notice, {"has_goal": self.path.rows is not None, "external_ee": external}

    def _read_target(self, data: bytes) -> tuple[set[str], Array]:
        return {frame_of(data)}, np.array([[0.0, *self._target_codec.row(data)]])

    def _on_goal(
        self, topic: Topic, read: Callable[[bytes], tuple[set[str], Array]], reliable: bool, data: bytes
    ) -> None:
        if self._copies.is_copy(data, reliable, time.monotonic()):
            return
        try:
            frames, rows = read(native(data, topic.type))
            if self._obstacle or self._latest is None:
                raise BadMessage(f"came while {self._obstacle or 'the robot has no state'}")
            now, state, hand_w = self._latest
            clamped = self.path.take(self._in_odom(rows, frames, state), now, hand_w[0], state.base_position_w[0])
        except BipedAdaptError as refusal:
            self._say(f"refused: {topic.name} {refusal}")
            return
        if clamped:
            self._say(f"{topic.name} {clamped}")
        kept = self.path.rows
        assert kept is not None
        points = along(kept, np.linspace(kept[0, 0], kept[-1, 0], _SHOWN_POINTS if len(kept) > 1 else 1))
        self._shown.publish(Float32MultiArray(data=points.ravel().tolist()))

    def _in_odom(self, rows: Array, frames: set[str], state: RobotState) -> Array:
        """What is given in the base's frame stays where that was on arrival, levelled."""
        world, base = {"odom", self.path.params.world_frame}, self._node.profile.file.base_link
        if frames <= world:
            return rows
        if frames != {base}:
            named, known = " and ".join(f"'{frame[:40]}'" for frame in sorted(frames)), " or ".join(sorted(world))
            raise BadMessage(f"is in the frame {named}; use {known}, or {base}")
        with np.errstate(invalid="ignore", over="ignore"):
            turned = rotations.turned(rows[:, 1:], rotations.heading(rotations.matrix(state.orientation)))
        return np.c_[rows[:, 0], state.base_position_w + turned]

    def _on_external(self, codec: PointCodec, data: bytes) -> None:
        self._estimator.measure(stamp_of(data) * 1e-9, codec.read(data))

    def _on_correction(self, codec: PointCodec, data: bytes) -> None:
        self._corrections.put(stamp_of(data), lambda: codec.read(data))

    def _drop(self) -> None:
        self.path.drop()
        self._shown.publish(Float32MultiArray())

    def _say(self, notice: str) -> None:
        if notice != self._notice or time.monotonic() - self._noticed_at > _NOTICE_S:
            self._node.log.warning(notice)
            self._notice, self._noticed_at = notice, time.monotonic()
