"""Answers every joint sample with a motor command, and owns the modes and their services."""

import gc
import math
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from diagnostic_msgs.msg import DiagnosticArray
from sensor_msgs.msg import Joy
from std_msgs.msg import Bool, Header, String

from biped_adapt.core.errors import BadMessage
from biped_adapt.motors.modes import Cause, Refused
from biped_adapt.motors.motor_control import MotorControl
from biped_adapt.operator.gamepad import DAMP, RELEASE, Chords, load_mapping
from biped_adapt.robot import payloads
from biped_adapt.robot.mode import Mode
from biped_adapt.robot.safety import tilt
from biped_adapt.robot.signals import Compensation, MotorCommand
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.conversions import JointCodec, OdometryCodec, PayloadCodec, TargetCodec
from biped_adapt.ros.messages.states import read_ailment, read_flag, write_flag
from biped_adapt.ros.messages.wire import stamp_of
from biped_adapt.ros.runtime.node import ERROR, OK, WARN, StackNode, Status
from biped_adapt.ros.runtime.process import run_node
from biped_adapt.ros.runtime.settings import ControllerStartup

_REFUSAL_SHOWN_S = 4.0  # for which the monitor shows why a button did nothing
_ESTOP_SAMPLES = 25  # for which each sample polls for an estop, once one is expected
_SILENCE_CHECK_S = 0.1


