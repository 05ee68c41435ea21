"""The policy node's side of the height scan."""

from typing import Any

from biped_adapt.core.arrays import Array
from biped_adapt.core.recent import RecentOutputs
from biped_adapt.estimation.health import Ailment
from biped_adapt.perception.scanner import Scan, scan_payload
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.conversions import PayloadCodec
from biped_adapt.ros.messages.states import write_ailment
from biped_adapt.ros.messages.wire import stamp_of
from biped_adapt.ros.runtime.node import StackNode
from biped_adapt.ros.runtime.outputs import StatePublisher
from biped_adapt.ros.runtime.settings import SCANNER

_OLDEST_S = 0.25  # about a step of the feet
_SILENT = "there is no height scan: scanner is down or late"


class ScanInput:
    """The policy never waits for a scan: it takes the one that was made from the last state, for this step."""

    def __init__(self, node: StackNode[Any]) -> None:
        self._codec = PayloadCodec(topics.SCAN, scan_payload(node.profile))
        self._scans = RecentOutputs[Scan]()
        self._objection_output = StatePublisher(node, topics.SCAN_OBJECTION, write_ailment)
        node.listen(topics.SCAN, self._on_scan)

    def heights(self, stamp: int) -> Array | None:
        """(1, N), or None for level ground. With any problem, joint_controller is told, and halts the robot."""
        scan = self._scans.before(stamp, _OLDEST_S)
        problem = _SILENT if scan is None else str(scan.problem[0])
        self._objection_output.update(Ailment(SCANNER, problem, fatal=False) if problem else None)
        return None if scan is None else scan.heights

    def _on_scan(self, message: bytes) -> None:
        self._scans.put(stamp_of(message), lambda: self._codec.unpack(message))
