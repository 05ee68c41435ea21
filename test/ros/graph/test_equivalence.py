"""The nodes and the in-process pipeline give the same outputs for the same inputs."""

import os
from dataclasses import replace

import numpy as np
import pytest

from biped_adapt.evaluation.methods import MethodSettings, build_pipeline
from biped_adapt.robot import payloads
from biped_adapt.robot.signals import HALTED, Sensors
from biped_adapt.ros.bringup.graph import LISTENERS, RobotOptions
from biped_adapt.ros.bringup.supervisor import Supervisor
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.conversions import ImuCodec, JointCodec, PayloadCodec, read_twist, write_twist
from biped_adapt.ros.messages.wire import stamp_of
from biped_adapt.ros.runtime.lockstep import IN_EVERY_MODE, WHILE_WALKING
from biped_adapt.ros.tools.operator import Operator
from biped_adapt.sim.scenario import Scenario
from test.helpers import profile_or_skip, recorded_blocks
from test.ros.graph.watcher import ODOMETRY

ALWAYS = (*IN_EVERY_MODE, topics.DRIVE)
PER_STEP = (*ALWAYS, *WHILE_WALKING, topics.CMD_VEL_ADAPTED)
COMMAND = np.array([0.4, 0.1, -0.2])
WALK_S = 4.0
KNEE = 3
# The steps of the walk in which something happens to both.
HOT_KNEE = range(150, 200)
HALT = range(165, 175)
DEAD_ACCELEROMETER = range(180, 200)


class Player:
    """Plays recorded samples as a driver would, and waits for each answer."""

    def __init__(self, operator, profile):
        self.operator, self.codec, self.stamp = operator, JointCodec("any", profile.joint_names), 0
        self.imu = ImuCodec()
        self.temperatures = PayloadCodec(topics.TEMPERATURES, payloads.temperatures(profile.joint_names))
        self.heat = np.zeros((1, len(profile.joint_names)))
        self.heard = {topic: {} for topic in (topics.JOINT_COMMAND, *PER_STEP)}
        for topic, messages in self.heard.items():
            operator.listen(topic, lambda message, messages=messages: messages.update({stamp_of(message): message}))

    def send_heat(self):
        message = self.temperatures.pack(self.stamp, payloads.Temperatures(0 * self.heat, self.heat))
        self.operator.publisher(topics.TEMPERATURES).publish(message)

    def play(self, sensors, awaited=ALWAYS):
        for k in range(len(sensors.dt)):
            self.stamp += 2_000_000
            one = Sensors(sensors.dt[k:][:1], *(part[:, k : k + 1] for part in list(vars(sensors).values())[1:]))
            imu = self.imu.write(self.stamp, one.orientation, one.gyro, one.specific_force)
            self.operator.publisher(topics.IMU).publish(imu)
            joints = self.codec.write(self.stamp, one.position[0, 0], one.velocity[0, 0], one.effort[0, 0])
            self.operator.publisher(topics.JOINT_STATES).publish(joints)
            if self.heard[topics.JOINT_COMMAND]:
                self.operator.wait(lambda: self.stamp in self.heard[topics.JOINT_COMMAND], "joint_command")
        self.operator.wait(lambda: all(self.stamp in self.heard[topic] for topic in awaited), "the step")
        return {topic: messages.get(self.stamp) for topic, messages in self.heard.items()}


def rehearse(player, still):
    """Walk once, until every connection has carried a message. Discovery takes as long as it likes."""
    operator, reports = player.operator, {}
    operator.listen(
        topics.DIAGNOSTICS, lambda message: reports.update({v.key: v.value for v in message.status[0].values})
    )
    for topic, listeners in {topics.IMU: 1, topics.JOINT_STATES: 2, topics.CMD_VEL: 1, topics.TEMPERATURES: 3}.items():
        operator.wait(lambda t=topic, n=listeners: operator.publisher(t).get_subscription_count() == n, topic.name)

    def connected():
        player.send_heat()
        player.play(still, awaited=())
        if operator.mode != "walk":
            operator.trigger({"passive": "stand", "stand": "walk"}.get(operator.mode, "stop"))
        fresh = [reports.get(key) == "True" for key in ("correction_fresh", "adjustment_fresh", "compensation_fresh")]
        return all(fresh) and all(player.heard.values())

    operator.wait(connected, "every connection")
    assert operator.trigger("stop").success


