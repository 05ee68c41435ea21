"""A simulated robot in the test's own process, which drives the real nodes in lockstep and can misbehave."""

import signal
from contextlib import contextmanager

import numpy as np
from rclpy.serialization import deserialize_message
from rclpy.time import Time
from sensor_msgs.msg import Imu, JointState

from biped_adapt.robot.signals import MotorCommand
from biped_adapt.ros.bringup.graph import LISTENERS, RobotOptions
from biped_adapt.ros.bringup.supervisor import Supervisor
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.conversions import ImuCodec, JointCodec, write_twist
from biped_adapt.ros.messages.wire import stamp_of
from biped_adapt.ros.runtime.lockstep import WHILE_WALKING
from biped_adapt.sim.driver import SimulatedDriver
from test.graph.watcher import Watcher

STEP_NS = 2_000_000
OUTPUTS = {
    "joint_controller": topics.JOINT_COMMAND,
    "state_estimator": topics.ODOM,
    "policy": topics.JOINT_TARGETS,
    "behavior_encoder": topics.GAIN_ADJUSTMENT,
    "reference_optimizer": topics.CMD_VEL_ADAPTED,
}


def untouched(joints, imu):
    return [joints, imu]


def stamped(message, stamp):
    message.header.stamp = Time(nanoseconds=stamp).to_msg()
    return message


def turn_imu(imu, quaternion_of):
    turn = imu.orientation
    turn.w, turn.x, turn.y, turn.z = map(float, quaternion_of(np.array([turn.w, turn.x, turn.y, turn.z])))


