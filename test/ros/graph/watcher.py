"""An operator that keeps the latest of everything, and counts simulated time."""

import time

import numpy as np

from biped_adapt.core.rotations import planar_velocity
from biped_adapt.robot import payloads
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.conversions import OdometryCodec, PayloadCodec, write_twist
from biped_adapt.ros.messages.wire import stamp_of
from biped_adapt.ros.tools.operator import Operator

BRIDGE = {"speed": 10.0, "rate": 200.0}  # in lockstep, a walk costs by the sample
ODOMETRY, POLICY_COMMANDS = OdometryCodec(), PayloadCodec(topics.POLICY_COMMAND, payloads.COMMAND)


class Watcher(Operator):
    def __init__(self, namespace, watch, clock=topics.TRUE_ODOM, also=()):
        super().__init__(namespace, watch)
        self.now, self.command, self.velocities, self.latest, self.diagnostics = 0.0, None, [], {}, {}
        self.publisher(topics.CMD_VEL)
        self.listen(clock, self._on_clock)
        self.listen(topics.DIAGNOSTICS, lambda m: self.diagnostics.update({s.name.split("/")[-1]: s for s in m.status}))
        for topic in also:
            self.listen(topic, lambda message, topic=topic: self.latest.update({topic: message}))

    def _on_clock(self, message):
        self.now, self.height = stamp_of(message) * 1e-9, message.pose.pose.position.z
        self.velocities.append(planar_velocity(*ODOMETRY.read(message)[1:])[0])
        if self.command is not None:
            self.publisher(topics.CMD_VEL).publish(write_twist(np.array(self.command)))

    def let_pass(self, seconds):
        """Returns the mean velocity over the last 1.2 s of them."""
        end = self.now + seconds
        self.wait(lambda: self.now >= end, "simulated time to pass")
        return np.mean(self.velocities[-60:], axis=0)

    def collect(self, topic, seconds):
        """Its messages over that much simulated time, from the first on."""
        messages = []
        listener = self.node.create_subscription(topic.type, topic.name, messages.append, topics.LOSSLESS)
        self.wait(lambda: messages, topic.name)
        self.let_pass(seconds)
        self.node.destroy_subscription(listener)
        return messages

    def mean_velocity(self, seconds):
        """Over all of them."""
        start = len(self.velocities)
        self.let_pass(seconds)
        return np.mean(self.velocities[start:], axis=0)

    def wait_for_texts(self, shown):
        """Until the monitor's texts pass that test. Returns its markers."""
        frames = []
        listener = self.node.create_subscription(topics.MARKERS.type, topics.MARKERS.name, frames.append, 1)
        self.wait(lambda: frames and shown({marker.text for marker in frames[-1].markers}), "the scene")
        self.node.destroy_subscription(listener)
        return frames[-1]

    def wait_for_mode(self, mode):
        self.wait(lambda: self.mode == mode and self.velocities, f"mode {mode}")

    def wait_for_report(self, node, text):
        self.wait(lambda: node in self.diagnostics and text in self.report(node), f"{node} to report {text}")

    def report(self, node):
        status = self.diagnostics.get(node)
        return " ".join([status.message, *(f"{v.key}={v.value}" for v in status.values)]) if status else ""

    def linger(self, done, seconds):
        """Wait for something that may never come."""
        end = time.monotonic() + seconds
        self.wait(lambda: done() or time.monotonic() > end, "time to pass")

    def insist(self, service):
        """Call until it is accepted."""
        self.wait(lambda: self.trigger(service).success or self.let_pass(0.2) is None, service)

    def told(self):
        """What the policy was last told."""
        return POLICY_COMMANDS.unpack(self.latest[topics.POLICY_COMMAND])


def kp_factors(message):
    """Of a gain adjustment."""
    return np.exp([value for name, value in zip(message.name, message.position, strict=True) if "log_kp/" in name])
