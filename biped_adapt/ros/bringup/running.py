"""One run of `biped-adapt up`, from its claim on the robot to its end."""

import contextlib
import math
import os
import time
from collections.abc import Iterator
from pathlib import Path

from biped_adapt.core.errors import BipedAdaptError, FileError
from biped_adapt.recording.format import is_unfinished
from biped_adapt.robot.verdict import distrust
from biped_adapt.ros.bringup.claims import sole_stack
from biped_adapt.ros.bringup.graph import PI, Options
from biped_adapt.ros.bringup.ros_domain import VARIABLE, domain_notice, ros_domain
from biped_adapt.ros.bringup.supervisor import Supervisor, require_ros
from biped_adapt.ros.bringup.terminal import Terminal

POLL_S = 0.1  # between two looks at the terminal and the nodes


def model_notices(options: Options) -> Iterator[str]:
    models, distrusted, unusable = options.model_choice()
    if unusable:
        yield f"running without the models: {unusable}"
    elif models is None and options.adapt in ("reference", "both"):
        yield "this robot has no models, so the calibration and a PI loop run; `biped-adapt prepare` trains them"
    if options.adapt != PI:
        yield from (distrust(name, why) for name, why in distrusted.items())


def calibration_notices(options: Options) -> Iterator[str]:
    if options.calibration and options.adapt == "off":
        yield f"with adapt off, the values in {options.calibration} are not undone until the calibrator is enabled"
    if options.rehearsed:
        yield f"no scenario is given, so the simulated robot has the faults in {options.rehearsed}"


def notices(options: Options, domain: int) -> list[str]:
    """How this stack differs from what its user may expect."""
    texts = [domain_notice(domain), *calibration_notices(options), *model_notices(options)]
    return [text for text in texts if text]


def _watch(graph: Supervisor, options: Options, terminal: Terminal, duration_s: float) -> None:
    """Returns when the run is to end."""
    end = time.monotonic() + duration_s
    hung_up = False
    while time.monotonic() < end:
        time.sleep(POLL_S)
        if terminal.is_lost() and not hung_up:
            if not options.outlives_terminal:
                return
            graph.hang_up()
            hung_up = True
        for news in graph.poll():
            terminal.say(news)


def _require_whole_bag(folder: Path, recorder_ended: bool) -> None:
    if recorder_ended or any(map(is_unfinished, folder.glob("*.mcap"))):
        raise FileError(folder, "the recording was cut short, and lacks the end of this run")


def run_stack(options: Options, duration_s: float | None) -> None:
    """Until Ctrl-C, SIGTERM or the duration. Raises afterwards if the run lacked something that was asked for."""
    require_ros()
    domain = ros_domain(options)
    with sole_stack(options, domain, f"kill {os.getpid()}"):
        terminal = Terminal()
        for notice in notices(options, domain):
            terminal.say(notice)
        namespace = options.absolute_namespace
        terminal.say(f"starting in {namespace}: adapt {options.adapt}, control {options.control}; Ctrl-C stops")

        os.environ[VARIABLE] = str(domain)
        graph = Supervisor(options)
        with contextlib.suppress(KeyboardInterrupt), graph:
            with contextlib.suppress(KeyboardInterrupt):
                _watch(graph, options, terminal, math.inf if duration_s is None else duration_s)
            graph.wind_down()  # which a second Ctrl-C cuts short

    terminal.say("stopped")
    if graph.missing:
        raise BipedAdaptError(f"{' and '.join(graph.missing)} ended before the rest")
    if options.record:
        _require_whole_bag(Path(options.record).expanduser(), "recorder" in graph.ended)
