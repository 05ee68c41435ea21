"""The demo as a user runs it."""

import os
import re
import select
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from test.helpers import CLI, edited_strider, run_cli
from test.ros.graph.watcher import BRIDGE

PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


def listening_addresses(pid):
    inodes = {os.readlink(link)[8:-1] for link in Path(f"/proc/{pid}/fd").iterdir() if link.exists()}  # noqa: PTH115
    rows = [line.split() for line in Path(f"/proc/{pid}/net/udp").read_text().splitlines()[1:]]
    return {row[1].split(":")[0] for row in rows if row[9] in inodes}


def nodes_on_loopback(demo):
    """Waits for the walk, checks where the nodes listen, and returns a handle of each."""
    assert any(re.search("adaptation off +velocity error .* latent deviation", line) for line in demo.stdout)
    nodes = [int(pid) for pid in Path(f"/proc/{demo.pid}/task/{demo.pid}/children").read_text().split()]
    assert len(nodes) == 8
    assert set().union(*map(listening_addresses, nodes)) == {"0100007F"}
    return [os.pidfd_open(pid) for pid in nodes]


def table_row(said, label):
    """The figures of the policy alone, calibrated, and adapted."""
    (row,) = re.findall(rf"^ {label} +([\d.]+) +([\d.]+) +([\d.]+)", said, re.MULTILINE)
    return map(float, row)


def require_ended(handles):
    for handle in handles:
        assert select.select([handle], [], [], 30)[0], "a node outlived the demo"
        os.close(handle)


@pytest.mark.parametrize("part_s", [7, pytest.param(None, marks=pytest.mark.slow)], ids=["shortened", "whole"])
def test_the_demo_shows_an_improvement_on_loopback_without_torch_or_a_display(tmp_path, part_s):
    (tmp_path / "torch.py").write_text("raise SystemExit('the demo imported torch')")
    env = {name: value for name, value in os.environ.items() if name != "DISPLAY"}
    env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(tmp_path), env.get("PYTHONPATH")]))
    (tmp_path / "quick.yaml").write_text(f"/**/mujoco_bridge: {{ros__parameters: {BRIDGE}}}")
    shortened = (
        "import biped_adapt.cli.main as m, biped_adapt.evaluation.tasks.velocity.demo as v\n"
        "from biped_adapt.cli.demo import _FIXED_OPTIONS\n"
        f"v._PART_S, _FIXED_OPTIONS['params_file'] = {part_s}, 'quick.yaml'; m.main()"
    )
    command = [sys.executable, "-c", shortened] if part_s else CLI
    with subprocess.Popen([*command, "demo"], cwd=tmp_path, env=env, **PIPES) as demo:
        try:
            nodes = nodes_on_loopback(demo)
            said, errors = demo.communicate(timeout=400)
        finally:
            demo.kill()
    assert demo.returncode == 0, errors
    require_ended(nodes)
    assert re.search(r"adaptation on +velocity error .* latent deviation", said)
    assert re.search(r"found: .*calibration on .*Findings, worst first:\n1\. ", said, re.DOTALL)
    for label in ("velocity error, m/s", "latent deviation"):
        before, _, after = table_row(said, label)
        assert after < (0.8 if part_s else 0.6) * before
    assert Path(said.split("Plot: ")[1].strip()).read_bytes().startswith(b"\x89PNG")
    assert "[ERROR]" not in (tmp_path / "out/demo/nodes.log").read_text()


@pytest.mark.slow
def test_the_demo_of_a_robot_without_models_shows_the_pi_loop(tmp_path):
    result = run_cli("demo", "--robot", edited_strider(tmp_path, "\nmodels:", "\n# models:"), cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert "a PI loop run" in result.stdout and "nan" not in result.stdout
    before, _, after = table_row(result.stdout, "velocity error, m/s")
    assert after < 0.6 * before


@pytest.mark.slow
def test_the_hands_demo_shows_an_improvement(tmp_path):
    result = run_cli("demo", "--task", "loco_manipulation", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    before, _, after = table_row(result.stdout, "hand error, mm")
    assert after < 0.5 * before


@pytest.mark.slow
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=["Ctrl-C", "killed"])
def test_an_interrupted_demo_leaves_no_process(tmp_path, ending):
    with subprocess.Popen([*CLI, "demo"], cwd=tmp_path, **PIPES) as demo:
        try:
            nodes = nodes_on_loopback(demo)
            demo.send_signal(ending)
            assert "Traceback" not in demo.communicate(timeout=60)[1]
        finally:
            demo.kill()
    require_ended(nodes)
