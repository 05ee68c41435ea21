"""Everything that a report tells, gathered from a bag in one pass."""

import math
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.recording.fields import planar, topics_of, unpacked, wxyz, xyz
from biped_adapt.recording.format import Message, header_stamp
from biped_adapt.recording.reader import Bag
from biped_adapt.robot import payloads
from biped_adapt.robot.signals import ADAPTERS

_GAP_S = 1.0
_GAINS_EVERY_S = 0.2
_ERROR = 2  # of a DiagnosticStatus
_VALUES = {1: "bool_value", 2: "integer_value", 3: "double_value", 4: "string_value"}


class _Clock:
    """Seconds since the bag began, at the pace of the robot's stamps. Where those fail, at the wall clock's."""

    def __init__(self) -> None:
        self._source = ""
        self._seconds = 0.0
        self._stamp = 0
        self._arrived = 0

    def tick(self, message: Message) -> float:
        self._arrived = self._arrived or message.arrived
        waited = max((message.arrived - self._arrived) * 1e-9, 0.0)
        if message.topic not in ("joint_states", "odom") or message.topic != (self._source or message.topic):
            return self._seconds + (waited if waited > _GAP_S or not self._source else 0.0)
        stamp = header_stamp(message.data)
        passed = (stamp - self._stamp) * 1e-9
        self._seconds += passed if self._source and abs(passed) < _GAP_S and waited <= _GAP_S else waited
        self._source = message.topic
        self._stamp = stamp
        self._arrived = message.arrived
        return self._seconds


