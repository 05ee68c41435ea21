"""A simulated robot that can misbehave, and the nodes' stages in one process to drive it. Time is simulated."""

import numpy as np
from rclpy.serialization import deserialize_message
from rclpy.time import Time
from sensor_msgs.msg import Imu, JointState

from biped_adapt.core.errors import BadMessage
from biped_adapt.core.rotations import multiply
from biped_adapt.estimation.health import LOST_IMU
from biped_adapt.estimation.sampling import SensorBlocks
from biped_adapt.estimation.stage import Estimation
from biped_adapt.motors.modes import ModeParameters
from biped_adapt.motors.motor_control import MotorControl
from biped_adapt.robot.safety import JointLimits, tilt
from biped_adapt.robot.signals import MotorCommand
from biped_adapt.ros.messages.conversions import ImuCodec, JointCodec, SensorCodec
from biped_adapt.ros.messages.wire import stamp_of
from biped_adapt.sim.driver import SimulatedDriver
from biped_adapt.tasks import VELOCITY
from biped_adapt.tasks.acting import Acting

STEP_NS = 2_000_000


def untouched(joints, imu):
    return [joints, imu]


def stamped(message, stamp):
    message.header.stamp = Time(nanoseconds=stamp).to_msg()
    return message


def turn_imu(imu, quaternion_of):
    turn = imu.orientation
    turn.w, turn.x, turn.y, turn.z = map(float, quaternion_of(np.array([turn.w, turn.x, turn.y, turn.z])))


def setting(field, value):
    def tamper(joints, imu):
        getattr(joints, field)[3] = value
        return [joints, imu]

    return tamper


def lose_a_joint(joints, imu):
    for field in ("name", "position", "velocity", "effort"):
        getattr(joints, field).pop(3)
    return [joints, imu]


def nan_in_the_gyro(joints, imu):
    imu.angular_velocity.x = np.nan
    return [joints, imu]


def tip_over(joints, imu):
    turn_imu(imu, lambda turn: multiply(turn, np.array([0.8, 0.6, 0, 0])))
    return [joints, imu]


BAD_SENSORS = {
    "NaN": (setting("position", np.nan), "non-finite"),
    "a missing joint": (lose_a_joint, "lacks joint 'left_knee'"),
    "an absurd position": (setting("position", 40.0), "position of left_knee is 40 rad"),
    "an absurd speed": (setting("velocity", -500.0), "speed of left_knee is -500 rad/s"),
    "NaN in the imu": (nan_in_the_gyro, "imu is silent, invalid"),
    "a silent imu": (lambda joints, imu: [joints], "imu is silent"),
}


class Robot:
    """A subclass has the `mode`, and a `step` that sends the next `sample` and sets `command` and `gains`."""

    def __init__(self, profile, scenario, impedance, step_ns=STEP_NS):
        self.step_ns = step_ns
        self.profile, self.impedance, self.driver = (
            profile,
            impedance,
            SimulatedDriver(profile, scenario, 0, step_ns * 1e-9),
        )
        self.codec, self._imu, self.stamp, self.down = JointCodec("any", profile.joint_names), ImuCodec(), 10**12, set()
        self.cmd_vel, self.gains, self.command = [0.3, 0.0, 0.0], np.zeros((2, len(profile.joint_names))), None

    def sample(self, tamper):
        """The joints' messages and the IMU's, as `tamper` leaves them. Untouched ones stay serialized."""
        self.driver.follow(self.mode)
        if self.command is not None:
            assert np.isfinite(self.command).all()
            assert self.impedance or (np.abs(self.command[2]) <= self.profile.torque_limit).all()
            self.driver.command(MotorCommand(*self.command[:, None], *self.gains[:, None]))
        sensors, self.command = self.driver.step(), None
        self.stamp += self.step_ns
        self.speed = sensors.velocity[0, -1]
        joints = self.codec.write(self.stamp, sensors.position[0, -1], self.speed, sensors.effort[0, -1])
        imu = self._imu.write(self.stamp, sensors.orientation, sensors.gyro, sensors.specific_force)
        if tamper is untouched:
            return [joints], [imu]
        messages = tamper(deserialize_message(joints, JointState), deserialize_message(imu, Imu))
        return ([each for each in messages if isinstance(each, kind)] for kind in (JointState, Imu))

    def run(self, seconds, tamper=untouched):
        for _ in range(round(seconds * 1e9 / self.step_ns)):
            self.step(tamper)

    @property
    def walking(self):
        plant = self.driver.plant
        return self.mode == "walk" and not self.damped and plant.height()[0] > 0.85 * plant.standing_height

    @property
    def damped(self):
        """By the driver's watchdog, or by a command with no stiffness."""
        if self.driver.timed_out or self.command is None:
            return self.driver.timed_out
        if self.impedance:
            return not self.gains[0].any() and (self.gains[1] == self.profile.passive_kd).all()
        brake = np.clip(-self.profile.passive_kd * self.speed, -self.profile.torque_limit, self.profile.torque_limit)
        return np.isclose(self.command[2], brake).mean() > 0.9  # one joint's speed may have been tampered with

    def seconds_to_damping(self, tamper=untouched):
        for steps in range(1, 150):
            self.step(tamper)
            if self.damped:
                return steps * self.step_ns * 1e-9
        return np.inf


