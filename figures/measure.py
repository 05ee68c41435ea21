"""Runs the commands that measure, each once. Delete `out/figures` after a change to the code or the models."""

import json
import shlex
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from biped_adapt.core.storage import replacing
from biped_adapt.evaluation.benchmark import Run
from biped_adapt.evaluation.results import read_runs

ROOT = Path(__file__).parent.parent
KEPT = Path("out/figures")


def run(name: str, command: str) -> str:
    """What `biped-adapt` printed. `{out}` in the command stands for a folder of its own."""
    log = ROOT / KEPT / f"{name}.txt"
    words = shlex.split(command.format(out=KEPT / name))
    if not log.exists():
        print("biped-adapt", *words, flush=True)
        log.parent.mkdir(parents=True, exist_ok=True)
        done = subprocess.run(
            [sys.executable, "-m", "biped_adapt", *words], cwd=ROOT, stdout=subprocess.PIPE, check=True
        )
        with replacing(log) as scratch:
            scratch.write_bytes(done.stdout)
    return log.read_text(encoding="utf-8")


def kept(name: str, measure: Callable[[str], Any], robot: str) -> Any:
    """The result of a measurement that has no command. It must be one that JSON can hold."""
    path = ROOT / KEPT / f"{name}.json"
    if not path.exists():
        print("measuring", name, flush=True)
        result = measure(robot)
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as scratch:
            scratch.write_text(json.dumps(result), encoding="utf-8")
    return json.loads(path.read_text(encoding="utf-8"))


def bench(name: str, robot: str, suite: str, methods: str, more: str = "") -> dict[str, list[Run]]:
    """The runs, by method."""
    run(name := f"{name}-{robot}", f"bench --robot {robot} --suite {suite} --methods {methods} --out {{out}} {more}")
    runs = read_runs(ROOT / KEPT / name / "runs.csv")
    return {method: [each for each in runs if each.method == method] for method in methods.split(",")}


def labelled(name: str, command: str) -> dict[str, str]:
    """The figures of a command that prints them as `label: value`."""
    lines = (line.rpartition(": ") for line in run(name, command).splitlines())
    return {label: value for label, _, value in lines}


def study(name: str, robot: str, more: str = "", variant: str = "") -> dict[str, float]:
    figures = labelled(f"{name}{variant}-{robot}", f"study {name} --robot {robot} {more}")
    return {label: float(value) for label, value in figures.items()}


def plain_models(robot: str) -> str:
    """The flags for models that were trained without meta-training. They act, whatever their verdict."""
    without = "--without meta-training"
    run(name := f"plain-{robot}", f"prepare --robot {robot} --only adapters {without} --replace --out {{out}}")
    return f"--models {KEPT / name} --no-heed-verdict"
