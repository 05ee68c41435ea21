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


def walk_messages(profile, scenario, seconds, walks=True, impedance=True, calibrator=None, seed=0):
    """Topics and messages, until the time is up or the robot lies on the ground."""
    names, samples = profile.joint_names, round(profile.period * 1e9 / SAMPLE_NS)
    joints, gains = JointCodec("", names), JointCodec("", names, ["position", "velocity"])
    imu, told = ImuCodec(), PayloadCodec(POLICY_COMMAND, payloads.COMMAND)
    corrections = PayloadCodec(COMPENSATION, payloads.compensation(names))
    plant, pipeline = Plant(profile, [scenario], [seed]), Pipeline(profile, calibrator=calibrator)
    model, stamp, messages = SensorModel(plant, [seed]), 10**12 - SAMPLE_NS, []

    def sense(truth):
        nonlocal stamp
        seen = model.measure(truth)
        for k in range(len(seen.dt)):
            stamp += SAMPLE_NS
            state = joints.write(stamp, seen.position[0, k], seen.velocity[0, k], seen.effort[0, k])
            felt = imu.write(stamp, seen.orientation[0, k], seen.gyro[0, k], seen.specific_force[0, k])
            messages.extend([("/joint_states", state), ("/imu", felt)])
        return seen

    def drive_by_effort(motors, seen):
        parts, zeros = [], np.zeros_like(motors.kp)
        for _ in range(samples):
            effort = motors.torque(seen.position[:, -1], seen.velocity[:, -1])
            effort = effort.clip(-profile.torque_limit, profile.torque_limit)
            messages.append(("/joint_command", joints.write(stamp, motors.position, motors.velocity, effort)))
            parts.append(seen := sense(plant.step(MotorCommand(zeros, zeros, effort, zeros, zeros), 1)))
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return Sensors(*(np.concatenate(column, axis=min(1, column[0].ndim - 1)) for column in columns))

    seen, script = sense(plant.observe()), draw_script(np.random.default_rng(seed), profile, seconds)
    for command in scripted_commands([script], profile.period, round(seconds / profile.period))[0]:
        step = pipeline.step(seen, command[None])
        motors = step.motors if walks else stiff(profile)
        messages.append(("/policy/command", told.pack(stamp, step.told)))
        if calibrator is not None:
            messages.append(("/calibration/compensation", corrections.pack(stamp, pipeline.compensation)))
        if not walks:
            plant.reset(0)
        if impedance:
            messages.append(("/joint_command", joints.write(stamp, motors.position, motors.velocity, motors.effort)))
            messages.append(("/joint_gains", gains.write(stamp, motors.kp, motors.kd)))
            seen = sense(plant.step(motors, samples))
        else:
            seen = drive_by_effort(motors, seen)
        if plant.height()[0] < 0.3 * plant.standing_height:
            break
    return messages


def write_bag(folder, profile, messages, without=()):
    bag = BagWriter(folder, CHANNELS, {"robot": profile.name})
    kept = [message for message in messages if message[0] not in without]
    bag.write(Message(index + 1, index + 1, *message) for index, message in enumerate(kept))
    bag.close()
    return folder


def record(folder, profile, scenario, seconds, **options):
    return write_bag(folder, profile, walk_messages(profile, scenario, seconds, **options))
