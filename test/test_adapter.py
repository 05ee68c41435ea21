"""The public class for loops without ROS."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from biped_adapt import Adapter, BipedAdaptError
from biped_adapt.adaptation.behavior import BehaviorAdapter
from biped_adapt.pipeline import Pipeline
from biped_adapt.robot.signals import ADAPTERS
from biped_adapt.ros.bringup.graph import RobotOptions, check, node_specs
from biped_adapt.sim.plant import Plant
from biped_adapt.sim.scenario import Scenario
from biped_adapt.sim.sensors import SensorModel
from biped_adapt.tasks import VELOCITY
from test.helpers import adapter_arguments, edited_strider, stiff

COMMAND = np.array([0.4, 0.0, 0.1])


def arguments(sensors):
    return adapter_arguments(sensors, COMMAND)


def test_it_gives_what_the_pipeline_does_in_spite_of_bad_calls_and_resumes(strider, models, tmp_path):
    plant = Plant(strider, [Scenario(motor_strength=0.75)], [0])
    pipeline = Pipeline(strider, BehaviorAdapter(strider, models), VELOCITY.reference(strider, models))
    adapter, sensors, truth = Adapter("strider"), SensorModel(plant, [0]), plant.step(stiff(strider), 10)
    for index in range(250):
        measured = sensors.measure(truth)
        for bad, reason in BAD if index == 100 else ():
            with pytest.raises(BipedAdaptError, match=reason):
                adapter.step(**arguments(measured) | bad)
        adapted, step = adapter.step(**arguments(measured)), pipeline.step(measured, COMMAND[None])
        ours = np.r_[adapted.command, adapted.kp, adapted.offset]
        np.testing.assert_allclose(
            ours, np.r_[step.told.command[0], step.motors.kp[0], step.adjustment.offset[0]], atol=1e-4
        )
        truth = plant.step(step.motors, 10)
    assert (adapted.kp / strider.kp).max() > 1.15 and adapted.guard["behavior"] == "adapting"
    adapter.save(tmp_path / "state")
    Adapter("strider", resume=tmp_path / "state").save(tmp_path / "passed on")
    resumed = Adapter("strider", resume=tmp_path / "passed on")
    assert ([resumed.step(**arguments(measured)) for _ in range(20)][-1].kp / strider.kp).max() > 1.1


BAD = [
    ({"gyro": [0, np.nan, 0]}, "gyro holds a non-finite"),
    ({"position": np.zeros(11)}, r"position has shape \(11,\); expected 12"),
    ({"orientation": [0, 0, 0, 0.5]}, "not a unit quaternion"),
    ({"gyro": np.zeros((4, 3))}, "different numbers of samples"),
    ({"command": "fast"}, "command is not an array"),
    ({"time": np.inf}, "time holds a non-finite"),
]


def test_it_estimates_without_models_but_cannot_adapt(strider, tmp_path):
    path = edited_strider(tmp_path, "\nmodels:", "\n# models:")
    plant, adapter = Plant(strider, [Scenario()], [0]), Adapter(path, "off")
    call = arguments(SensorModel(plant, [0]).measure(plant.step(stiff(strider), 10)))
    adapted = adapter.step(**call, time=5.0)
    assert set(adapted.guard.values()) == {"no models"} and np.isnan(adapted.deviation) and adapted.uncertainty > 0
    with pytest.raises(BipedAdaptError, match="time must advance"):
        adapter.step(**call, time=5.0)
    with pytest.raises(BipedAdaptError, match="biped-adapt prepare"):
        Adapter(path)
    assert not {spec.name for spec in node_specs(RobotOptions(robot=str(path)))} & set(ADAPTERS)
    check(RobotOptions(robot=str(path)))


def test_the_example_runs_without_ros_or_torch_and_improves():
    example = Path(__file__).parents[1] / "examples" / "plain_loop.py"
    code = f"import sys, runpy; runpy.run_path({str(example)!r}, None, '__main__')\n"
    code += "assert not {'rclpy', 'torch'} & set(sys.modules)"
    output = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    off, both = (abs(float(speed) - 0.5) for speed in re.findall(r"([\d.]+) m/s", output))
    assert both < 0.5 * off
