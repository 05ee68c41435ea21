"""The calibration between the nodes' stages, in one process."""

from dataclasses import replace

import numpy as np
import pytest

from biped_adapt.adaptation.calibrating import Calibrating
from biped_adapt.calibration.finding import Finding
from biped_adapt.core.errors import BadMessage
from biped_adapt.estimation.actual_posture import actual
from biped_adapt.estimation.health import Ailment
from biped_adapt.motors.drive_means import DriveMeans
from biped_adapt.motors.modes import ModeParameters, Refused
from biped_adapt.motors.motor_control import MotorControl
from biped_adapt.robot import payloads
from biped_adapt.robot.compensation import LONGEST_LEAD_S
from biped_adapt.robot.signals import Compensation, MotorCommand, Sensors
from biped_adapt.ros.messages.memory import read_calibration_memory, write_calibration_memory
from biped_adapt.ros.messages.states import read_findings, write_findings
from biped_adapt.sim.scenario import Scenario
from test.rig import STEP_NS, Stages

KNEE, PERIOD_NS = 3, 20_000_000
LIMP = "The left knee does not move."


class Still:
    """A `MotorControl` whose robot stays in the default pose."""

    def __init__(self, profile, impedance=True):
        self.profile, self.control, self.stamp, self.drives = profile, MotorControl(profile, impedance, print), 0, []
        self.control.modes.params = ModeParameters(stand_time=0.2)
        self.compensation, self.targets = Compensation.none(1, 12), profile.default_pose[None]
        self.run(0.04)
        self.control.modes.stand()
        self.run(0.24)

    def run(self, seconds):
        control, sample = self.control, np.array([self.profile.default_pose, np.zeros(12)])
        for _ in range(round(seconds * 1e9 / STEP_NS)):
            self.stamp += STEP_NS
            motors = control.answer(self.stamp, sample)
            if (drive := control.account(self.stamp)) is not None:
                self.drives.append(drive)
                control.modes.see_state(self.stamp * 1e-9, 0.0)
                if control.modes.mode == "walk":
                    control.see_targets(self.stamp, self.targets)
                if self.compensation is not None:
                    control.see_compensation(self.stamp, lambda: self.compensation)
        return motors

    def walk_with(self, **parts):
        uniform = {name: np.full((1, 12), value) for name, value in parts.items()}
        self.compensation = self.control.sensed = replace(Compensation.none(1, 12), **uniform)
        self.control.walk()


@pytest.mark.parametrize("impedance", [False, True])
def test_the_feed_forward_is_blended_in_and_out_and_stays_within_the_torque_limit(strider, impedance):
    robot, limit = Still(strider, impedance), strider.torque_limit
    robot.walk_with(effort=0.2)
    assert 0.05 < (robot.run(0.1).effort / limit).mean() < 0.15
    np.testing.assert_allclose(robot.run(0.2).effort, 0.2 * limit)
    robot.targets = robot.targets + 0.9 * limit / strider.kp
    motors = robot.run(0.04)
    torque = motors.torque(strider.default_pose, 0.0)[0] if impedance else motors.effort
    np.testing.assert_allclose(torque, limit)
    np.testing.assert_allclose(robot.drives[-1].effort[0], 0.2 * limit)  # as it was before the limiter
    robot.targets = strider.default_pose[None]
    robot.control.modes.wind_down()
    assert 0.05 < (robot.run(1.9).effort / limit).mean() < 0.15
    assert not robot.run(0.2).effort.any() and not robot.drives[-1].powered[0]


def test_a_dead_calibrator_is_held_but_for_a_warm_motor(strider):
    robot = Still(strider)
    robot.walk_with(log_gain=0.3, zero=0.02, effort=0.1)
    robot.run(0.04)
    robot.compensation = None
    motors = robot.run(0.5)
    np.testing.assert_allclose([motors.kp[0], motors.position[0]], [strider.kp * np.exp(0.3), robot.targets[0] + 0.02])
    assert not motors.effort.any()
    robot.control.heat = 0.1 * np.eye(12)[[KNEE]]
    np.testing.assert_allclose(np.log(robot.run(0.4).kp / strider.kp)[0], 0.3 * (1 - np.eye(12)[KNEE]), atol=1e-9)


def test_damped_derated_and_stalled_periods_are_no_evidence(strider):
    robot = Still(strider)
    assert [drive.powered[0] for drive in robot.drives[:4]] == [0, 0, 0, 1] and not robot.drives[-1].walking[0]
    robot.targets = robot.targets + 3 * strider.torque_limit / strider.kp
    robot.control.walk()
    robot.run(0.14)
    assert robot.drives[-1].walking[0] and not robot.drives[-1].sound[0]
    robot.run(0.2)
    assert robot.drives[-1].sound[0]
    robot.stamp += 100_000_000
    robot.run(0.02)
    assert not robot.drives[-1].sound[0] and robot.drives[-1].powered[0]
    robot.control.see_estop(True)
    robot.run(0.02)
    assert not robot.drives[-1].powered[0]


