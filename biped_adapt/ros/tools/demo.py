"""Plays the operator in the demo: sends the commands, and switches on the calibration and then the adapters."""

import math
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
from biped_adapt.robot.mode import Mode
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.conversions import OdometryCodec, PoseCodec, write_twist
from biped_adapt.ros.messages.paths import write_path
from biped_adapt.ros.messages.states import read_findings
from biped_adapt.ros.messages.wire import stamp_of
from biped_adapt.ros.runtime.settings import CALIBRATOR
from biped_adapt.ros.tools.operator import Operator
from biped_adapt.tasks.interface import Task

_SHOW_EVERY_S = 0.2  # of simulated time
_REPORTS_WITHOUT_BROWSER = 3  # in a row, after which the page counts as closed
Show = Callable[[str, list[tuple[str, str]]], None]
"""Takes what acts, and each finding's headline and text."""


class _Reports:
    """The latest that the stack has said about the walk."""

    def __init__(self, operator: Operator) -> None:
        self.deviation = math.nan  # without models, none ever comes
        self.faults: list[str] = []
        self.findings: list[tuple[str, str]] = []
        operator.listen(topics.DEVIATION, self._on_deviation)
        operator.listen(topics.DIAGNOSTICS, self._on_diagnostics)
        operator.listen(topics.FINDINGS, self._on_findings)

    def _on_deviation(self, message: Float32) -> None:
        self.deviation = message.data

    def _on_diagnostics(self, message: DiagnosticArray) -> None:
        self.faults += [status.message for status in message.status if status.level == status.ERROR]

    def _on_findings(self, message: DiagnosticArray) -> None:
        self.findings = [(finding.headline, finding.text) for finding in read_findings(message)]


def _command_velocity(operator: Operator, comparison: Demo, reports: _Reports) -> None:
    """From now on, answer each true state with the script's next command, and add it to the comparison."""
    commands = operator.publisher(topics.CMD_VEL)
    odometry = OdometryCodec(topics.TRUE_ODOM.name)

    def on_truth(message: Odometry) -> None:
        if operator.mode != Mode.WALK or comparison.steps >= comparison.length:
            return
        next_step = min(comparison.steps + 1, comparison.length - 1)
        commands.publish(write_twist(comparison.script[next_step]))
        _, orientation, linear_b, angular_b = odometry.read(message)
        comparison.add(planar_velocity(orientation, linear_b, angular_b)[0], reports.deviation)

    operator.listen(topics.TRUE_ODOM, on_truth)


def _command_path(operator: Operator, comparison: Demo, reports: _Reports) -> None:
    """Send the script as a path, which starts where the end effector is once the policy has stepped."""
    paths = operator.publisher(topics.EE_PATH)
    poses = PoseCodec(topics.TRUE_EE.name)
    start_w: Array | None = None
    policy_has_stepped = False

    def on_policy_step(_: object) -> None:
        nonlocal policy_has_stepped
        policy_has_stepped = True

    def on_truth(message: PoseStamped) -> None:
        nonlocal start_w
        time = stamp_of(message) * 1e-9
        hand_w = poses.read(message)[0, :3]
        if start_w is None and policy_has_stepped and paths.get_subscription_count():
            start_w = hand_w
            paths.publish(write_path(comparison.script + np.array([time, *hand_w])))
        if start_w is not None:
            comparison.add(hand_w - start_w, reports.deviation)

    operator.listen(topics.POLICY_COMMAND, on_policy_step)
    operator.listen(topics.TRUE_EE, on_truth)


def conduct(operator: Operator, task: Task, comparison: Demo, adapters: list[str], show: Show) -> list[tuple[str, str]]:
    """Fill `comparison` from a simulated graph that starts with adaptation off, and return the last findings.

    The calibration acts from `unadapted_steps` on. The nodes in `adapters` join it for the second half of the rest.
    """
    reports = _Reports(operator)
    steps_between_shows = round(_SHOW_EVERY_S / comparison.profile.period)

    def wait_for(step: int, acting: str) -> None:
        operator.wait(lambda: reports.faults or comparison.steps >= step, "the robot to walk")
        if reports.faults:
            time_s = comparison.steps * comparison.profile.period
            raise BipedAdaptError(f"after {time_s:.1f} s, with {acting}, the walk ended in a {reports.faults[0]}")

    def walk_until(step: int, acting: str) -> None:
        while comparison.steps < step:
            wait_for(min(step, comparison.steps + steps_between_shows), acting)
            show(acting, reports.findings)

    if task.follower:
        _command_path(operator, comparison, reports)
    else:
        _command_velocity(operator, comparison, reports)

    walk_until(comparison.unadapted_steps, "adaptation off")
    operator.set_parameters(CALIBRATOR, enabled=True)
    walk_until((comparison.unadapted_steps + comparison.length) // 2, "calibration on")
    for node in adapters:
        operator.set_parameters(node, enabled=True)
    walk_until(comparison.length, "adaptation on")
    return reports.findings


def _view_reports(operator: Operator, key: str) -> list[str]:
    """One of web_view's diagnostic values, once there is one. The list grows with each report."""
    values: list[str] = []

    def on_diagnostics(message: DiagnosticArray) -> None:
        for status in message.status:
            values.extend(entry.value for entry in status.values if entry.key == key)

    operator.listen(topics.DIAGNOSTICS, on_diagnostics)
    operator.wait(lambda: values, "web_view")
    return values


def linger(operator: Operator, announce: Callable[[], None]) -> None:
    """Keep the graph up for as long as a browser shows it."""
    browsers = _view_reports(operator, "browsers")
    if browsers[-1] != "0":
        announce()
        closed = ["0"] * _REPORTS_WITHOUT_BROWSER
        operator.wait(lambda: browsers[-len(closed) :] == closed, "the page to be closed", math.inf)


def page_address(operator: Operator) -> str:
    return _view_reports(operator, "url")[0]
