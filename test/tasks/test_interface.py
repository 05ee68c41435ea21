"""A task is a folder of its own, and a line in each table of tasks."""

import csv
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

import biped_adapt
from biped_adapt.ros.bringup.isolation import isolated_domain
from test.helpers import CLI, run_cli
from test.ros.graph.watcher import Watcher

PACKAGE = Path(biped_adapt.__file__).parent
HEIGHT_TASK = ("--robot", "strider", "--task", "height")


def test_shared_modules_do_not_import_the_hands_task():
    users = "tasks/__init__.py", "sim/postures.py"  # the latter poses arms by the same inverse kinematics
    naming = {
        path for path in PACKAGE.rglob("*.py") if re.search(r"biped_adapt\.tasks(\.| import )hand", path.read_text())
    }
    assert {path for path in naming if path.parent.name != "hand"} == {PACKAGE / name for name in users}


def install_with_height_task(folder):
    """Copies the package into the folder, and adds the task to the copy as a developer would."""
    package = shutil.copytree(PACKAGE, folder / "biped_adapt")
    for name in ("config", "urdf", "models", "package.xml"):
        (folder / name).symlink_to(PACKAGE.parent / name)
    shutil.copytree(Path(__file__).with_name("height"), package / "tasks/height")

    tasks = package / "tasks/__init__.py"
    imported = tasks.read_text().replace("import hand,", "import hand, height,")
    tasks.write_text(imported.replace("hand.TASK", "hand.TASK, height.TASK"))
    for module, table, entry in (("guides", "GUIDES", "guide"), ("trials", "_TRIALS", "TRIALS")):
        with (package / f"evaluation/tasks/{module}.py").open("a") as file:
            file.write(f"from biped_adapt.tasks.height.{module} import {entry}\n{table}['height'] = {entry}\n")


def run_in(folder, command, *arguments):
    result = run_cli(command, *HEIGHT_TASK, *arguments, cwd=folder)
    assert result.returncode == 0, result.stderr


def log_of_a_walk(folder, *arguments):
    """Runs the nodes for 3 s of walking. They count in simulated time, so that a busy machine only takes longer."""
    log = folder / "up.log"
    command = [*CLI, "up", *HEIGHT_TASK, "--lockstep", *map(str, arguments)]
    with isolated_domain(), log.open("w") as stderr, subprocess.Popen(command, cwd=folder, stderr=stderr) as stack:

        def require_running():
            assert stack.poll() is None, log.read_text()

        try:
            with Watcher("sim", require_running) as watcher:
                watcher.wait(lambda: watcher.mode == "walk" and watcher.velocities, "the walk", 400)
                watcher.let_pass(3)
                assert watcher.mode == "walk"
        finally:
            stack.send_signal(signal.SIGINT)
        assert stack.wait(60) == 0, log.read_text()
    return log.read_text()


@pytest.mark.slow
def test_a_third_task_is_trained_scored_and_run_by_the_nodes(tmp_path, models):
    install_with_height_task(tmp_path)
    trained = shutil.copytree(models.folder, tmp_path / "trained")
    run_in(tmp_path, "prepare", "--only", "task", "--scale", 0.1, "--out", trained)
    untried = "--models", trained, "--no-heed-verdict"  # so short a trial earns no trust

    (tmp_path / "suite.yaml").write_text("{duration_s: 12, score_from_s: 7, scenarios: {a: {payload_fraction: 0.2}}}")
    run_in(tmp_path, "bench", "--suite", "suite.yaml", "--scripts", "a", "--methods", "off,pi,reference", *untried)
    with (tmp_path / "out/bench/runs.csv").open() as stream:
        off, pi, ours = (float(row["height_error"]) for row in csv.DictReader(stream))
    assert max(pi, ours) < 0.9 * off

    log = log_of_a_walk(tmp_path, *untried)
    assert "mode: walk" in log and "Traceback" not in log and "going on without" not in log
