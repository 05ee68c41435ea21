"""The small states that a node publishes when they change. Each has the stamp of that node's latest sample.

ROS has no stamped String or Bool. So a word or a flag travels as a Header, with its text in the frame_id.
"""

from collections.abc import Sequence

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from sensor_msgs.msg import JointState
from std_msgs.msg import Header

from biped_adapt.calibration.finding import Finding
from biped_adapt.core.arrays import Array
from biped_adapt.estimation.health import Ailment
from biped_adapt.ros.messages.wire import header_of

_TRUE = "true"
_FALSE = "false"
_GOAL_NAMES = ["x", "y", "heading"]


def write_text(stamp: int, text: str) -> Header:
    return header_of(stamp, text)


def read_text(message: Header) -> str:
    return message.frame_id


def write_flag(stamp: int, flag: bool) -> Header:
    return write_text(stamp, _TRUE if flag else _FALSE)


def read_flag(message: Header) -> bool:
    return read_text(message) == _TRUE


def write_ailment(stamp: int, ailment: Ailment | None) -> DiagnosticArray:
    """A sensor's ailment, or a node's objection to a walk. With none, the message has no status."""
    if ailment is None:
        return DiagnosticArray(header=header_of(stamp))
    level = DiagnosticStatus.ERROR if ailment.fatal else DiagnosticStatus.WARN
    status = DiagnosticStatus(level=level, name=ailment.sensor, message=ailment.text)
    return DiagnosticArray(header=header_of(stamp), status=[status])


def read_ailment(message: DiagnosticArray) -> Ailment | None:
    if not message.status:
        return None
    status = message.status[0]
    return Ailment(status.name, status.message, fatal=status.level == DiagnosticStatus.ERROR)


def write_findings(stamp: int, findings: Sequence[Finding]) -> DiagnosticArray:
    return DiagnosticArray(header=header_of(stamp), status=[_finding_status(finding) for finding in findings])


def _finding_status(finding: Finding) -> DiagnosticStatus:
    values = [KeyValue(key="headline", value=finding.headline), KeyValue(key="harm", value=f"{finding.harm:.3g}")]
    name = f"{finding.kind}/{finding.subject}"
    return DiagnosticStatus(level=DiagnosticStatus.WARN, name=name, message=finding.text, values=values)


def read_findings(message: DiagnosticArray) -> list[Finding]:
    findings = []
    for status in message.status:
        kind, _, subject = status.name.partition("/")
        values = {entry.key: entry.value for entry in status.values}
        headline = values.get("headline", status.name)
        harm = float(values.get("harm", 0))
        findings.append(Finding(kind, subject, headline, status.message, harm))
    return findings


def write_goal(stamp: int, goal: list[float]) -> JointState:
    """The x, y and heading in odom to which the robot walks, or an empty list."""
    return JointState(header=header_of(stamp), name=_GOAL_NAMES if goal else [], position=goal)


def read_goal(message: JointState) -> Array | None:
    """(3,), or None without a goal."""
    return np.array(message.position) if message.position else None
