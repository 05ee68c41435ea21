"""Plays the operator in the demo: sends the commands, and switches on the calibration and then the adapters."""

import math
from collections import deque
from collections.abc import Callable

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Odometry
from std_msgs.msg import Float32

from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.core.rotations import planar_velocity
from biped_adapt.evaluation.demo import Demo
from biped_adapt.motors.modes import Mode
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.calibration import read_findings
from biped_adapt.ros.messages.conversions import OdometryCodec, PoseCodec, write_twist
from biped_adapt.ros.messages.paths import write_path
from biped_adapt.ros.messages.wire import stamp_of
from biped_adapt.ros.runtime.settings import CALIBRATOR
from biped_adapt.ros.tools.operator import Operator
from biped_adapt.tasks.interface import Task

_SHOW_EVERY_S = 0.2
Show = Callable[[str, list[tuple[str, str]]], None]
"""Takes what acts, and each finding's headline and text."""


def _command_velocity(operator: Operator, comparison: Demo, deviation: list[float]) -> None:
    commands = operator.publisher(topics.CMD_VEL)
    odometry = OdometryCodec(topics.TRUE_ODOM.name)

    def on_truth(message: Odometry) -> None:
        if operator.mode == Mode.WALK and comparison.steps < comparison.length:
            commands.publish(write_twist(comparison.script[min(comparison.steps + 1, comparison.length - 1)]))
            comparison.add(planar_velocity(*odometry.read(message)[1:])[0], deviation[0])

    operator.listen(topics.TRUE_ODOM, on_truth)


def _command_path(operator: Operator, comparison: Demo, deviation: list[float]) -> None:
    """The path starts where the end effector is once the policy has stepped."""
    paths = operator.publisher(topics.EE_PATH)
    points = PoseCodec(topics.TRUE_EE.name)
    start: list[Array] = []
    stepped: deque[object] = deque(maxlen=1)

    def on_truth(message: PoseStamped) -> None:
        time = stamp_of(message) * 1e-9
        hand_w = points.read(message)[0, :3]
        if not start and stepped and paths.get_subscription_count():
            start.append(hand_w)
            paths.publish(write_path(comparison.script + np.array([time, *hand_w])))
        if start:
            comparison.add(hand_w - start[0], deviation[0])

    operator.listen(topics.POLICY_COMMAND, stepped.append)
    operator.listen(topics.TRUE_EE, on_truth)


def conduct(operator: Operator, task: Task, comparison: Demo, adapters: list[str], show: Show) -> list[tuple[str, str]]:
    """Fill `comparison` from a simulated graph that starts with adaptation off, and return the last findings.

    The calibration acts from `half` on. The nodes in `adapters` join it for the second half of the rest.
    """
    deviation, faults = [math.nan], list[str]()  # without models, no deviation ever comes
    findings: list[tuple[str, str]] = []

    def on_findings(message: DiagnosticArray) -> None:
        findings[:] = [(finding.headline, finding.text) for finding in read_findings(message)]

    def on_deviation(message: Float32) -> None:
        deviation[0] = message.data

    def on_diagnostics(message: DiagnosticArray) -> None:
        faults.extend(status.message for status in message.status if status.level == status.ERROR)

    def walk_until(step: int, acting: str) -> None:
        while comparison.steps < step:
            goal = min(step, comparison.steps + round(_SHOW_EVERY_S / comparison.profile.period))
            operator.wait(lambda goal=goal: faults or comparison.steps >= goal, "the robot to walk")  # type: ignore[misc]
            if faults:
                raise BipedAdaptError(f"the walk ended in a {faults[0]}")
            show(acting, findings)

    (_command_path if task.follower else _command_velocity)(operator, comparison, deviation)
    operator.listen(topics.DEVIATION, on_deviation)
    operator.listen(topics.DIAGNOSTICS, on_diagnostics)
    operator.listen(topics.FINDINGS, on_findings)
    walk_until(comparison.half, "adaptation off")
    operator.set_parameters(CALIBRATOR, enabled=True)
    walk_until((comparison.half + comparison.length) // 2, "calibration on")
    for node in adapters:
        operator.set_parameters(node, enabled=True)
    walk_until(comparison.length, "adaptation on")
    return findings


def _view_reports(operator: Operator, key: str) -> list[str]:
    """One of web_view's diagnostic values, once there is one. The list grows with each report."""
    values: list[str] = []

    def on_diagnostics(message: DiagnosticArray) -> None:
        values.extend(entry.value for status in message.status for entry in status.values if entry.key == key)

    operator.listen(topics.DIAGNOSTICS, on_diagnostics)
    operator.wait(lambda: values, "web_view")
    return values


def linger(operator: Operator, announce: Callable[[], None]) -> None:
    """Keep the graph up for as long as a browser shows it."""
    browsers = _view_reports(operator, "browsers")
    if browsers[-1] != "0":
        announce()
        operator.wait(lambda: browsers[-3:] == ["0"] * 3, "the page to be closed", math.inf)


def page_address(operator: Operator) -> str:
    return _view_reports(operator, "url")[0]
