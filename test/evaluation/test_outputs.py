"""What a benchmark leaves behind: its files, and no processes."""

import csv
import os
import signal
import subprocess
import sys
import warnings
from contextlib import suppress

import pytest

from biped_adapt.core.plots import printable
from biped_adapt.evaluation.benchmark import Case, Run
from biped_adapt.evaluation.report import ERRORS_FILE, draw_errors
from biped_adapt.evaluation.results import RUNS_FILE, read_runs, write_runs
from test.helpers import call_cli


def runs_named(*names):
    return [Run(names[0], Case(name, name, 0), "both", {"velocity_error": 0.1}, ("behavior",)) for name in names]


def test_no_name_is_a_formula_in_a_spreadsheet_and_each_reads_back(tmp_path):
    runs = runs_named("=1+1", "@SUM(A1)", "+1", "-5 degrees", " =1", "\t=1", "'=1", "'tis", "a,=1", "坂道")
    write_runs(path := tmp_path / "runs.csv", runs)
    with path.open(newline="", encoding="utf-8") as stream:
        assert not [cell for row in csv.reader(stream) for cell in row if cell.strip().startswith(tuple("=+-@"))]
    assert read_runs(path) == runs and RUNS_FILE.recognizes(path)


def test_names_in_a_table_of_version_1_are_read_as_they_stand(tmp_path):
    path = tmp_path / "runs.csv"
    path.write_text("robot,scenario,script,method,fell,velocity_error,seed\nbot,'=1,=2,off,0,0.1,3\n")
    assert read_runs(path) == [Run("bot", Case("'=1", "=2", 3), "off", {"velocity_error": 0.1})]


def test_no_name_is_drawn_as_boxes_or_as_mathematics(tmp_path):
    with warnings.catch_warnings():
        warnings.simplefilter("error")  # Matplotlib warns of each missing glyph
        draw_errors(runs_named("歩行ロボット", "重い荷物", "경사", "ทาง", r"$\nonsense$"), tmp_path / "errors.png")
    assert printable("重い荷物ท") == "重い荷物<U+0E17>" and ERRORS_FILE.recognizes(tmp_path / "errors.png")


@pytest.mark.parametrize("name", ["runs.csv", "errors.png"])
def test_bench_replaces_no_file_of_the_users(tmp_path, name):
    (tmp_path / name).write_text("mine")
    assert f"{name}: exists and is no" in call_cli("bench", "--robot", "strider", "--methods", "off", "--out", tmp_path)
    assert (tmp_path / name).read_text() == "mine"


def test_workers_end_with_a_parent_that_is_killed():
    program = (
        "import time; from biped_adapt.evaluation.workers import Pool\n"
        "pool = Pool(1); list(pool.run(abs, [0])); pool.run(time.sleep, [600])\n"
        "print('busy', flush=True); time.sleep(600)"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", program], start_new_session=True, **pipes) as parent:
        try:
            assert parent.stdout.readline() == b"busy\n"
            parent.kill()
            parent.communicate(timeout=30)  # the pipe stays open for as long as any of its children lives
        finally:
            with suppress(ProcessLookupError):
                os.killpg(parent.pid, signal.SIGKILL)
