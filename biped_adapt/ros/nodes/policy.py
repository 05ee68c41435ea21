"""Runs the walking policy, and in loco-manipulation the task controller, on each new state while the mode is `walk`."""

from collections import deque
from functools import partial
from types import SimpleNamespace

import numpy as np
from geometry_msgs.msg import Twist, TwistStamped
from std_msgs.msg import Bool, String

from biped_adapt.control.hand_controller import HandParameters
from biped_adapt.control.hand_path import PathParameters
from biped_adapt.control.modes import Mode
from biped_adapt.control.policy import Policy
from biped_adapt.control.rival_commands import RivalCommands
from biped_adapt.robot.signals import CONTESTED, HALTED, VELOCITY, Array, RobotState
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.conversions import CommandCodec, DriveCodec, JointCodec, PostureCodec, read_twist
from biped_adapt.ros.messages.wire import BadMessage, stamp_of
from biped_adapt.ros.runtime.hand_input import HandInput
from biped_adapt.ros.runtime.inputs import Recent, StateInput
from biped_adapt.ros.runtime.node import OK, WARN, StackNode, Status
from biped_adapt.ros.runtime.process import run_node
from biped_adapt.ros.runtime.settings import PolicyInputParameters, PolicyStartup

_STILL = np.zeros((1, 3))


def _correction(adapted: tuple[float, ...], wanted: Array) -> Array:
    correction = np.array(adapted) - wanted
    if not np.abs(correction).max() < 1.001:
        raise BadMessage("cmd_vel_adapted is beyond what reference_optimizer can ask for")
    return correction


class PolicyNode(StackNode[PolicyStartup]):
    def __init__(self) -> None:
        super().__init__("policy", PolicyStartup)
        self._policy, self.params = Policy(self.profile), PolicyInputParameters()
        self._hand = hand = None if self.startup.task == VELOCITY else HandInput(self)
        unused = SimpleNamespace(params=HandParameters()), SimpleNamespace(params=PathParameters())
        # The hand's parameters exist in both tasks, so that one parameter file or dump loads in either.
        self.tune(self, self._policy, *(unused if hand is None else (hand.controller, hand.path)))
        self._target_codec = JointCodec(topics.JOINT_TARGETS.name, self.profile.joint_names, ["position"])
        self._adapted_codec = CommandCodec()
        self._drive_codec = DriveCodec(topics.DRIVE.name)
        self._targets, self._drives = self.advertise(topics.JOINT_TARGETS), self.advertise(topics.DRIVE)
        self._walking = self._halted = self._corrected = False
        self._cmd_vel, self._cmd_vel_age = _STILL, np.inf
        self._rivals, self._now = RivalCommands(), 0.0
        self._vetoes, self._veto = self.advertise(topics.VETO), ""
        self._vetoes.publish(String())
        self._wanted: deque[tuple[int, Array]] = deque(maxlen=32)
        self._corrections: Recent[Array] = Recent()
        self._cmd_vel_topic = topics.CMD_VEL_STAMPED if self.startup.stamped_cmd_vel else topics.CMD_VEL
        self.listen(self._cmd_vel_topic, self._on_cmd_vel)
        self.listen(topics.CMD_VEL_ADAPTED, self._on_adapted)
        self.listen(topics.HALTED, self._on_halted)
        if self.profile.observes_velocity or hand is not None:
            StateInput(self, self._on_state)
        else:  # no need to wait for the filter
            posture = PostureCodec(topics.POSTURE.name, self.profile.joint_names)
            self.listen(topics.POSTURE, lambda message: self._on_state(stamp_of(message), posture.read_state(message)))

    def on_mode(self, mode: str) -> None:
        walking = mode == Mode.WALK
        if walking and not self._walking:
            self._policy.reset(1)
            self._corrections = Recent()
        self._walking = walking
        self._tell_hand()

    def _tell_hand(self) -> None:
        if self._hand is not None:
            self._hand.allow(self._walking, self._halted)

    def _on_halted(self, message: Bool) -> None:
        self._halted = message.data
        self._tell_hand()

    def _on_cmd_vel(self, message: Twist | TwistStamped) -> None:
        command = read_twist(message.twist if self.startup.stamped_cmd_vel else message)
        if not np.isfinite(command).all():
            raise BadMessage("cmd_vel holds a non-finite value, and is ignored")
        if (command < self.profile.command_min).any() or (command > self.profile.command_max).any():
            self.warn("cmd_vel is beyond the profile's range, and is clamped")
        self._cmd_vel, self._cmd_vel_age = command, 0.0
        self._rivals.hear(self._now, command)

    def _on_adapted(self, message: bytes) -> None:
        """Keep the correction and not the sum, so that a new `cmd_vel` never waits for the optimizer."""
        stamp = stamp_of(message)
        for at, wanted in reversed(self._wanted):
            if at == stamp:
                self._corrections.put(stamp, partial(_correction, self._adapted_codec.row(message), wanted))
                break

    def _on_state(self, stamp: int, state: RobotState) -> None:
        stale = self._cmd_vel_age > self.params.cmd_vel_timeout
        self._cmd_vel_age += self.profile.period
        self._now += self.profile.period
        if self._hand is not None:
            self._hand.see(stamp, state)
        if self._walking:
            self._walk(stamp, state, stale)
        if self._hand is not None:
            self._hand.publish(stamp)

    def _walk(self, stamp: int, state: RobotState, stale: bool) -> None:
        cmd_vel, veto, timeout = self._cmd_vel, "", self.params.correction_timeout
        if (slower := self._rivals.slower(self._now)) is not None and self.publishers_of(topics.CMD_VEL) > 1:
            cmd_vel, veto = slower, CONTESTED
            self.warn("two publishers send different cmd_vel; following the slower one")
        cmd_vel, veto = _STILL if stale or self._halted else cmd_vel, HALTED if self._halted else veto
        if veto != self._veto:
            self._veto = veto
            self._vetoes.publish(String(data=veto))
        if self._hand is None:
            correction = self._corrections.before(stamp, timeout)
            targets, told = self._policy.step(state, cmd_vel, correction, np.array([veto]))
            self._corrected = correction is not None
        else:
            command, arm = self._hand.step(stamp, timeout)
            if command is not None and cmd_vel.any():
                self.warn("cmd_vel is ignored while the hand has a goal; halt drops that")
            targets, told = self._policy.step(state, cmd_vel if command is None else command, None)
            targets[:, self.profile.in_arm], self._corrected = arm, self._hand.corrected
        self._targets.publish(self._target_codec.write(stamp, targets))
        self._drives.publish(self._drive_codec.write_drive(stamp, told))
        self._wanted.append((stamp, told.wanted))
        if stale and self._cmd_vel.any():
            self._cmd_vel = _STILL
            self.warn("cmd_vel went silent; stepping in place")
        self.count_step(stamp)

    def status(self) -> Status:
        expected = self._cmd_vel_topic.type.__name__
        for publisher in self.get_publishers_info_by_topic(self.resolve_topic_name(topics.CMD_VEL.name)):
            if (found := publisher.topic_type.rsplit("/", 1)[-1]) != expected:
                self.warn(f"{publisher.node_name} sends cmd_vel as {found}, not {expected}: see stamped_cmd_vel")
        message = "waiting for walk" if not self._walking else "halted" if self._halted else "walking"
        notice, values = ("", {}) if self._hand is None else self._hand.status()
        values["correction_fresh"] = self._corrected
        return (WARN, f"{message}; {notice}", values) if notice else (OK, message, values)


def main() -> None:
    run_node(PolicyNode)


if __name__ == "__main__":
    main()