def calibrate(pipeline, motion, drive):
    """As the node does outside a walk, where a pipeline has no step."""
    calibrator = pipeline.calibrator
    if drive.powered[0]:
        if not calibrator.params.enabled:  # the first period of the stand
            calibrator.params = calibrator.params.model_copy(update={"enabled": True})
            calibrator.reset(1)
        pipeline.compensation = calibrator.step(motion, drive.command, drive.walking > 0, np.zeros((1, 1)))


def disturb(player, index, block):
    """Tell the nodes what happens in this step. Returns the sensors, command and veto that a pipeline gets for it."""
    operator = player.operator
    operator.publisher(topics.CMD_VEL).publish(write_twist(COMMAND))
    if index == HOT_KNEE.start:
        player.heat[0, KNEE] = 1.0
        player.send_heat()
    if index == HALT.start:
        assert operator.trigger("halt").success
    if index == HALT.stop:
        assert operator.trigger("walk").success
    if index in DEAD_ACCELEROMETER:
        block = replace(block, specific_force=0 * block.specific_force)

    if index in HALT:
        return block, np.zeros((1, 3)), np.array([HALTED])
    return block, COMMAND[None], np.array([""])


def require_same_step(heard, pipeline, step, index):
    pairs = {
        "compensation": (heard[topics.COMPENSATION].position, pipeline.compensation.vector()[0]),
        "velocity": (ODOMETRY.read(heard[topics.ODOM])[2], step.state.linear_velocity_b),
        "targets": (heard[topics.JOINT_TARGETS].position, step.targets[0]),
        "adjustment": (heard[topics.GAIN_ADJUSTMENT].position, pipeline.request.vector()[0]),
        "correction": (heard[topics.CORRECTION].position, pipeline.correction[0]),
        "adapted": (read_twist(heard[topics.CMD_VEL_ADAPTED].twist), step.told.wanted + pipeline.correction),
    }
    for name, (over_ros, in_process) in pairs.items():
        np.testing.assert_allclose(over_ros, in_process, atol=1e-4, err_msg=f"{name} in step {index}")


def require_same_torque(player, motors, block, torque_limit, index):
    """Late in the period, when the last step's targets have surely arrived."""
    torque = np.clip(motors.torque(block.position[0, -2], block.velocity[0, -2]), -torque_limit, torque_limit)
    sent = player.heard[topics.JOINT_COMMAND][player.stamp - 2_000_000].effort
    np.testing.assert_allclose(sent, torque[0], atol=1e-2, err_msg=f"torque in step {index}")


