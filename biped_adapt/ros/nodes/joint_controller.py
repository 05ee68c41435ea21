"""Answers every joint sample with a motor command, and owns the modes and their services."""

import gc
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from diagnostic_msgs.msg import DiagnosticStatus
from sensor_msgs.msg import Joy
from std_msgs.msg import Bool, String

from biped_adapt.core.errors import BadMessage
from biped_adapt.motors.modes import Mode, Refused
from biped_adapt.motors.motor_control import MotorControl
from biped_adapt.operator.gamepad import DAMP, RELEASE, Chords, load_mapping
from biped_adapt.robot import payloads
from biped_adapt.robot.safety import tilt
from biped_adapt.robot.signals import MotorCommand
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.conversions import JointCodec, OdometryCodec, PayloadCodec, TargetCodec, read_health
from biped_adapt.ros.messages.wire import stamp_of
from biped_adapt.ros.runtime.node import ERROR, OK, WARN, StackNode, Status
from biped_adapt.ros.runtime.process import run_node
from biped_adapt.ros.runtime.settings import ControllerStartup

_REFUSAL_S = 4.0  # for which the monitor shows why a button did nothing
_ESTOP_SAMPLES = 25  # for which each looks for an estop, once there is word of one


class JointControllerNode(StackNode[ControllerStartup]):
    afterwards_s = 0.0

    def __init__(self) -> None:
        super().__init__("joint_controller", ControllerStartup)
        names = self.profile.joint_names
        impedance = self.startup.control == "impedance"
        self._control = MotorControl(self.profile, impedance, self.warn, self.startup.real_motors)
        self._modes = self._control.modes
        self.tune(self._control, self._modes, self._control.joint_pd)
        self._state_codec = JointCodec(topics.JOINT_STATES.name, names, ["position", "velocity"])
        self._target_codec = TargetCodec(names, bool(self.profile.arms))
        self._odom_codec = OdometryCodec()
        self._adjustment_codec = PayloadCodec(topics.GAIN_ADJUSTMENT, payloads.adjustment(names))
        self._command_codec = JointCodec(topics.JOINT_COMMAND.name, names)
        self._gain_codec = JointCodec(topics.JOINT_GAINS.name, names, ["position", "velocity"])
        self._commands, self._mode, self._halted = map(
            self.advertise, (topics.JOINT_COMMAND, topics.MODE, topics.HALTED)
        )
        self._gains = self.advertise(topics.JOINT_GAINS) if impedance else None
        self._send_applied = self.sender(topics.GAIN_APPLIED, payloads.adjustment(names))
        self._send_drive = self.sender(topics.DRIVE, payloads.drive(names))
        self._compensation_codec = PayloadCodec(topics.COMPENSATION, payloads.compensation(names))
        self._sensed_codec = PayloadCodec(topics.COMPENSATION_APPLIED, payloads.compensation(names))
        self._heat_codec = PayloadCodec(topics.TEMPERATURES, payloads.temperatures(names))
        self._announced: tuple[Mode, bool] | None = None
        self._stamp = 0
        self._heard_at = time.monotonic()
        self._worst_target_age = 0.0
        self._refusal = "", 0.0
        self._driver_has_spoken = False
        if self._control.unfit:
            self.log.error(f"walk will be refused: {self._control.unfit}")
        self._endings = self.advertise(topics.ENDING)
        self._endings.publish(Bool(data=False))
        self._announce()

        self.listen(topics.JOINT_STATES, self._on_joints)
        self.listen(topics.ODOM, self._on_odom)
        self.listen(topics.HEALTH, lambda message: setattr(self._modes, "ailment", read_health(message)))
        self.listen(topics.OBJECTION, self._on_objection)
        if self.profile.sees:
            self.listen(topics.SCAN_OBJECTION, lambda message: setattr(self._modes, "blindness", read_health(message)))
        self.listen(topics.JOINT_TARGETS, self._on_targets)
        self.listen(topics.GAIN_ADJUSTMENT, self._on_adjustment)
        self.listen(topics.COMPENSATION, self._on_compensation)
        self.listen(topics.COMPENSATION_APPLIED, self._on_sensed)
        self.listen(topics.CALIBRATION_OBJECTION, lambda message: self._control.see_objection(read_health(message)))
        self.listen(topics.TEMPERATURES, self._on_temperatures)
        self._poll_estop = self.listen_for_estop(self._on_estop)
        self._estop_samples = 0
        self.listen(topics.ESTOP, self._expect_estop)
        self.listen(topics.ESTOP_HELD, partial(self._on_estop, relayed=True))
        self._requests = {"stand": self._stand, "walk": self._walk, "halt": self._modes.halt, "stop": self._modes.stop}
        for name, action in self._requests.items():
            self.serve(name, partial(self._obey, action))
        if self.startup.gamepad != "off":
            self.listen(topics.JOY, partial(self._on_joy, Chords(load_mapping(self.startup.gamepad))))
        self.every(0.1, lambda: self._send(self._control.see_silence(time.monotonic() - self._heard_at)))

    def _on_joints(self, message: bytes) -> None:
        try:
            sample = self._state_codec.read(message)
            problem = ""
        except BadMessage as error:
            sample = self._state_codec.salvage(message)
            problem = str(error)
        self._stamp = stamp_of(message)
        if self._estop_samples:
            self._estop_samples -= 1
            self._poll_estop()
        self._send(self._control.answer(self._stamp, sample, problem))
        if (drive := self._control.account(self._stamp)) is not None:
            self._send_drive(self._stamp, drive)
        self._heard_at = time.monotonic()
        self.count_step(self._stamp)

    def _send(self, motors: MotorCommand | None) -> None:
        if motors is not None:
            if self._gains is not None:
                self._gains.publish(self._gain_codec.write(self._stamp, motors.kp, motors.kd))
            self._commands.publish(
                self._command_codec.write(self._stamp, motors.position, motors.velocity, motors.effort)
            )
        self._announce()

    def _on_odom(self, message: bytes) -> None:
        self._poll_estop()  # in case the word of it was lost
        self._modes.see_state(stamp_of(message) * 1e-9, float(tilt(self._odom_codec.read(message)[1][0])))

    def _on_objection(self, message: DiagnosticStatus) -> None:
        self._modes.objection = read_health(message)
        self._driver_has_spoken = True

    def _on_targets(self, message: bytes) -> None:
        if self._modes.mode is Mode.WALK:
            stamp = stamp_of(message)
            self._send_applied(stamp, self._control.see_targets(stamp, *self._target_codec.read_step(message)))
            self._worst_target_age = max(self._worst_target_age, self._modes.now - stamp * 1e-9)

    def _on_adjustment(self, message: bytes) -> None:
        self._control.see_request(stamp_of(message), lambda: self._adjustment_codec.unpack(message))

    def _on_compensation(self, message: bytes) -> None:
        self._control.see_compensation(stamp_of(message), lambda: self._compensation_codec.unpack(message))

    def _on_sensed(self, message: bytes) -> None:
        self._control.sensed = self._sensed_codec.unpack(message)

    def _on_temperatures(self, message: bytes) -> None:
        self._control.heat = self._heat_codec.unpack(message).heat

    def _expect_estop(self, _: Bool) -> None:
        """Looking for one costs a seventh of a sample's work. This copy says when that is worth it."""
        self._estop_samples = _ESTOP_SAMPLES
        self._poll_estop()

    def _on_estop(self, message: Bool, relayed: bool = False) -> None:
        self._control.see_estop(message.data, relayed)
        self._announce()

    def _on_joy(self, chords: Chords, message: Joy) -> None:
        request = chords.hear(time.monotonic(), message.axes, message.buttons)
        try:
            if request in (DAMP, RELEASE):
                self._obey(partial(self._control.see_damp, request == DAMP))
            elif request:
                self._obey(self._requests[request])
        except Refused as refusal:
            self.log.warning(f"gamepad: {refusal}")
            self._refusal = str(refusal), time.monotonic()

    def interrupt(self) -> None:
        self._modes.wind_down()
        self.ending = True
        self._endings.publish(Bool(data=True))
        self._announce()

    def hang_up(self) -> None:
        """Damping would be a fall, so the policy keeps balancing until an operator takes over."""
        with suppress(Refused):  # it is not walking
            self._obey(partial(self._modes.halt, "the terminal has closed; balancing until told otherwise"))

    def _stand(self) -> None:
        self._require_one_robot("stand")
        if self.publishers_of(topics.OBJECTION) and not self._driver_has_spoken:  # DDS may bring it after the samples
            raise Refused("cannot stand: the driver has not yet said whether the robot is ready")
        self._modes.stand()

    def _walk(self) -> None:
        if self._modes.mode is Mode.STAND:
            self._require_one_robot("walk")
            if not self.publishers_of(topics.JOINT_TARGETS):
                raise Refused("cannot walk: policy is not running")
        self._control.walk()

    def _require_one_robot(self, request: str) -> None:
        for topic in (topics.JOINT_STATES, topics.JOINT_COMMAND):
            if self.publishers_of(topic) > 1:
                raise Refused(f"cannot {request}: {topic.name} has more than one publisher")

    def _obey(self, action: Callable[[], None]) -> str:
        self._poll_estop()
        action()
        self._announce()
        return "halted" if self._modes.halted else self._modes.mode.value

    def _announce(self) -> None:
        modes = self._modes
        before = self._announced
        self._announced = modes.mode, modes.halted
        if before != self._announced:
            self._halted.publish(Bool(data=modes.halted))
            if modes.halted and modes.halt_reason:
                self.log.warning(f"halted: {modes.halt_reason}")
        if before is None or before[0] is not modes.mode:
            self._mode.publish(String(data=modes.mode.value))
            (gc.enable if modes.damping else gc.disable)()
            if modes.latched:
                self.log.error(f"fault: {modes.latched.text}")
                self.report()
            else:
                self.log.info(f"mode: {modes.mode.value}")

    def status(self) -> Status:
        modes = self._modes
        values: dict[str, object] = {
            "mode": modes.mode.value,
            "adjustment_fresh": self._control.adjusted,
            "compensation_fresh": self._control.compensated,
            "worst_target_age_ms": round(1e3 * self._worst_target_age, 1),
        }
        self._worst_target_age = 0.0
        if self.publishers_of(topics.JOINT_COMMAND) > 1:
            self.warn("joint_command has another publisher")
        if modes.latched:
            return ERROR, f"fault: {modes.latched.text}", values | {"cause": modes.latched.cause.value}
        refusal = self._refusal[0] * (time.monotonic() - self._refusal[1] < _REFUSAL_S)
        halt = f"halted: {modes.halt_reason}" if modes.halted and modes.halt_reason else ""
        if problem := modes.sensor_problem or refusal or halt or self._control.unfit:
            return WARN, problem, values
        return OK, modes.mode.value, values

    def close(self) -> None:
        self._send(self._control.shut_down())


def main() -> None:
    run_node(JointControllerNode)


if __name__ == "__main__":
    main()