class Stages(Robot):
    """Without adapters. A stage whose node's name is in `down` keeps its inputs for later, as a stalled node would."""

    def __init__(self, profile, scenario, impedance):
        super().__init__(profile, scenario, impedance)
        self.warnings, self.senders, self._queued = [], 1, {"state_estimator": [], "policy": []}
        self._blocks, self._limits = SensorBlocks(profile.period), JointLimits(profile)
        self._sensor_codec = SensorCodec(profile.joint_names)
        self.estimation, self.motors = Estimation(profile), MotorControl(profile, impedance, self.warnings.append)
        self.acting = Acting(profile, VELOCITY, self.warnings.append, self.warnings.append, lambda: self.senders)
        self.modes = self.motors.modes
        self._last_mode = self.mode
        self.modes.params = ModeParameters(stand_time=0.2)

    @property
    def mode(self):
        return self.modes.mode

    def walk(self, seconds):
        self.run(0.03)
        self.modes.stand()
        self.run(0.22)
        self.motors.walk()
        self.run(seconds)
        assert self.walking
        return self

    def step(self, tamper=untouched):
        if self.mode != self._last_mode:
            self._last_mode = self.mode
            self.estimation.see_mode(self.mode)
        joints, imus = self.sample(tamper)
        for message in joints:
            try:
                sample, problem = self._sensor_codec.read(message), ""
            except BadMessage as error:
                sample, problem = self._sensor_codec.salvage(message), str(error)
            motors = self.motors.answer(stamp_of(message), sample[:2], problem)
            self.command = np.vstack([motors.position, motors.velocity, motors.effort])
            self.gains = np.vstack([motors.kp, motors.kd]) * self.impedance
            if not problem and self._limits.allow(flat := sample.ravel().tolist()):
                self._queued["state_estimator"].append((self._blocks.add_joints, stamp_of(message), flat))
        for message in imus:
            try:
                self._queued["state_estimator"].append(
                    (self._blocks.add_imu, stamp_of(message), self._imu.read(message))
                )
            except BadMessage:
                self._queued["state_estimator"].append((self._blocks.refuse_imu, stamp_of(message)))
        for node, work in (("state_estimator", self._estimate), ("policy", self._act)):
            while self._queued[node] and node not in self.down:
                work(*self._queued[node].pop(0))

    def _estimate(self, add, *sample):
        add(*sample)
        if (block := self._blocks.take()) is not None:
            stamp, state = block[0], self.estimation.step(block[0] * 1e-9, *block[1:])
            self.modes.ailment = self.estimation.estimator.health.ailment()
            self.modes.see_state(stamp * 1e-9, float(tilt(state.orientation[0])))
            self._queued["policy"].append((stamp, state))
        elif self._blocks.imu_lost:
            self.modes.ailment = LOST_IMU

    def _act(self, stamp, state):
        self.acting.see_mode(self.mode == "walk", self.modes.halted)
        self.acting.commands.hear(np.array([self.cmd_vel]))
        if (acted := self.acting.step(stamp, state)) is not None:
            targets, self.told = acted
            self.motors.see_targets(stamp, targets)
