"""Answers every joint sample with a motor command, and owns the modes and their services."""

import gc
import time
from collections.abc import Callable
from functools import partial

import numpy as np
from std_msgs.msg import Bool, String

from biped_adapt.control.joint_pd import JointPD, damping
from biped_adapt.control.modes import Mode, Modes, Refused
from biped_adapt.control.safety import tilt
from biped_adapt.control.torque_limiter import TorqueLimiter
from biped_adapt.robot.signals import GainAdjustment, MotorCommand
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.conversions import AdjustmentCodec, JointCodec, OdometryCodec, read_health
from biped_adapt.ros.messages.wire import BadMessage, stamp_of
from biped_adapt.ros.runtime.inputs import Recent
from biped_adapt.ros.runtime.node import ERROR, OK, WARN, StackNode, Status
from biped_adapt.ros.runtime.process import run_node
from biped_adapt.ros.runtime.settings import ControllerInputParameters, ControllerStartup


class JointControllerNode(StackNode[ControllerStartup]):
    def __init__(self) -> None:
        super().__init__("joint_controller", ControllerStartup)
        names = self.profile.joint_names
        self._modes, self._pd, self.params = Modes(self.profile), JointPD(self.profile), ControllerInputParameters()
        self.tune(self, self._modes, self._pd)
        self._state_codec = JointCodec(topics.JOINT_STATES.name, names, ["position", "velocity"])
        self._target_codec = JointCodec(topics.JOINT_TARGETS.name, names, ["position"])
        self._odom_codec = OdometryCodec()
        self._adjustment_codec = AdjustmentCodec(topics.GAIN_ADJUSTMENT.name, names)
        self._command_codec = JointCodec(topics.JOINT_COMMAND.name, names)
        self._gain_codec = JointCodec(topics.JOINT_GAINS.name, names, ["position", "velocity"])
        self._commands, self._mode, self._halted = map(
            self.advertise, (topics.JOINT_COMMAND, topics.MODE, topics.HALTED)
        )
        self._gains = self.advertise(topics.JOINT_GAINS) if self.startup.control == "impedance" else None
        self._limiter = TorqueLimiter(self.profile, impedance=self._gains is not None)
        self._stamp: int | None = None
        self._adjustments: Recent[GainAdjustment] = Recent()
        self._announced: tuple[Mode, bool] | None = None
        self._heard_at, self._worst_target_age = time.monotonic(), 0.0
        self._adjusted = self._estop_heard = False
        self._applied = self.advertise(topics.GAIN_APPLIED)
        self._announce()

        self.listen(topics.JOINT_STATES, self._on_joints)
        self.listen(topics.ODOM, self._on_odom)
        self.listen(topics.HEALTH, lambda message: setattr(self._modes, "ailment", read_health(message)))
        self.listen(topics.JOINT_TARGETS, self._on_targets)
        self.listen(topics.GAIN_ADJUSTMENT, self._on_adjustment)
        self.listen_for_estop(self._on_estop)
        self.listen(topics.ESTOP_HELD, self._on_held_estop)
        requests = {"stand": self._stand, "walk": self._walk, "halt": self._modes.halt, "stop": self._modes.stop}
        for name, action in requests.items():
            self.serve(name, partial(self._obey, action))
        self.every(0.1, self._watch_silence)

    def _on_joints(self, message: bytes) -> None:
        modes, stamp = self._modes, stamp_of(message)
        try:
            sample, problem = self._state_codec.read(message), ""
        except BadMessage as error:
            sample, problem = self._state_codec.salvage(message), str(error)
        if stamp * 1e-9 > modes.now or modes.damping:  # a late or repeated sample is answered from the newest
            beyond = self._limiter.see(sample)
            problem = problem or beyond
        self._send(stamp, modes.step(stamp * 1e-9, None if problem else sample[0], problem))
        self._heard_at, self._stamp = time.monotonic(), stamp
        if problem:
            self.warn(problem)
        elif modes.stall and not modes.damping:
            self.warn(f"{modes.stall} stalled, and the last targets were held")
        self._announce()
        self.count_step(stamp)

    def _send(self, stamp: int, motors: MotorCommand) -> None:
        effort = self._limiter.effort(motors, self._modes.damping, self._modes.torque_share)
        if self._gains is not None:
            self._gains.publish(self._gain_codec.write(stamp, motors.kp, motors.kd))
        self._commands.publish(self._command_codec.write(stamp, motors.position, motors.velocity, effort))

    def _let_go(self) -> None:
        """A last word for a driver that would otherwise hold its last command."""
        if self._stamp is not None:
            self._limiter.see(np.full((2, len(self.profile.joint_names)), np.nan))
            self._send(self._stamp, damping(self.profile))

    def _on_odom(self, message: bytes) -> None:
        self._modes.see_state(stamp_of(message) * 1e-9, float(tilt(self._odom_codec.read(message)[1][0])))

    def _on_targets(self, message: bytes) -> None:
        if self._modes.mode is Mode.WALK:
            stamp = stamp_of(message)
            request = self._adjustments.before(stamp, self.params.adjustment_timeout)
            self._adjusted = request is not None
            self._modes.see_targets(stamp * 1e-9, self._pd.step(self._target_codec.read(message), request))
            self._applied.publish(self._adjustment_codec.write_adjustment(stamp, self._pd.adjustment))
            self._worst_target_age = max(self._worst_target_age, self._modes.now - stamp * 1e-9)

    def _on_adjustment(self, message: bytes) -> None:
        self._adjustments.put(stamp_of(message), lambda: self._adjustment_codec.read_adjustment(message))

    def _on_estop(self, message: Bool) -> None:
        self._estop_heard = True
        self._modes.see_estop(message.data)
        self._announce()

    def _on_held_estop(self, message: Bool) -> None:
        """What state_estimator heard before this node started."""
        if not self._estop_heard:
            self._modes.see_estop(message.data)
            self._announce()

    def _watch_silence(self) -> None:
        if 0 < self.params.silence_timeout < time.monotonic() - self._heard_at:
            powered = not self._modes.damping
            self._modes.lose_sensors()
            if powered:
                self._let_go()
            self._announce()

    def _stand(self) -> None:
        self._require_one_robot("stand")
        self._modes.stand()

    def _walk(self) -> None:
        if self._modes.mode is Mode.STAND:
            self._require_one_robot("walk")
            if not self.publishers_of(topics.JOINT_TARGETS):
                raise Refused("cannot walk: policy is not running")
            self._pd.reset(1)
            self._adjustments = Recent()
        self._modes.walk()

    def _require_one_robot(self, request: str) -> None:
        for topic in (topics.JOINT_STATES, topics.JOINT_COMMAND):
            if self.publishers_of(topic) > 1:
                raise Refused(f"cannot {request}: {topic.name} has more than one publisher")

    def _obey(self, action: Callable[[], None]) -> str:
        action()
        self._announce()
        return "halted" if self._modes.halted else self._modes.mode.value

    def _announce(self) -> None:
        modes, before = self._modes, self._announced
        self._announced = modes.mode, modes.halted
        if before != self._announced:
            self._halted.publish(Bool(data=modes.halted))
        if before is None or before[0] is not modes.mode:
            self._mode.publish(String(data=modes.mode.value))
            (gc.enable if modes.damping else gc.disable)()
            if modes.mode is Mode.FAULT:
                self.log.error(f"fault: {modes.fault_cause}")
                self.report()
            else:
                self.log.info(f"mode: {modes.mode.value}")

    def status(self) -> Status:
        modes = self._modes
        values: dict[str, object] = {
            "mode": modes.mode.value,
            "adjustment_fresh": self._adjusted,
            "worst_target_age_ms": round(1e3 * self._worst_target_age, 1),
        }
        self._worst_target_age = 0.0
        if self.publishers_of(topics.JOINT_COMMAND) > 1:
            self.warn("joint_command has another publisher")
        if modes.mode is Mode.FAULT:
            return ERROR, f"fault: {modes.fault_cause}", values
        return (WARN, modes.sensor_problem, values) if modes.sensor_problem else (OK, modes.mode.value, values)

    def close(self) -> None:
        if not self._modes.damping:
            self._modes.fault("joint_controller was shut down")
            self._let_go()
            self._announce()


def main() -> None:
    run_node(JointControllerNode)


if __name__ == "__main__":
    main()