class Timeline:
    def __init__(self, bag: Bag) -> None:
        self.bag = bag
        self.now = 0.0
        self.began = 0
        self.joint_names: list[str] = []
        self.states: dict[str, list[tuple[float, str]]] = defaultdict(list)
        """When `mode`, the calibration's state, the `tracker` and each adapter's guard changed, and to what."""
        self.faults: list[tuple[float, str]] = []
        self.findings: list[str] | None = None
        """The calibrator's last, worst first. None if the bag has no word from it."""
        self.changes: list[tuple[float, str, str, object]] = []
        """Time, node, parameter and value."""
        self.delays: dict[str, array[float]] = defaultdict(lambda: array("f"))
        """Seconds from a sample to its answer on a topic. For joint_states, to the next sample."""
        self._rows: dict[str, tuple[int, array[float]]] = {}
        self._samples: dict[int, int] = {}
        self._told: set[str] = set()
        self._last_sample = 0
        self._gains_at = -math.inf
        self._faulted = False
        readers: dict[str, tuple[tuple[str, ...], Callable[[Any], None]]] = {
            "odom": (("Odometry",), self._on_odom),
            "cmd_vel": (("Twist", "TwistStamped"), lambda m: self._add("cmd_vel", planar(m))),
            "cmd_vel_adapted": (("TwistStamped",), lambda m: self._add("cmd_vel_adapted", planar(m))),
            **dict.fromkeys(topics_of("policy/command", payloads.COMMAND), (("JointState",), self._on_command)),
            "behavior/deviation": (("Float32",), lambda m: self._add("deviation", [m.data])),
            "fall_risk": (("Float32",), lambda m: self._add("fall_risk", [m.data])),
            "gain_adjustment": (("JointState",), self._on_gains),
            "mode": (("String",), self._on_mode),
            "behavior/guard": (("String",), lambda m: self._tell("behavior", m.data)),
            "reference/guard": (("String",), lambda m: self._tell("reference", m.data)),
            "calibration/findings": (("DiagnosticArray",), self._on_findings),
            "/diagnostics": (("DiagnosticArray",), self._on_diagnostics),
            "/parameter_events": (("ParameterEvent",), self._on_parameters),
        }
        clock = _Clock()
        for message in bag.messages([*readers, "joint_states", "joint_command", "joint_targets"]):
            self.now = max(self.now, clock.tick(message))
            self.began = self.began or message.arrived
            if message.topic not in readers:
                self._time(message)
            elif (decoded := bag.decode(message, *readers[message.topic][0])) is not None:
                readers[message.topic][1](decoded)

    def series(self, name: str) -> tuple[Array, Array] | None:
        """Times (T,) and values (T, C), if the bag has at least two."""
        width, values = self._rows.get(name, (1, array("d")))
        table = np.array(values).reshape(-1, width)
        return (table[:, 0], table[:, 1:]) if len(table) > 1 else None

    def spells(self, name: str) -> list[tuple[float, float, str]]:
        """The start, end and value of each of a state's spells."""
        starts = self.states.get(name, [])
        ends = [at for at, _ in starts[1:]] + [self.now]
        return [(start, end, value) for (start, value), end in zip(starts, ends, strict=False)]

    def _add(self, name: str, values: Iterable[float]) -> None:
        row = [self.now, *values]
        if math.hypot(*row) < 1e9:
            self._rows.setdefault(name, (len(row), array("d")))[1].extend(row)

    def _change(self, name: str, value: str) -> None:
        if not self.states[name] or self.states[name][-1][1] != value:
            self.states[name].append((self.now, value))

    def _tell(self, name: str, value: str) -> None:
        """From a state's own topic, which outranks the slower diagnostics."""
        self._told.add(name)
        self._change(name, value)

    def _time(self, message: Message) -> None:
        stamp = header_stamp(message.data)
        if message.topic == "joint_states":
            if self._last_sample:
                self.delays[message.topic].append((stamp - self._last_sample) * 1e-9)
            self._samples[stamp] = message.sent
            self._last_sample = stamp
            if len(self._samples) > 500:
                del self._samples[next(iter(self._samples))]
        elif stamp in self._samples:
            self.delays[message.topic].append((message.sent - self._samples[stamp]) * 1e-9)

    def _on_odom(self, odom: Any) -> None:
        twist = odom.twist.twist
        self._add("odom", [*wxyz(odom.pose.pose.orientation), *xyz(twist.linear), *xyz(twist.angular)])

    def _on_command(self, message: Any) -> None:
        if (told := unpacked(message, payloads.COMMAND)) is not None:
            for part in ("wanted", "command", "phase"):
                self._add(part, np.ravel(getattr(told, part)))

    def _on_gains(self, message: Any) -> None:
        if not self.joint_names:
            offsets = [name.removeprefix("offset/") for name in message.name if name.startswith("offset/")]
            self.joint_names = message.name if len(message.effort) else offsets
            self._gains = payloads.adjustment(self.joint_names)
        due = self.joint_names and self.now - self._gains_at >= _GAINS_EVERY_S
        if due and (change := unpacked(message, self._gains)) is not None:
            self._gains_at = self.now
            self._add("gains", np.append(np.exp([change.log_kp, change.log_kd]), change.offset))

    def _on_mode(self, message: Any) -> None:
        self._tell("mode", message.data)
        self._see_fault(message.data == "fault", "")

    def _see_fault(self, faulted: bool, cause: str) -> None:
        if faulted and not self._faulted:
            self.faults.append((self.now, cause))
        elif faulted and not self.faults[-1][1]:
            self.faults[-1] = self.faults[-1][0], cause
        self._faulted = faulted

    def _on_findings(self, message: Any) -> None:
        self.findings = [status.message for status in message.status]

    def _on_diagnostics(self, message: Any) -> None:
        for status in message.status:
            node = status.name.removeprefix(f"{self.bag.namespace}/")
            values = {v.key: v.value for v in status.values}
            if node in ADAPTERS and "tracker" in values:
                self._change("tracker", values["tracker"])
            if node == "joint_controller" and "mode" in values:
                if "mode" not in self._told:
                    self._change("mode", values["mode"])
                if "mode" not in self._told or status.level == _ERROR:
                    self._see_fault(status.level == _ERROR, status.message.removeprefix("fault: "))
            elif node == "calibrator" and "state" in values:
                self._change("calibration", values["state"])
            elif node in ADAPTERS and ADAPTERS[node] not in self._told:
                acting = values.get("enabled") == "True" or "guard" not in values
                self._change(ADAPTERS[node], values.get("guard", "waiting") if acting else "observing")

    def _on_parameters(self, event: Any) -> None:
        space, _, node = event.node.rpartition("/")
        for change in event.changed_parameters if space == self.bag.namespace else ():
            self.changes.append(
                (self.now, node, change.name, getattr(change.value, _VALUES.get(change.value.type, ""), ""))
            )
