"""A task is a folder of its own, and a line in each table of tasks."""

import csv
import re
import shutil
from pathlib import Path

import pytest

import biped_adapt
from biped_adapt.ros.bringup.isolation import isolated_domain
from test.helpers import run_cli

PACKAGE = Path(biped_adapt.__file__).parent


def test_shared_modules_do_not_import_the_hands_task():
    users = "tasks/__init__.py", "sim/postures.py"  # the latter poses arms by the same inverse kinematics
    naming = {
        path for path in PACKAGE.rglob("*.py") if re.search(r"biped_adapt\.tasks(\.| import )hand", path.read_text())
    }
    assert {path for path in naming if path.parent.name != "hand"} == {PACKAGE / name for name in users}


@pytest.mark.slow
def test_a_third_task_is_trained_scored_and_run_by_the_nodes(tmp_path, models):
    tasks = shutil.copytree(PACKAGE, tmp_path / "biped_adapt") / "tasks"
    for name in ("config", "urdf", "models", "package.xml"):
        (tmp_path / name).symlink_to(PACKAGE.parent / name)
    shutil.copytree(Path(__file__).with_name("height"), tasks / "height")
    listed = (tasks / "__init__.py").read_text().replace("import hand,", "import hand, height,")
    (tasks / "__init__.py").write_text(listed.replace("hand.TASK", "hand.TASK, height.TASK"))
    for table, entry in (("guides", "GUIDES['height'] = guide"), ("trials", "_TRIALS['height'] = TRIALS")):
        with (tasks.parent / f"evaluation/tasks/{table}.py").open("a") as file:
            file.write(f"from biped_adapt.tasks.height.{table} import {entry.split()[-1]}\n{entry}\n")
    trained = shutil.copytree(models.folder, tmp_path / "trained")
    (tmp_path / "suite.yaml").write_text("{duration_s: 12, score_from_s: 7, scenarios: {a: {payload_fraction: 0.2}}}")

    def run(command, *arguments):
        result = run_cli(command, "--robot", "strider", "--task", "height", *arguments, cwd=tmp_path)
        assert result.returncode == 0, result.stderr
        return result

    run("prepare", "--only", "task", "--scale", 0.1, "--out", trained)
    untried = "--models", trained, "--no-heed-verdict"  # so short a trial earns no trust
    run("bench", "--suite", "suite.yaml", "--scripts", "a", "--methods", "off,pi,reference", *untried)
    off, pi, ours = (float(row["height_error"]) for row in csv.DictReader((tmp_path / "out/bench/runs.csv").open()))
    assert max(pi, ours) < 0.9 * off
    with isolated_domain():
        log = run("up", *untried, "--lockstep", "--duration", 45).stderr
    assert "mode: walk" in log and "Traceback" not in log and "going on without" not in log
