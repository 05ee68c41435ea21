"""The simulated robot in the test's own process, which drives the real nodes in lockstep."""

import signal
from contextlib import contextmanager

import numpy as np

from biped_adapt.ros.bringup.graph import LISTENERS, RobotOptions
from biped_adapt.ros.bringup.supervisor import Supervisor
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.conversions import write_twist
from biped_adapt.ros.messages.wire import stamp_of
from biped_adapt.ros.runtime.lockstep import WHILE_WALKING
from test.rig import STEP_NS, Robot, untouched
from test.ros.graph.watcher import Watcher

OUTPUTS = {
    "joint_controller": topics.JOINT_COMMAND,
    "state_estimator": topics.ODOM,
    "policy": topics.JOINT_TARGETS,
    "calibrator": topics.COMPENSATION,
    "behavior_encoder": topics.GAIN_ADJUSTMENT,
    "reference_optimizer": topics.CORRECTION,
}


class Rig(Robot):
    def __init__(self, graph, watcher, profile, scenario, impedance, step_ns):
        super().__init__(profile, scenario, impedance, step_ns)
        self.graph, self.watcher, self.answered, self.latest = graph, watcher, {}, watcher.latest
        watcher.publisher(topics.ESTOP)  # now, so that both sides know of it long before it is used
        for topic in (*OUTPUTS.values(), topics.JOINT_GAINS, topics.POLICY_COMMAND):
            watcher.listen(topic, lambda message, topic=topic: self._hear(topic, message))

    @property
    def mode(self):
        return self.watcher.mode

    def _hear(self, topic, message):
        self.answered[topic], self.latest[topic] = stamp_of(message), message
        if topic is topics.JOINT_GAINS:
            self.gains = np.array([message.position, message.velocity])
        elif topic is topics.JOINT_COMMAND:
            self.command = self.codec.read(message)  # which refuses a non-finite one

    def step(self, tamper=untouched, patience_s=0.0):
        """`tamper` returns the messages to send. Answers that it may prevent get `patience_s` of wall time."""
        joints, imus = self.sample(tamper)
        for topic, messages in ((topics.JOINT_STATES, joints), (topics.IMU, imus)):
            for message in messages:
                self.watcher.publisher(topic).publish(message)
        stamps = [stamp_of(message) for message in joints]
        if stamps and "joint_controller" not in self.down:
            for topic in (topics.JOINT_COMMAND, topics.JOINT_GAINS)[: 1 + self.impedance]:
                self._await(
                    lambda topic=topic: self.answered.get(topic) == stamps[-1],
                    patience_s * (topic not in self.answered),
                )
        # Three samples into a period, a step is due even if one or two of them were lost.
        if self.stamp % round(self.profile.period * 1e9) == 2 * self.step_ns:
            self._await_step(sure=tamper is untouched and not patience_s)

    def _await_step(self, sure):
        if self.cmd_vel is not None:
            self.watcher.publisher(topics.CMD_VEL).publish(write_twist(np.array(self.cmd_vel)))
        if self.down & {"state_estimator", "joint_controller"}:
            return
        since = self.stamp - 2 * self.step_ns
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
def rigged(profile, scenario, control, extra=None, step_ns=STEP_NS):
    settings = {"joint_controller": {"silence_timeout": 0.0, "stand_time": 0.2}, **(extra or {})}
    with (
        Supervisor(
            RobotOptions(adapt="both", heed_verdict=False, control=control, namespace=control),
            settings,
            without=LISTENERS,
        ) as graph,
        Watcher(control, lambda: None) as watcher,
    ):
        rig = Rig(graph, watcher, profile, scenario, control == "impedance", step_ns)
        for node in OUTPUTS:
            watcher.wait_for_report(node, "")
        watcher.wait(
            lambda: all(map(watcher.node.count_publishers, (f"/{control}/{t.name}" for t in WHILE_WALKING))), "topics"
        )
        rig.connect()
        yield rig
