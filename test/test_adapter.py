"""The public class for loops without ROS."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from biped_adapt import Adapter, BipedAdaptError
from biped_adapt.adaptation.assessment.assessor import Assessor
from biped_adapt.adaptation.behavior import BehaviorAdapter
from biped_adapt.calibration.calibrator import Calibrator
from biped_adapt.core import rotations
from biped_adapt.pipeline import Pipeline
from biped_adapt.policy.policy import Policy
from biped_adapt.robot.signals import MotorCommand, RobotState
from biped_adapt.ros.bringup.graph import RobotOptions, check
from biped_adapt.sim.plant import Plant
from biped_adapt.sim.scenario import NOMINAL, Scenario
from biped_adapt.sim.sensors import SensorModel
from biped_adapt.step_tests import policy_response
from biped_adapt.tasks import VELOCITY
from test.helpers import adapter_arguments, edited_strider, stiff, variant

COMMAND = np.array([0.4, 0.0, 0.1])


def arguments(sensors):
    return adapter_arguments(sensors, COMMAND)


def test_it_gives_what_the_pipeline_does_in_spite_of_bad_calls_and_resumes(strider, models, tmp_path):
    plant = Plant(strider, [Scenario(motor_strength=0.75)], [0])
    adapters = (
        BehaviorAdapter(strider, models),
        VELOCITY.reference(strider, models, None, policy_response(strider, models)),
    )
    pipeline = Pipeline(strider, *adapters, calibrator=Calibrator(strider), assessor=Assessor(strider, models))
    targets = None
    adapter, sensors, truth = (
        Adapter("strider", heed_verdict=False),
        SensorModel(plant, [0]),
        plant.step(stiff(strider), 10),
    )
    for index in range(250):
        measured = sensors.measure(truth)
        for bad, reason in BAD if index == 100 else ():
            with pytest.raises(BipedAdaptError, match=reason):
                adapter.step(**arguments(measured) | bad)
        adapted, step = adapter.step(**arguments(measured), targets=targets), pipeline.step(measured, COMMAND[None])
        motors, state = step.motors, step.state
        ours = adapted.command, adapted.kp, adapted.offset, adapted.effort, adapted.position, adapted.gyro
        sent = step.told.command, motors.kp, motors.position - step.targets, motors.effort
        theirs = np.hstack([*sent, state.position, state.angular_velocity_b])[0]
        np.testing.assert_allclose(np.concatenate(ours), theirs, atol=1e-4)
        truth, targets = plant.step(motors, 10), motors.position[0]
    assert (adapted.kp / strider.kp).max() > 1.15 and adapted.guard["behavior"] == "adapting"
    adapter.save(tmp_path / "state")
    Adapter("strider", resume=tmp_path / "state", heed_verdict=False).save(tmp_path / "passed on")
    resumed = Adapter("strider", resume=tmp_path / "passed on", heed_verdict=False)
    assert ([resumed.step(**arguments(measured)) for _ in range(20)][-1].kp / strider.kp).max() > 1.1


BAD = [
    ({"gyro": [0, np.nan, 0]}, "gyro holds a non-finite"),
    ({"position": np.zeros(11)}, r"position has shape \(11,\); expected 12"),
    ({"orientation": [0, 0, 0, 0.5]}, "not a unit quaternion"),
    ({"gyro": np.zeros((4, 3))}, "different numbers of samples"),
    ({"command": "fast"}, "command is not an array"),
    ({"targets": np.zeros(3)}, r"targets has shape \(3,\); expected 12"),
    ({"time": np.inf}, "time holds a non-finite"),
]


def test_without_models_it_estimates_and_tracks_with_the_pi_loop(strider, tmp_path):
    path = edited_strider(tmp_path, "\nmodels:", "\n# models:")
    plant, adapter = Plant(strider, [Scenario()], [0]), Adapter(path, "off")
    call = arguments(SensorModel(plant, [0]).measure(plant.step(stiff(strider), 10)))
    adapted = adapter.step(**call, time=5.0)
    assert set(adapted.guard.values()) == {"no models"} and np.isnan(adapted.deviation) and adapted.uncertainty > 0
    with pytest.raises(BipedAdaptError, match="time must advance"):
        adapter.step(**call, time=5.0)
    with pytest.raises(BipedAdaptError, match=r'biped-adapt prepare.*adapt="pi"'):
        Adapter(path, "behavior")
    with pytest.warns(UserWarning, match="a PI loop tracks"):
        adapter = Adapter(path)
    assert adapter.step(**call).guard == {"behavior": "no models", "reference": "starting"}
    check(RobotOptions(robot=str(path)))


def loop(adapter, profile, scenario, seconds, corrected=True, stretch=1.0):
    """A user's loop that gives no targets. With a `stretch`, its policy is not the profile's."""
    plant, policy = Plant(profile, [scenario], [0]), Policy(profile)
    sensors, truth = SensorModel(plant, [0]), plant.observe()
    for _ in range(round(seconds / profile.period)):
        raw = arguments(sensors.measure(truth))
        adapted = adapter.step(**raw)
        names = "position", "velocity", "orientation", "gyro"
        state = RobotState.of_posture(
            *(getattr(adapted, name)[None] if corrected else raw[name][-1:] for name in names)
        )
        action = policy.step(state, adapted.command[None], None)[0] - profile.default_pose
        targets, effort = profile.default_pose + stretch * action + adapted.offset, corrected * adapted.effort[None]
        truth = plant.step(MotorCommand(targets, 0 * targets, effort, adapted.kp[None], adapted.kd[None]), 10)
    assert not adapted.fault
    return adapted


@pytest.mark.parametrize("corrected", [True, False])
def test_it_finds_a_weak_knee_without_models_targets_or_torques_and_resumes(strider, tmp_path, corrected):
    path = edited_strider(tmp_path, "\nmodels:", "\n# models:")
    adapter = Adapter(path, "calibration")
    scenario = Scenario(joint_strength={"left_knee": 0.65}, imu_tilt_deg=(0, 3), reports_torque=False)
    adapted = loop(adapter, strider, scenario, 4, corrected)
    np.testing.assert_allclose(adapted.kp / strider.kp, np.where(np.arange(12) == 3, 1 / 0.65, 1), rtol=0.12)
    assert any("left knee" in finding for finding in adapter.findings)
    adapter.save(tmp_path / "state")
    resumed = Adapter("strider", "calibration", resume=tmp_path / "state")
    assert loop(resumed, strider, scenario, 0.02).kp[3] > 1.35 * strider.kp[3]
    assert any("left knee" in finding for finding in resumed.findings)
    adapter.reset()
    assert not adapter.findings and (loop(adapter, strider, scenario, 0.02).kp == strider.kp).all()


def test_another_policy_and_the_error_of_reported_torques_are_not_taken_for_weak_motors(strider):
    adapter = Adapter("strider", "calibration")
    adapted = loop(adapter, strider, NOMINAL, 4, stretch=1.2)
    assert not adapter.findings and (adapted.kp == strider.kp).all()


@pytest.mark.parametrize("oriented", [True, False])
def test_corrected_sensors_are_in_the_frame_of_the_imu_as_the_profile_mounts_it(tmp_path, oriented):
    profile = variant(tmp_path, imu_rpy_deg=[180, 0, 90], models=None)
    (known := tmp_path / "known.yaml").write_text("imu_tilt_deg: [0, 4]\njoint_zero_deg: {left_knee: 3}")
    readings = []
    for scenario in (Scenario(), Scenario(imu_tilt_deg=(4, 0), joint_encoder_offset_rad={"left_knee": np.radians(3)})):
        plant = Plant(profile, [scenario.model_copy(update={"sensors": "clean", "sensor_noise_scale": 0.0})], [0])
        readings.append(arguments(SensorModel(plant, [0]).measure(plant.observe())))
    true, raw = readings
    askew = rotations.matrix(raw["orientation"][-1]).T @ rotations.matrix(true["orientation"][-1])
    raw |= {"gyro": askew @ [0.1, 0.5, -1.0]} | ({} if oriented else {"orientation": None})
    adapted = Adapter(profile.path, "calibration", calibration=known).step(**raw)
    np.testing.assert_allclose(adapted.position, true["position"][-1], atol=0.002)
    np.testing.assert_allclose(adapted.gyro, [0.1, 0.5, -1.0], atol=0.003)
    down = rotations.gravity_b(np.array([adapted.orientation, true["orientation"][-1]]))
    np.testing.assert_allclose(*down, atol=0.003)
    untouched = Adapter(profile.path, "off", calibration=known).step(**raw)
    np.testing.assert_allclose(np.r_[untouched.position, untouched.gyro], np.r_[raw["position"][-1], raw["gyro"]])
    assert not untouched.offset.any() and not untouched.effort.any()


@pytest.mark.slow
def test_the_example_runs_without_ros_or_torch_and_improves():
    example = Path(__file__).parents[1] / "examples" / "plain_loop.py"
    code = f"import sys, runpy; runpy.run_path({str(example)!r}, None, '__main__')\n"
    code += "assert not {'rclpy', 'torch'} & set(sys.modules)"
    output = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    off, both = (abs(float(speed) - 0.5) for speed in re.findall(r"([\d.]+) m/s for", output))
    assert both < 0.5 * off
