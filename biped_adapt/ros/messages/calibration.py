"""The calibrator's slow messages: its findings, and its memory."""

import array
from collections.abc import Sequence

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from std_msgs.msg import Float64MultiArray, MultiArrayDimension

from biped_adapt.calibration.finding import Finding
from biped_adapt.calibration.memory import INFORMATION, LABELS, SCORE
from biped_adapt.core.errors import BadMessage
from biped_adapt.robot.signals import Memory


def write_findings(stamp: int, findings: Sequence[Finding]) -> DiagnosticArray:
    message = DiagnosticArray(status=[_status(finding) for finding in findings])
    message.header.stamp.sec, message.header.stamp.nanosec = divmod(stamp, 10**9)
    return message


def _status(finding: Finding) -> DiagnosticStatus:
    values = [KeyValue(key="headline", value=finding.headline), KeyValue(key="harm", value=f"{finding.harm:.3g}")]
    name = f"{finding.kind}/{finding.subject}"
    return DiagnosticStatus(level=DiagnosticStatus.WARN, name=name, message=finding.text, values=values)


def read_findings(message: DiagnosticArray) -> list[Finding]:
    findings = []
    for status in message.status:
        kind, _, subject = status.name.partition("/")
        values = {entry.key: entry.value for entry in status.values}
        harm = float(values.get("harm", 0))
        findings.append(Finding(kind, subject, values.get("headline", status.name), status.message, harm))
    return findings


def write_memory(memory: Memory) -> Float64MultiArray:
    """The score, and then half of the symmetric information: all of it could overflow a socket's buffer."""
    if not memory:
        return Float64MultiArray()
    numbers = np.append(memory[SCORE], memory[INFORMATION][np.triu_indices(len(memory[SCORE]))])
    message = Float64MultiArray(data=array.array("d", numbers.tobytes()))
    message.layout.dim = [MultiArrayDimension(label="\n".join(memory[LABELS].tolist()), size=len(numbers))]
    return message


def read_memory(message: Float64MultiArray) -> Memory:
    if not message.layout.dim:
        return {}
    labels = message.layout.dim[0].label.split("\n")
    numbers = np.array(message.data)
    size = len(labels)
    if len(numbers) != size + size * (size + 1) // 2 or not np.isfinite(numbers).all():
        raise BadMessage("calibration/memory is not a calibrator's")
    rows, columns = np.triu_indices(size)
    information = np.zeros((size, size))
    information[rows, columns] = information[columns, rows] = numbers[size:]
    return {LABELS: np.array(labels), INFORMATION: information, SCORE: numbers[:size]}