class Rig:
    def __init__(self, graph, watcher, profile, scenario, impedance):
        self.graph, self.watcher, self.profile, self.impedance = graph, watcher, profile, impedance
        self.driver = SimulatedDriver(profile, scenario, 0, STEP_NS * 1e-9)
        self.codec, self.stamp, self.down = JointCodec("any", profile.joint_names), 10**12, set()
        self.cmd_vel, self.gains, self.command = [0.3, 0.0, 0.0], np.zeros((2, len(profile.joint_names))), None
        self.answered, self.latest, self._imu = {}, watcher.latest, ImuCodec()
        self.reports = []
        watcher.listen(topics.DIAGNOSTICS, lambda array: self.reports.extend(status.message for status in array.status))
        watcher.publisher(topics.ESTOP)  # now, so that both sides know of it long before it is used
        for topic in (*OUTPUTS.values(), topics.JOINT_GAINS, topics.DRIVE):
            watcher.listen(topic, lambda message, topic=topic: self._hear(topic, message))

    def _hear(self, topic, message):
        self.answered[topic], self.latest[topic] = stamp_of(message), message
        if topic is topics.JOINT_GAINS:
            self.gains = np.array([message.position, message.velocity])
        elif topic is topics.JOINT_COMMAND:
            self.command = self.codec.read(message)  # which refuses a non-finite one
            assert self.impedance or (np.abs(self.command[2]) <= self.profile.torque_limit).all()

    def step(self, tamper=untouched, patience_s=0.0):
        """`tamper` returns the messages to send. Answers that it may prevent get `patience_s` of wall time."""
        watcher = self.watcher
        self.driver.follow(watcher.mode)
        if self.command is not None:
            self.driver.command(MotorCommand(*self.command[:, None], *self.gains[:, None]))
        sensors, self.command = self.driver.step(), None
        self.stamp += STEP_NS
        self.speed = sensors.velocity[0, -1]
        joints = self.codec.write(self.stamp, sensors.position[0, -1], self.speed, sensors.effort[0, -1])
        imu = self._imu.write(self.stamp, sensors.orientation, sensors.gyro, sensors.specific_force)
        messages = tamper(deserialize_message(joints, JointState), deserialize_message(imu, Imu))
        for message in messages:
            watcher.publisher(topics.IMU if isinstance(message, Imu) else topics.JOINT_STATES).publish(message)
        stamps = [stamp_of(message) for message in messages if not isinstance(message, Imu)]
        if stamps and "joint_controller" not in self.down:
            for topic in (topics.JOINT_COMMAND, topics.JOINT_GAINS)[: 1 + self.impedance]:
                self._await(
                    lambda topic=topic: self.answered.get(topic) == stamps[-1],
                    patience_s * (topic not in self.answered),
                )
        # Three samples into a period, a step is due even if one or two of them were lost.
        if self.stamp % round(self.profile.period * 1e9) == 2 * STEP_NS:
            self._await_step(sure=tamper is untouched and not patience_s)

    def _await_step(self, sure):
        if self.cmd_vel is not None:
            self.watcher.publisher(topics.CMD_VEL).publish(write_twist(np.array(self.cmd_vel)))
        if self.down & {"state_estimator", "joint_controller"}:
            return
        since = self.stamp - 2 * STEP_NS
        owed = [topic for name, topic in OUTPUTS.items() if name not in self.down]
        walks = "policy" not in self.down

        def done():
            wanted = owed if walks and self.watcher.mode == "walk" else [topics.ODOM]
            return all(self.answered.get(topic, 0) >= since for topic in wanted)

        self._await(done, 5.0 if sure else 0.25)

    def _await(self, done, give_up_s):
        if give_up_s:
            self.watcher.linger(done, give_up_s)
        else:
            self.watcher.wait(done, "an answer")

    def run(self, seconds, tamper=untouched):
        for _ in range(round(seconds * 1e9 / STEP_NS)):
            self.step(tamper)

    def connect(self):
        """Feed the nodes until they answer, however long discovery takes."""
        self.answered.clear()
        self.watcher.wait(
            lambda: self.step(patience_s=0.05) or (topics.ODOM in self.answered and self.command is not None),
            "the nodes",
        )

    def walk(self, seconds):
        """From any mode."""
        for service, mode in {"stop": "passive", "stand": "stand", "walk": "walk"}.items():
            self.watcher.wait(lambda service=service: self.watcher.trigger(service).success or self.run(0.1), service)
            self.watcher.wait(lambda mode=mode: self.watcher.mode == mode, mode)
            self.run(0.3 * (service == "stop"))
        self.run(seconds)
        assert self.walking

    @property
    def walking(self):
        plant = self.driver.plant
        return self.watcher.mode == "walk" and not self.damped and plant.height()[0] > 0.85 * plant.standing_height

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
                return steps * STEP_NS * 1e-9
        return np.inf

    @contextmanager
    def stalled(self, *nodes):
        """Freeze nodes, and let them go on with what has queued up."""
        self.down.update(nodes)
        for node in nodes:
            self.graph.processes[node].send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            for node in nodes:
                self.graph.processes[node].send_signal(signal.SIGCONT)
            self.down.clear()
            self.watcher.linger(lambda: False, 0.3)

    @contextmanager
    def without(self, node, how):
        """Freeze a node and thaw it, or kill it and start it again."""
        self.down.add(node)
        self.graph.processes[node].send_signal(how)
        try:
            yield
        finally:
            if how == signal.SIGKILL:
                self.graph.processes[node].wait()
                self.watcher.diagnostics.pop(node, None)
                self.graph.start(node)
                self.watcher.wait_for_report(node, "")
            else:
                self.graph.processes[node].send_signal(signal.SIGCONT)
            self.down.remove(node)
            self.connect()


@contextmanager
def rigged(profile, scenario, control, extra=None):
    settings = {"joint_controller": {"silence_timeout": 0.0, "stand_time": 0.2}, **(extra or {})}
    with (
        Supervisor(
            RobotOptions(adapt="both", control=control, namespace=control), settings, without=LISTENERS
        ) as graph,
        Watcher(control, lambda: None) as watcher,
    ):
        rig = Rig(graph, watcher, profile, scenario, control == "impedance")
        for node in OUTPUTS:
            watcher.wait_for_report(node, "")
        watcher.wait(
            lambda: all(map(watcher.node.count_publishers, (f"/{control}/{t.name}" for t in WHILE_WALKING))), "topics"
        )
        rig.connect()
        yield rig
