import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import numpy as np
import onnx
import pytest
import yaml

from biped_adapt.cli.main import main
from biped_adapt.core.resources import share_dir
from biped_adapt.evaluation.episode import Episode
from biped_adapt.evaluation.rollout import rollout
from biped_adapt.robot.profile import load_profile
from biped_adapt.robot.signals import MotorCommand, RobotState

ROBOTS = ["strider", "unitree_g1", "unitree_h1", "berkeley_humanoid", "booster_t1", "unitree_g1_29", "playground_g1"]
SCRIPT = np.array([[0.5, 0.45, 0.0, 0.0], [4.0, 0.2, 0.1, 0.3], [7.0, 0.5, -0.1, -0.2], [10.0, 0.0, 0.0, 0.0]])
CLI = [sys.executable, "-m", "biped_adapt"]


def profile_or_skip(name):
    if name != "strider" and not (Path(os.environ["BIPED_ADAPT_ROBOTS"]) / name).is_dir():
        pytest.skip(f"BIPED_ADAPT_ROBOTS has no {name}: see docs/robots.md")
    return load_profile(name)


def edited_strider(folder, old="", new=""):
    """A copy of strider's profile with one replacement."""
    text = (share_dir() / "config/robots/strider.yaml").read_text().replace("../..", str(share_dir()))
    assert old in text
    path = folder / "edited.yaml"
    path.write_text(text.replace(old, new, 1))
    return path


def walk(pipeline, scenarios, seconds, probe=None, script=SCRIPT):
    return rollout(pipeline, [Episode(scenario, script, 0) for scenario in scenarios], seconds, probe)


def recorded_blocks(pipeline, scenario, command, seconds):
    """What the sensors gave in each step of a walk."""
    blocks, step = [], pipeline.step
    pipeline.step = lambda sensors, *rest: (blocks.append(sensors), step(sensors, *rest))[1]
    walk(pipeline, [scenario], seconds, script=np.array([[0, *command]]))
    return blocks


def adapter_arguments(sensors, command):
    signals = {name: getattr(sensors, name)[0] for name in ("position", "velocity", "effort", "orientation", "gyro")}
    return signals | {"acceleration": sensors.specific_force[0], "command": command}


def resting_state(profile, batch=1):
    zeros, still = np.zeros((batch, len(profile.joint_names))), np.zeros((batch, 3))
    upright = np.tile([1.0, 0, 0, 0], (batch, 1))
    return RobotState(
        zeros + profile.default_pose, zeros, zeros, upright, still, still, still, np.full((batch, 2), 0.5)
    )


def stiff(profile, batch=1, shift=0.0):
    zeros = np.zeros((batch, len(profile.joint_names)))
    return MotorCommand(zeros + profile.default_pose + shift, zeros, zeros, zeros + profile.kp, zeros + profile.kd)


def call_cli(*arguments):
    """In this process, which is quicker. Returns the exit status, or the error that the command would print."""
    with (
        mock.patch("sys.argv", ["", *map(str, arguments)]),
        mock.patch("signal.signal"),
        pytest.raises(SystemExit) as end,
    ):
        main()
    return end.value.code


def run_cli(*arguments, **options):
    return subprocess.run([*CLI, *map(str, arguments)], capture_output=True, text=True, timeout=400, **options)


@contextmanager
def running(command):
    with subprocess.Popen(command) as process:
        try:
            yield process
        finally:
            process.kill()


def variant(folder, policy=None, **keys):
    path = edited_strider(folder)
    data = yaml.safe_load(path.read_text())
    path.write_text(yaml.safe_dump(data | {"policy": data["policy"] | (policy or {})} | keys))
    return load_profile(path)


def linear_network(path, weights, batched=True, output="actions", metadata=None):
    make, batch = onnx.helper, [1] * batched
    ports = [
        [make.make_tensor_value_info(name, 1, [*batch, size])]
        for name, size in zip(("obs", output), weights.shape, strict=True)
    ]
    tensor = onnx.numpy_helper.from_array(weights.astype(np.float32), "w")
    graph = make.make_graph([make.make_node("MatMul", ["obs", "w"], [output])], "linear", *ports, [tensor])
    model = make.make_model(graph, opset_imports=[make.make_opsetid("", 17)], ir_version=8)
    make.set_model_props(model, metadata or {})
    path.parent.mkdir(exist_ok=True)
    onnx.save(model, path)
    return path