class JointControllerNode(StackNode[ControllerStartup]):
    """`MotorControl` decides everything. This node hands it the messages, and publishes what it returns."""

    outlasts_controller_s = 0.0

    def __init__(self) -> None:
        super().__init__("joint_controller", ControllerStartup)
        impedance = self.startup.control == "impedance"
        self._control = MotorControl(self.profile, impedance, self.warn, self.startup.real_motors)
        self._modes = self._control.modes
        self.tune(self._control, self._modes, self._control.joint_pd)
        if self._control.unfit:
            self.log.error(f"walk will be refused: {self._control.unfit}")

        self._announced_mode: Mode | None = None
        self._announced_halted = False
        self._last_sample_at = time.monotonic()
        self._worst_target_age_s = 0.0
        self._gamepad_refusal = ""
        self._gamepad_refused_at = -math.inf
        self._has_heard_driver = False
        self._estop_samples_left = 0

        self._make_codecs()
        self._advertise_outputs(impedance)
        self._ending_publisher.publish(write_flag(self.stamp, False))
        self._announce()
        self._listen_to_stack()
        self._listen_to_operator()
        self.every(_SILENCE_CHECK_S, self._check_for_silence)

    def _make_codecs(self) -> None:
        names = self.profile.joint_names
        self._sample_codec = JointCodec(topics.JOINT_STATES.name, names, ["position", "velocity"])
        self._target_codec = TargetCodec(names, has_arms=bool(self.profile.arms))
        self._odom_codec = OdometryCodec()
        self._adjustment_codec = PayloadCodec(topics.GAIN_ADJUSTMENT, payloads.adjustment(names))
        self._compensation_codec = PayloadCodec(topics.COMPENSATION, payloads.compensation(names))
        self._command_codec = JointCodec(topics.JOINT_COMMAND.name, names)
        self._gain_codec = JointCodec(topics.JOINT_GAINS.name, names, ["position", "velocity"])  # for kp and kd

    def _advertise_outputs(self, impedance: bool) -> None:
        names = self.profile.joint_names
        self._command_publisher = self.advertise(topics.JOINT_COMMAND)
        self._mode_publisher = self.advertise(topics.MODE)
        self._halted_publisher = self.advertise(topics.HALTED)
        self._gain_publisher = self.advertise(topics.JOINT_GAINS) if impedance else None
        self._send_applied = self.sender(topics.GAIN_APPLIED, payloads.adjustment(names))
        self._send_drive = self.sender(topics.DRIVE, payloads.drive(names))
        self._ending_publisher = self.advertise(topics.ENDING)

    def _listen_to_stack(self) -> None:
        names = self.profile.joint_names
        self.listen(topics.JOINT_STATES, self._on_joints)
        self.listen(topics.ODOM, self._on_odom)
        self.listen(topics.HEALTH, self._on_health)
        self.listen(topics.OBJECTION, self._on_driver_objection)
        if self.profile.sees:
            self.listen(topics.SCAN_OBJECTION, self._on_scan_objection)
        self.listen(topics.JOINT_TARGETS, self._on_targets)
        self.listen(topics.GAIN_ADJUSTMENT, self._on_adjustment)
        self.listen(topics.COMPENSATION, self._on_compensation)
        self.listen_for_payload(topics.COMPENSATION_APPLIED, payloads.compensation(names), self._on_sensors_corrected)
        self.listen(topics.CALIBRATION_OBJECTION, self._on_calibration_objection)
        self.listen_for_payload(topics.TEMPERATURES, payloads.temperatures(names), self._on_temperatures)

    def _listen_to_operator(self) -> None:
        self._poll_estop = self.listen_for_estop(self._on_estop)
        self.listen(topics.ESTOP, self._expect_estop)
        self.listen(topics.ESTOP_RELAYED, self._on_relayed_estop)
        self._requests = {"stand": self._stand, "walk": self._walk, "halt": self._modes.halt, "stop": self._modes.stop}
        for name, action in self._requests.items():
            self.serve(name, partial(self._obey, action))
        if self.startup.gamepad != "off":
            chords = Chords(load_mapping(self.startup.gamepad))
            self.listen(topics.JOY, partial(self._on_joy, chords))

    # From a sample to the motors' command.

    def _on_joints(self, message: bytes) -> None:
        try:
            sample = self._sample_codec.read(message)
            problem = ""
        except BadMessage as error:
            sample = self._sample_codec.salvage(message)
            problem = str(error)
        self.stamp = stamp_of(message)
        if self._estop_samples_left:
            self._estop_samples_left -= 1
            self._poll_estop()

        self._send(self._control.answer(self.stamp, sample, problem))

        drive = self._control.account(self.stamp)
        if drive is not None:
            self._send_drive(self.stamp, drive)
        self._last_sample_at = time.monotonic()
        self.count_step(self.stamp)

    def _check_for_silence(self) -> None:
        self._send(self._control.see_silence(time.monotonic() - self._last_sample_at))

    def _send(self, motors: MotorCommand | None) -> None:
        """The command, if there is one, and then any change of mode that came with it."""
        if motors is not None:
            if self._gain_publisher is not None:
                self._gain_publisher.publish(self._gain_codec.write(self.stamp, motors.kp, motors.kd))
            command = self._command_codec.write(self.stamp, motors.position, motors.velocity, motors.effort)
            self._command_publisher.publish(command)
        self._announce()

    # What the other nodes send.

    def _on_odom(self, message: bytes) -> None:
        self._poll_estop()  # in case `_expect_estop` has missed it
        _, orientation, _, _ = self._odom_codec.read(message)
        self._modes.see_state(stamp_of(message) * 1e-9, float(tilt(orientation[0])))

    def _on_health(self, message: DiagnosticArray) -> None:
        self._modes.ailment = read_ailment(message)

    def _on_driver_objection(self, message: DiagnosticArray) -> None:
        self._modes.objection = read_ailment(message)
        self._has_heard_driver = True

    def _on_scan_objection(self, message: DiagnosticArray) -> None:
        self._modes.blindness = read_ailment(message)

    def _on_calibration_objection(self, message: DiagnosticArray) -> None:
        self._control.see_objection(read_ailment(message))

    def _on_targets(self, message: bytes) -> None:
        if self._modes.mode is not Mode.WALK:
            return
        stamp = stamp_of(message)
        targets, driven = self._target_codec.read_step(message)
        self._send_applied(stamp, self._control.see_targets(stamp, targets, driven))
        self._worst_target_age_s = max(self._worst_target_age_s, self._modes.now - stamp * 1e-9)

    def _on_adjustment(self, message: bytes) -> None:
        self._control.see_request(stamp_of(message), lambda: self._adjustment_codec.unpack(message))

    def _on_compensation(self, message: bytes) -> None:
        self._control.see_compensation(stamp_of(message), lambda: self._compensation_codec.unpack(message))

    def _on_sensors_corrected(self, compensation: Compensation) -> None:
        self._control.sensed = compensation

    def _on_temperatures(self, temperatures: payloads.Temperatures) -> None:
        self._control.heat = temperatures.heat

    # What the operator sends.

    def _expect_estop(self, _: Bool) -> None:
        """Polling for an estop costs a seventh of a sample's work. This subscription says when that is worth it."""
        self._estop_samples_left = _ESTOP_SAMPLES
        self._poll_estop()

    def _on_estop(self, message: Bool) -> None:
        self._control.see_estop(message.data)
        self._announce()

    def _on_relayed_estop(self, message: Header) -> None:
        """What state_estimator last heard, which may have been before this node started."""
        self._control.see_estop(read_flag(message), relayed=True)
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
            self._gamepad_refusal = str(refusal)
            self._gamepad_refused_at = time.monotonic()

    def interrupt(self) -> None:
        self._modes.wind_down()
        self.ending = True
        self._ending_publisher.publish(write_flag(self.stamp, True))
        self._announce()

    def hang_up(self) -> None:
        """Damping would be a fall, so the policy keeps balancing until an operator takes over."""
        with suppress(Refused):  # it is not walking
            self._obey(partial(self._modes.halt, "the terminal has closed; balancing until told otherwise"))

    def _stand(self) -> None:
        self._require_one_robot("stand")
        if self.publishers_of(topics.OBJECTION) and not self._has_heard_driver:  # DDS may bring it after the samples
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
        """Carry out an operator's request, after any estop that came before it. Returns the resulting state."""
        self._poll_estop()
        action()
        self._announce()
        return "halted" if self._modes.halted else self._modes.mode.value

    # What this node reports.

    def _announce(self) -> None:
        """Publish and log the mode and the halt, if they have changed."""
        modes = self._modes
        mode_has_changed = modes.mode is not self._announced_mode
        if not mode_has_changed and modes.halted == self._announced_halted:
            return
        self._announced_mode = modes.mode
        self._announced_halted = modes.halted

        self._halted_publisher.publish(write_flag(self.stamp, modes.halted))
        if modes.halted and modes.halt_reason:
            self.log.warning(f"halted: {modes.halt_reason}")
        if mode_has_changed:
            self._announce_mode()

    def _announce_mode(self) -> None:
        modes = self._modes
        self._mode_publisher.publish(String(data=modes.mode.value))
        if modes.damping:
            gc.enable()
        else:
            gc.disable()  # a collection would delay the answer to a sample
        if not modes.latched:
            self.log.info(f"mode: {modes.mode.value}")
            return
        if modes.latched.cause is Cause.SHUTDOWN:
            self.log.warning("shut down while the motors were powered; the joints are damped")
        else:
            self.log.error(f"fault: {modes.latched.text}")
        self.report()

    def status(self) -> Status:
        modes = self._modes
        values: dict[str, object] = {
            "mode": modes.mode.value,
            "adjustment_fresh": self._control.adjusted,
            "compensation_fresh": self._control.compensated,
            "worst_target_age_ms": round(1e3 * self._worst_target_age_s, 1),
        }
        self._worst_target_age_s = 0.0
        if self.publishers_of(topics.JOINT_COMMAND) > 1:
            self.warn("joint_command has another publisher")

        if modes.latched:
            return ERROR, f"fault: {modes.latched.text}", values | {"cause": modes.latched.cause.value}
        if problem := self._most_urgent_problem():
            return WARN, problem, values
        return OK, modes.mode.value, values

    def _most_urgent_problem(self) -> str:
        """Short of a fault. It is empty if there is none."""
        modes = self._modes
        if modes.sensor_problem:
            return modes.sensor_problem
        if time.monotonic() - self._gamepad_refused_at < _REFUSAL_SHOWN_S:
            return self._gamepad_refusal
        if modes.halted and modes.halt_reason:
            return f"halted: {modes.halt_reason}"
        return self._control.unfit

    def close(self) -> None:
        self._send(self._control.shut_down())


def main() -> None:
    run_node(JointControllerNode)


if __name__ == "__main__":
    main()