def test_with_effort_control_the_mean_command_gives_the_torque_that_was_held():
    samples = np.random.default_rng(0).normal(size=(11, 2, 3))
    command, means = MotorCommand(*np.random.default_rng(1).random((5, 1, 3))), DriveMeans(0.02, impedance=False)
    drive = [means.add(k * STEP_NS, command, sample, True, True, True) for k, sample in enumerate(samples)][-1]
    held = np.mean([command.torque(*sample) for sample in samples[:-1]], axis=0)
    np.testing.assert_allclose(drive.command.torque(*(samples[:-1] + samples[1:]).mean(axis=0) / 2), held)


def test_an_objection_refuses_a_start_until_it_is_overruled_or_stale_and_never_ends_a_walk(strider):
    robot = Still(strider)
    robot.control.see_objection(Ailment("calibrator", LIMP, True))
    for _ in range(2):
        with pytest.raises(Refused, match=r"knee does not move\. To walk all the same, set .* enabled"):
            robot.control.walk()
    robot.compensation = None
    robot.run(3.1)
    robot.walk_with()
    robot.run(0.1)
    robot.control.modes.halt()
    robot.control.walk()
    assert robot.control.modes.mode == "walk" and not robot.control.modes.halted

    robot = Still(strider)
    robot.control.see_objection(Ailment("calibrator", LIMP, False))
    with pytest.raises(Refused, match="call walk again"):
        robot.control.walk()
    robot.control.walk()
    assert robot.control.modes.mode == "walk"


def test_the_actual_posture_has_no_stance_and_no_lead(strider):
    stages = Stages(strider, Scenario(), True)
    estimator, follower = stages.estimation.estimator, stages.estimation.follower
    joints = np.random.default_rng(0).random((3, 1, 1, 12))
    sensors = Sensors(np.ones(1), *joints, np.array([[[0.8, 0.6, 0, 0]]]), np.ones((1, 1, 3)), np.ones((1, 1, 3)))
    raw = estimator.posture(sensors)
    follower.reset(1, replace(Compensation.none(1, 12), lead=np.array([LONGEST_LEAD_S]), stance=np.full((1, 12), 0.1)))
    seen = estimator.posture(sensors)
    for part in ("position", "orientation"):
        assert np.abs(getattr(seen, part) - getattr(raw, part)).max() > LONGEST_LEAD_S / 4
        np.testing.assert_allclose(getattr(actual(seen, follower.value), part), getattr(raw, part), atol=2e-5)


class Calibrated(Stages):
    """With the calibrator's stage, which is told of each period in turn."""

    def __init__(self, profile, scenario):
        super().__init__(profile, scenario, impedance=False)
        self.stage, step, self._motion = Calibrating(profile, {}, {}), self.estimation.step, None

        def estimate(time, sensors, after_gap):
            state = step(time, sensors, after_gap)
            self._motion = self.estimation.motion(sensors, state)
            return state

        self.estimation.step = estimate

    def step(self, *tamper):
        super().step(*tamper)
        if (drive := self.motors.account(self.stamp)) is not None:
            compensation = self.stage.step(self.stamp, self._motion, drive, np.zeros((1, 12)))
            self.motors.see_compensation(self.stamp, lambda: compensation)
            self.motors.sensed = self.estimation.follower.step(compensation)

    def stand_again(self):
        self.modes.stop()
        self.run(0.1)
        self.modes.stand()
        self.run(0.06)


def test_a_walks_evidence_starts_the_next_but_for_the_seconds_before_a_fault(strider):
    robot = Calibrated(strider, Scenario(joint_strength={"left_knee": 0.7})).walk(3.0)
    stage, calibrator = robot.stage, robot.stage.calibrator
    learned = stage.worth_saving
    robot.stand_again()
    assert calibrator.estimator.walked_s[0] == 0 and calibrator.compensation.log_gain[0, KNEE] > 0.2
    robot.run(0.2)
    robot.motors.walk()
    robot.run(3.0)
    assert stage.worth_saving is not learned
    stage.distrust_recent()
    assert stage.worth_saving is learned

    message = write_calibration_memory(0, learned)
    for name, value in read_calibration_memory(message).items():
        assert (value == learned[name]).all() if value.dtype.kind == "U" else np.allclose(value, learned[name])
    message.effort.pop()
    with pytest.raises(BadMessage):
        read_calibration_memory(message)
    stage.forget()
    assert read_calibration_memory(write_calibration_memory(0, stage.worth_saving)) == {}
    assert not calibrator.compensation.log_gain.any()


def test_findings_and_a_compensation_survive_their_messages(strider):
    finding = Finding("limp", "left_knee", "left knee limp", LIMP, 0.5)
    assert read_findings(write_findings(PERIOD_NS, [finding])) == [finding]
    payload, vector = payloads.compensation(strider.joint_names), np.arange(67.0)[None]
    np.testing.assert_array_equal(payload.unpack(payload.pack(Compensation.from_vector(vector))).vector(), vector)
