"""The faults of one joint: in a walk, and in a stand on the simulator's gantry."""

from dataclasses import replace

import numpy as np
import pytest
from pydantic import ValidationError

from biped_adapt.calibration.calibrator import Calibrator
from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.estimation.stage import Estimation
from biped_adapt.motors.joint_pd import damping, hold
from biped_adapt.pipeline import Pipeline
from biped_adapt.robot.signals import MotorCommand
from biped_adapt.sim.gantry import Gantry
from biped_adapt.sim.plant import Plant
from biped_adapt.sim.scenario import NOMINAL, Scenario
from biped_adapt.sim.sensors import SensorModel
from test.calibration.conftest import FAULTS
from test.helpers import profile_or_skip, stiff, walk

SWAPPED = Scenario(swapped_joints=[("left_ankle_pitch", "left_ankle_roll")])


class Stand:
    """Robots on a gantry, which a `run` may lift by some meters, or roll with a moment."""

    def __init__(self, profile, scenarios):
        seeds = range(len(scenarios))
        self.profile, self.plant = profile, Plant(profile, scenarios, seeds, 0.004)
        self.sensors, self.gantry = SensorModel(self.plant, seeds), Gantry(self.plant)
        self.estimation, self.calibrator = Estimation(profile), Calibrator(profile)
        for stage in (self.estimation, self.calibrator):
            stage.reset(len(scenarios))
        self.truth, self.suspects = self.plant.observe(), set()

    def run(self, seconds, lift=0.0, roll_nm=0.0, command=None, tamper=lambda sensors: sensors):
        """Returns each robot's objection at the end."""
        batch, command = len(self.plant.time), command or hold(self.profile, self.profile.default_pose)
        command = MotorCommand(*(part.repeat(batch, axis=0) for part in vars(command).values()))
        for _ in range(round(seconds / self.profile.period)):
            samples = []
            for _ in range(5):
                wrench = self.gantry.step(self.truth)
                wrench[:, 2] += 400 * self.plant.mass * np.array(lift)
                wrench[:, 3] += roll_nm
                self.truth = self.plant.step(command, 1, wrench)
                samples.append(vars(self.truth).values())
            block = type(self.truth)(*(np.concatenate(parts, axis=1) for parts in zip(*samples, strict=True)))
            sensors = tamper(self.sensors.measure(block))
            state = self.estimation.step(self.plant.time[0], sensors)
            self.suspects |= set(state.suspect.tolist())
            self.calibrator.step(self.estimation.motion(sensors, state), command, np.zeros(batch, bool), state.heat)
        return [self.calibrator.objection(row) for row in range(batch)]


@pytest.mark.parametrize(("row", "key"), enumerate(FAULTS))
def test_a_walk_names_the_fault_first_and_keeps_nothing_of_its_calibration(shared_walk, row, key):
    calibrator, _ = shared_walk
    first = calibrator.findings(row)[0]
    assert (first.kind, first.subject) == key
    assert not calibrator.memory(row) and not calibrator.objection(row)


def test_a_limp_knee_is_still_named_after_the_fall(shared_walk):
    calibrator, up = shared_walk
    assert not up[0] and calibrator.findings(0)[0].text.startswith("The left knee is limp")


@pytest.mark.parametrize(("row", "joint"), [(0, 3), (1, 8), (2, 4)])
def test_a_limp_or_locked_motor_gets_no_gain_and_no_feed_forward(shared_walk, row, joint):
    compensation = shared_walk[0].compensation
    assert compensation.log_gain[row, joint] == 0 and compensation.effort[row, joint] == 0


@pytest.mark.slow
def test_a_locked_waist_is_named():
    profile = profile_or_skip("unitree_g1_29")
    calibrator, locked = Calibrator(profile), Scenario(locked_joints=["waist_roll_joint", "waist_pitch_joint"])
    walk(Pipeline(profile, calibrator=calibrator), [locked, NOMINAL], 5.0)
    assert "The waist roll is locked" in " ".join(finding.text for finding in calibrator.findings(0))
    assert not calibrator.findings(1)


def test_a_swapped_ankle_refuses_the_walk_once_the_robot_is_lowered_and_until_it_is_passive(strider):
    stand = Stand(strider, [NOMINAL, SWAPPED.model_copy(update={"reports_torque": True})])
    assert stand.run(0.8, lift=0.1) == ["", ""]
    healthy, swapped = stand.run(1.2)
    assert not healthy and swapped.startswith("the left ankle pitch and the left ankle roll are swapped")
    assert "The walk is refused." in stand.calibrator.findings(1)[0].text and "torques" not in stand.suspects
    assert stand.run(0.6, lift=0.1) == ["", swapped]
    assert stand.run(0.2, command=damping(strider)) == ["", ""]


def test_a_limp_knee_shows_on_a_hanging_robot_until_it_works_again(strider):
    limp = {"limp_joints": ["left_knee"], "joint_damping_s": 0.005}  # or the shank would swing for long
    stand = Stand(strider, [Scenario(**limp, reports_torque=reports) for reports in (True, False)])
    assert all(text.startswith("the left knee is limp") for text in stand.run(2.0, lift=0.1))
    for row in range(2):
        stand.plant.reset(row, NOMINAL)
    assert stand.run(1.2, lift=0.1) == ["", ""]


def test_a_slot_that_reports_only_zeros_refuses_the_walk(strider):
    def blank(sensors):
        present = np.arange(12) != 6
        return replace(
            sensors, **{part: getattr(sensors, part) * present for part in ("position", "velocity", "effort")}
        )

    assert (
        Stand(strider, [NOMINAL]).run(1.3, tamper=blank)[0].startswith("the right hip yaw is locked or not connected")
    )


def test_nothing_objects_to_a_healthy_robot_that_is_lowered_askew_onto_a_slope(strider):
    stand = Stand(strider, [Scenario(slope_deg=10, encoder_offset_rad=0.04)] * 3)
    for lift in np.linspace(0.08, -0.04, 13):
        assert stand.run(0.2, lift, roll_nm=np.array([0, 40, -70])) == ["", "", ""]


def test_a_wrong_motor_table_acts_on_the_command_and_on_the_reading(strider):
    plant = Plant(strider, [NOMINAL, Scenario(reversed_joints=["left_hip_yaw"]), SWAPPED], [0, 0, 0])
    plant.state[:, 3] += 100
    truth = plant.step(stiff(strider, 3, shift=0.2), 400)
    read = SensorModel(plant, [0, 0, 0]).measure(truth).position[:, -1]
    np.testing.assert_allclose(read, np.tile(strider.default_pose + 0.2, (3, 1)), atol=0.02)
    np.testing.assert_allclose(
        truth.position[:, -1, [0, 4, 5]], [[0.2, -0.15, 0.2], [-0.2, -0.15, 0.2], [0.2, 0.2, -0.15]], atol=0.02
    )


def test_a_scenario_names_a_joint_that_it_cannot_use(strider):
    with pytest.raises(ValidationError, match="'left_knee' is listed twice"):
        Scenario(swapped_joints=[("left_knee", "left_knee")])
    with pytest.raises(BipedAdaptError, match="left_kne"):
        Plant(strider, [Scenario(limp_joints=["left_kne"])], [0])


def test_a_stand_shows_the_gyros_bias_about_every_axis(strider):
    bias = (0.02, -0.02, 0.03)
    stand = Stand(strider, [Scenario(gyro_bias_rad_s=bias, gyro_offset_rad_s=0.0)])
    stand.run(2.5)
    assert stand.calibrator.compensation.gyro_bias[0] == pytest.approx(bias, abs=0.008)
