"""Bags of a simulated walk, as the recorder would write them, without the wait for a graph."""

import numpy as np

from biped_adapt.pipeline import Pipeline
from biped_adapt.recording.format import Channel, Message
from biped_adapt.recording.writer import BagWriter
from biped_adapt.robot import payloads
from biped_adapt.robot.signals import MotorCommand, Sensors
from biped_adapt.ros.messages.conversions import ImuCodec, JointCodec, PayloadCodec
from biped_adapt.ros.messages.topics import COMPENSATION, POLICY_COMMAND
from biped_adapt.sim.plant import Plant
from biped_adapt.sim.scripts import draw_script, scripted_commands
from biped_adapt.sim.sensors import SensorModel
from test.helpers import stiff

SAMPLE_NS = 2_000_000
_JOINT_TOPICS = "joint_states", "joint_command", "joint_gains", "policy/command", "calibration/compensation"
CHANNELS = [
    Channel("/imu", "sensor_msgs/msg/Imu"),
    *(Channel(f"/{topic}", "sensor_msgs/msg/JointState") for topic in _JOINT_TOPICS),
]


class _RecordedRobot:
    """A simulated robot that keeps the messages which its driver and controller would publish."""

    def __init__(self, profile, scenario, seed):
        self.plant = Plant(profile, [scenario], [seed])
        self.messages = []
        self.stamp = 10**12 - SAMPLE_NS
        self._profile = profile
        self._samples = round(profile.period * 1e9 / SAMPLE_NS)
        self._sensors = SensorModel(self.plant, [seed])
        self._joints = JointCodec("", profile.joint_names)
        self._gains = JointCodec("", profile.joint_names, ["position", "velocity"])
        self._imu = ImuCodec()

    def publish(self, topic, message):
        self.messages.append((topic, message))

    def sense(self, truth):
        seen = self._sensors.measure(truth)
        for k in range(len(seen.dt)):
            self.stamp += SAMPLE_NS
            joints = self._joints.write(self.stamp, seen.position[0, k], seen.velocity[0, k], seen.effort[0, k])
            imu = self._imu.write(self.stamp, seen.orientation[0, k], seen.gyro[0, k], seen.specific_force[0, k])
            self.publish("/joint_states", joints)
            self.publish("/imu", imu)
        return seen

    def drive_by_impedance(self, motors):
        """One policy period, in which the motors close the PD loop."""
        self.publish("/joint_command", self._joints.write(self.stamp, motors.position, motors.velocity, motors.effort))
        self.publish("/joint_gains", self._gains.write(self.stamp, motors.kp, motors.kd))
        return self.sense(self.plant.step(motors, self._samples))

    def drive_by_effort(self, motors, seen):
        """One policy period, in which the host closes the PD loop at every sample."""
        limit = self._profile.torque_limit
        zeros = np.zeros_like(motors.kp)
        samples = []
        for _ in range(self._samples):
            effort = motors.torque(seen.position[:, -1], seen.velocity[:, -1]).clip(-limit, limit)
            self.publish("/joint_command", self._joints.write(self.stamp, motors.position, motors.velocity, effort))
            seen = self.sense(self.plant.step(MotorCommand(zeros, zeros, effort, zeros, zeros), 1))
            samples.append(seen)
        columns = zip(*(vars(sample).values() for sample in samples), strict=True)
        return Sensors(*(np.concatenate(column, axis=min(1, column[0].ndim - 1)) for column in columns))


def walk_messages(profile, scenario, seconds, walks=True, impedance=True, calibrator=None, seed=0):
    """Topics and messages, until the time is up or the robot lies on the ground."""
    robot = _RecordedRobot(profile, scenario, seed)
    pipeline = Pipeline(profile, calibrator=calibrator)
    command_codec = PayloadCodec(POLICY_COMMAND, payloads.COMMAND)
    compensation_codec = PayloadCodec(COMPENSATION, payloads.compensation(profile.joint_names))
    script = draw_script(np.random.default_rng(seed), profile, seconds)

    seen = robot.sense(robot.plant.observe())
    for command in scripted_commands([script], profile.period, round(seconds / profile.period))[0]:
        step = pipeline.step(seen, command[None])
        robot.publish("/policy/command", command_codec.pack(robot.stamp, step.told))
        if calibrator is not None:
            robot.publish("/calibration/compensation", compensation_codec.pack(robot.stamp, pipeline.compensation))

        motors = step.motors
        if not walks:
            motors = stiff(profile)
            robot.plant.reset(0)
        seen = robot.drive_by_impedance(motors) if impedance else robot.drive_by_effort(motors, seen)
        if robot.plant.height()[0] < 0.3 * robot.plant.standing_height:
            break
    return robot.messages


def write_bag(folder, profile, messages, without=()):
    bag = BagWriter(folder, CHANNELS, {"robot": profile.name})
    kept = [message for message in messages if message[0] not in without]
    bag.write(Message(index + 1, index + 1, *message) for index, message in enumerate(kept))
    bag.close()
    return folder


def record(folder, profile, scenario, seconds, **options):
    return write_bag(folder, profile, walk_messages(profile, scenario, seconds, **options))