@pytest.mark.parametrize(
    ("robot", "adapt", "events_executor"),
    [
        ("strider", "both", False),
        pytest.param("unitree_g1", "both", True, marks=pytest.mark.slow),
        pytest.param("unitree_g1_29", "pi", True, marks=pytest.mark.slow),
    ],
)
def test_nodes_and_pipeline_agree(robot, adapt, events_executor, tmp_path, monkeypatch):
    """Through a hot motor, a halt and a bad sensor.

    Also where the executor is missing, as in Humble, and for a recurrent policy that has walked before.
    """
    if not events_executor:
        (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['rclpy.experimental'] = None")
        monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    profile = profile_or_skip(robot)
    method = {"pi": "calibrated_pi"}.get(adapt, adapt)
    walker, pipeline = (build_pipeline(method, profile, MethodSettings(heed_verdict=False)) for _ in range(2))
    blocks = recorded_blocks(walker, Scenario(motor_strength=0.75, payload_fraction=0.1), COMMAND, WALK_S)
    still = Sensors(np.full(10, 0.002), *(part.repeat(10, axis=1) for part in list(vars(blocks[0]).values())[1:]))
    extra = {"joint_controller": {"silence_timeout": 0.0, "stand_time": 0.2, "input_timeout": 1.0, "blend_time": 0.0}}
    extra["calibrator"] = {"enabled": False}  # so that the rehearsal leaves no compensation
    drives, estimation = PayloadCodec(topics.DRIVE, payloads.drive(profile.joint_names)), pipeline.estimation
    pipeline.calibrator.params = pipeline.calibrator.params.model_copy(update={"enabled": False})
    pipeline.reset(1)

    def sound_motion(*arguments, motion_of=estimation.motion):
        """Only joint_controller knows that it has cut a torque at the start of a walk, which voids that period."""
        motion = motion_of(*arguments)
        return replace(motion, samples=motion.samples * drive.sound)

    def state_with_heat(*arguments, state_of=estimation.step):
        """Only a driver knows the motors' temperatures."""
        return replace(state_of(*arguments), heat=player.heat.copy())

    estimation.motion = sound_motion
    estimation.step = state_with_heat
    with (
        Supervisor(
            RobotOptions(robot=robot, adapt=adapt, heed_verdict=False, namespace="same"), extra, without=LISTENERS
        ) as graph,
        Operator("same", graph.require_all) as operator,
    ):
        player = Player(operator, profile)
        rehearse(player, still)
        player.play(still)
        assert operator.set_parameters("calibrator", enabled=True).successful
        player.stamp += 1_018_000_000  # a gap, after which the estimator starts afresh
        player.play(blocks[0], awaited=())  # it is believed once the next sample follows
        pipeline.estimation.estimator.step(blocks[0])
        for service in ("stand", "walk"):
            for _ in range(12):
                drive = drives.unpack(player.play(still)[topics.DRIVE])
                estimation.follower.step(pipeline.compensation)
                calibrate(pipeline, estimation.motion(still, estimation.estimator.step(still)), drive)
            assert operator.trigger(service).success
            if service == "stand":  # after the rehearsal's walk
                estimation.estimator.restart_filter()
        pipeline.joint_pd.reset(1, estimation.follower.value)

        steps, compensations, requests, corrections = [], [], [], []
        for index, recorded in enumerate(blocks[1:]):
            block, command, veto = disturb(player, index, recorded)
            heard = player.play(block, PER_STEP)
            drive = drives.unpack(heard[topics.DRIVE])
            pipeline.sent = drive.command  # which has a sample or two from before the targets arrived
            step = pipeline.step(block, command, veto)
            if steps:
                require_same_torque(player, steps[-1].motors, block, profile.torque_limit, index)
            else:  # a pipeline's first step ends no period
                calibrate(pipeline, estimation.motion(block, step.state), drive)
            require_same_step(heard, pipeline, step, index)
            steps.append(step)
            compensations.append(pipeline.compensation)
            requests.append(pipeline.request)
            corrections.append(pipeline.correction)

    # Each layer has acted and each event has mattered, so that the two have not merely agreed on nothing.
    calm = HOT_KNEE.start - 1
    assert compensations[calm].log_gain.max() > 0.01 and compensations[calm].effort.any()
    assert (np.abs(requests[calm].log_kp).max() > 1e-3) == (adapt == "both")
    assert np.abs(corrections[calm]).max() > 1e-3
    assert compensations[-1].log_gain[0, KNEE] < compensations[calm].log_gain[0, KNEE] - 0.01
    assert steps[HALT[-1]].told.wanted[0, 0] < steps[calm].told.wanted[0, 0] - 0.1
    assert steps[-5].state.suspect[0] == "accelerometer"
