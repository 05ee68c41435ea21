"""Mistakes on the command line, and what must stay in step: versions, executables and generated docs."""

import re
import shutil
from importlib.metadata import distribution
from pathlib import Path

import pytest

from biped_adapt import __version__
from biped_adapt.robot.signals import ADAPTERS
from biped_adapt.ros.bringup.graph import RobotOptions, SimOptions, node_specs
from biped_adapt.ros.bringup.parameter_docs import parameter_reference
from biped_adapt.ros.runtime.settings import SCHEMAS
from test.helpers import call_cli, edited_strider

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def broken(tmp_path_factory, strider, models):
    folder = tmp_path_factory.mktemp("broken")
    (folder / "scenario.yaml").write_text("delay_s: soon")
    (folder / "robot.urdf").write_text(strider.description_path.read_text().replace('<child link="left_shank"/>', ""))
    (folder / "roomy.yaml").write_text("/**/recorder: {ros__parameters: {min_free_space: 1000000}}")
    for name in ("notes/nodes.log", "photos/demo.png"):
        (folder / name).parent.mkdir()
        (folder / name).write_text("mine")
    edited_strider(folder, str(strider.description_path), "robot.urdf")
    (shutil.copytree(models.folder, folder / "models") / "closed_loop.onnx").write_bytes(b"")
    return folder


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("up --robot gone.yaml", "gone.yaml: no such robot file"),
        ("up --robot edited.yaml", "robot.urdf: .*left_knee"),
        ("up --scenario scenario.yaml", "scenario.yaml: line 1: delay_s"),
        ("up --scenario delay", "--control impedance"),
        ("up --driver external --scenario worn", "only for --driver sim"),
        ("up --remap imu:=/robot/imu", "only for --driver external"),
        ("preflight --robot strider --remap imu=other", "two ROS names"),
        ("up --adapt everything", "adapt: .*'behavior'"),
        ("up --calibration gone.yaml", "gone.yaml: No such file"),
        ("up --calibration scenario.yaml", "scenario.yaml: .*delay_s"),
        ("up --namespace my-robot", "not a ROS name"),
        ("up --models models", "closed_loop.onnx: damaged"),
        ("up --record models", "models: exists already"),
        ("up --record scenario.yaml/bag", "scenario.yaml is not a writable folder"),
        ("up --resume --state-file gone.npz", "gone.npz: no adapted state"),
        ("up --resume --state-file scenario.yaml", "scenario.yaml: damaged"),
        ("up --state-file scenario.yaml", "scenario.yaml: exists and is no adapted state"),
        ("up --state-file models", "models: is a folder"),
        ("up --record bag --params-file roomy.yaml", "bag: its disk has .* MB free"),
        ("demo --out photos", "demo.png: exists and is no plot"),
        ("realtime --out notes", "nodes.log: exists and is no log"),
        ("report models", "models: not a bag"),
        ("replay models --set estimator.contact_load=9", "contact_load: .*1.5"),
        ("demo --scenario warn", "did you mean 'worn'"),
        ("prepare --robot gone.yaml", "gone.yaml: no such robot file"),
        ("bench --robot strider --methods off,magic", "unknown method 'magic'"),
        ("bench --robot strider --models nowhere", "nowhere/manifest.json: no such file"),
        ("bench --robot strider --set reference.learnng=false", "did you mean 'learning'"),
        ("bench --robot strider --out scenario.yaml/x", "scenario.yaml is not a writable folder"),
    ],
)
def test_a_mistake_is_one_line_and_a_failure(broken, arguments, expected, monkeypatch, capfd):
    monkeypatch.chdir(broken)
    assert re.fullmatch(f"error: .*{expected}.*", call_cli(*arguments.split()))
    assert not capfd.readouterr().err


def test_only_a_simulation_adapts_by_default_and_has_a_namespace():
    for kind, nodes, enabled, namespace in ((SimOptions, 9, True, "sim"), (RobotOptions, 8, False, "")):
        specs = node_specs(options := kind(heed_verdict=False))
        assert (len(specs), options.namespace) == (nodes, namespace)
        assert [spec.parameters["enabled"] for spec in specs if spec.name in ("calibrator", *ADAPTERS)] == [enabled] * 3


def test_every_node_has_an_executable_and_the_versions_agree():
    package = distribution("biped_adapt")
    assert {entry.name for entry in package.entry_points} == {"biped-adapt", *SCHEMAS}
    assert package.version == __version__ and f"<version>{__version__}<" in (ROOT / "package.xml").read_text()


def test_the_parameter_reference_is_current():
    assert (ROOT / "docs" / "parameters.md").read_text().strip() == parameter_reference(), "run `make docs`"
