"""Everything that a report tells, gathered from a bag in one pass."""

import math
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.core.older_formats import adjusted_joints, recorded_topics, state_text
from biped_adapt.recording.fields import planar, unpacked, wxyz, xyz
from biped_adapt.recording.format import Message, header_stamp
from biped_adapt.recording.reader import Bag
from biped_adapt.robot import payloads
from biped_adapt.robot.signals import ADAPTERS

_GAP_S = 1.0  # after a longer gap or jump, the robot's stamps no longer count as one clock
_GAINS_EVERY_S = 0.2  # more samples of the gains would not show in a plot
_MOST_SAMPLES_KEPT = 500  # of joint_states, for the delay until each one's command
_LARGEST_ROW_NORM = 1e9  # a row that is larger, or not finite, is corrupt
_ERROR_LEVEL = 2  # of a DiagnosticStatus
_PARAMETER_FIELDS = {1: "bool_value", 2: "integer_value", 3: "double_value", 4: "string_value"}  # by ParameterType

_CLOCK_TOPICS = "joint_states", "odom"
_TIMED_TOPICS = "joint_states", "joint_command", "joint_targets"  # of these only the stamps are read

_Handler = tuple[tuple[str, ...], Callable[[Any], None]]  # the types that a topic may have, and what takes a message


class _Clock:
    """Seconds since the bag began, by the robot's stamps. Where those are missing or jump, by the wall clock.

    The stamps are those of whichever of `_CLOCK_TOPICS` comes first.
    """

    def __init__(self) -> None:
        self._topic = ""
        self._seconds = 0.0  # at the last message of that topic
        self._stamp = 0  # of the same message
        self._arrived = 0  # likewise

    def tick(self, message: Message) -> float:
        """The time of this message."""
        self._arrived = self._arrived or message.arrived
        wall_step_s = max((message.arrived - self._arrived) * 1e-9, 0.0)
        stamps_are_running = self._topic != "" and wall_step_s <= _GAP_S

        is_clock = message.topic == self._topic if self._topic else message.topic in _CLOCK_TOPICS
        if not is_clock:
            return self._seconds if stamps_are_running else self._seconds + wall_step_s

        stamp = header_stamp(message.data)
        stamp_step_s = (stamp - self._stamp) * 1e-9
        if stamps_are_running and abs(stamp_step_s) < _GAP_S:
            self._seconds += stamp_step_s
        else:
            self._seconds += wall_step_s
        self._topic = message.topic
        self._stamp = stamp
        self._arrived = message.arrived
        return self._seconds


class Timeline:
    """Reads the whole bag when it is made. Times are in seconds since the bag began."""

    def __init__(self, bag: Bag) -> None:
        self.bag = bag
        self.now = 0.0
        """The time of the message being read, and afterwards the bag's length."""
        self.began = 0
        """Wall-clock nanoseconds."""
        self.joint_names: list[str] = []
        self.states: dict[str, list[tuple[float, str]]] = defaultdict(list)
        """When `mode`, the calibration's state, the `tracker` and each adapter's guard changed, and to what."""
        self.faults: list[tuple[float, str]] = []
        """Time and cause."""
        self.findings: list[str] | None = None
        """The calibrator's last, worst first. None if the bag has no message from it."""
        self.changes: list[tuple[float, str, str, object]] = []
        """Time, node, parameter and value."""
        self.delays: dict[str, array[float]] = defaultdict(lambda: array("f"))
        """By topic, the seconds from a sample to the message that it led to. For joint_states, to the next sample."""

        self._series: dict[str, tuple[int, array[float]]] = {}  # the width of a row, and all rows end to end
        self._sample_sent_at: dict[int, int] = {}  # wall-clock nanoseconds, by the stamp of a joint_states
        self._last_sample_stamp = 0
        self._states_with_own_topic: set[str] = set()
        self._last_gains_s = -math.inf
        self._is_faulted = False
        self._read_bag()

    def series(self, name: str) -> tuple[Array, Array] | None:
        """Times (T,) and values (T, C), if the bag has at least two."""
        if name not in self._series:
            return None
        width, numbers = self._series[name]
        rows = np.array(numbers).reshape(-1, width)
        return (rows[:, 0], rows[:, 1:]) if len(rows) > 1 else None

    def intervals(self, name: str) -> list[tuple[float, float, str]]:
        """The start, the end and the value of each time in which one of the `states` stayed the same."""
        changes = self.states.get(name, [])
        ends = [at for at, _ in changes[1:]] + [self.now]
        return [(start, end, value) for (start, value), end in zip(changes, ends, strict=False)]

    def _handlers(self) -> dict[str, _Handler]:
        handlers: dict[str, _Handler] = {
            "odom": (("Odometry",), self._on_odom),
            "cmd_vel": (("Twist", "TwistStamped"), partial(self._on_twist, "cmd_vel")),
            "cmd_vel_adapted": (("TwistStamped",), partial(self._on_twist, "cmd_vel_adapted")),
            "behavior/deviation": (("Float32",), partial(self._on_number, "deviation")),
            "fall_risk": (("Float32",), partial(self._on_number, "fall_risk")),
            "gain_adjustment": (("JointState",), self._on_gains),
            "mode": (("String",), self._on_mode),
            "behavior/guard": (("Header", "String"), partial(self._on_state, "behavior")),
            "reference/guard": (("Header", "String"), partial(self._on_state, "reference")),
            "calibration/findings": (("DiagnosticArray",), self._on_findings),
            "/diagnostics": (("DiagnosticArray",), self._on_diagnostics),
            "/parameter_events": (("ParameterEvent",), self._on_parameters),
        }
        for topic in recorded_topics("policy/command", payloads.COMMAND.former):
            handlers[topic] = (("JointState",), self._on_command)
        return handlers

    def _read_bag(self) -> None:
        handlers = self._handlers()
        clock = _Clock()
        for message in self.bag.messages([*handlers, *_TIMED_TOPICS]):
            self.now = max(self.now, clock.tick(message))
            self.began = self.began or message.arrived
            if message.topic in _TIMED_TOPICS:
                self._measure_delay(message)
                continue
            types, handle = handlers[message.topic]
            decoded = self.bag.decode(message, *types)
            if decoded is not None:
                handle(decoded)

    def _append(self, name: str, values: Iterable[float]) -> None:
        """Adds a row to a series."""
        row = [self.now, *values]
        if math.hypot(*row) < _LARGEST_ROW_NORM:
            _, numbers = self._series.setdefault(name, (len(row), array("d")))
            numbers.extend(row)

    def _set_state(self, name: str, value: str) -> None:
        changes = self.states[name]
        if not changes or changes[-1][1] != value:
            changes.append((self.now, value))

    def _set_faulted(self, is_faulted: bool, cause: str) -> None:
        """The topic `mode` announces a fault first, and the diagnostics add its cause later."""
        if is_faulted and not self._is_faulted:
            self.faults.append((self.now, cause))
        elif is_faulted:
            at, known_cause = self.faults[-1]
            self.faults[-1] = at, known_cause or cause
        self._is_faulted = is_faulted

    def _measure_delay(self, message: Message) -> None:
        stamp = header_stamp(message.data)
        if message.topic == "joint_states":
            if self._last_sample_stamp:
                self.delays[message.topic].append((stamp - self._last_sample_stamp) * 1e-9)
            self._last_sample_stamp = stamp
            self._sample_sent_at[stamp] = message.sent
            if len(self._sample_sent_at) > _MOST_SAMPLES_KEPT:
                del self._sample_sent_at[next(iter(self._sample_sent_at))]  # the oldest
        elif stamp in self._sample_sent_at:  # an output has the stamp of the sample that it comes from
            self.delays[message.topic].append((message.sent - self._sample_sent_at[stamp]) * 1e-9)

    def _on_twist(self, name: str, message: Any) -> None:
        self._append(name, planar(message))

    def _on_number(self, name: str, message: Any) -> None:
        self._append(name, [message.data])

    def _on_odom(self, odom: Any) -> None:
        twist = odom.twist.twist
        self._append("odom", [*wxyz(odom.pose.pose.orientation), *xyz(twist.linear), *xyz(twist.angular)])

    def _on_command(self, message: Any) -> None:
        # A policy's extra commands, such as a height, follow these numbers. The report does not show them.
        size = len(payloads.COMMAND.names)
        without_extras = replace(message, name=message.name[:size], position=message.position[:size])
        command = unpacked(without_extras, payloads.COMMAND)
        if command is not None:
            self._append("wanted", np.ravel(command.wanted))
            self._append("command", np.ravel(command.command))
            self._append("phase", np.ravel(command.phase))

    def _on_gains(self, message: Any) -> None:
        if not self.joint_names:
            self.joint_names = adjusted_joints(message)
            self._gains_payload = payloads.adjustment(self.joint_names)

        if self.joint_names and self.now - self._last_gains_s >= _GAINS_EVERY_S:
            change = unpacked(message, self._gains_payload)
            if change is not None:
                self._last_gains_s = self.now
                self._append("gains", np.append(np.exp([change.log_kp, change.log_kd]), change.offset))

    def _on_state(self, name: str, message: Any) -> None:
        """From a state's own topic, which from then on outranks the slower diagnostics."""
        self._states_with_own_topic.add(name)
        self._set_state(name, state_text(message))

    def _on_mode(self, message: Any) -> None:
        self._on_state("mode", message)
        self._set_faulted(message.data == "fault", cause="")

    def _on_findings(self, message: Any) -> None:
        self.findings = [status.message for status in message.status]

    def _on_diagnostics(self, message: Any) -> None:
        for status in message.status:
            node = status.name.removeprefix(f"{self.bag.namespace}/")
            values = {entry.key: entry.value for entry in status.values}
            if node == "joint_controller" and "mode" in values:
                self._on_controller_status(status, values["mode"])
            elif node == "calibrator" and "state" in values:
                self._set_state("calibration", values["state"])
            elif node in ADAPTERS:
                self._on_adapter_status(ADAPTERS[node], values)

    def _on_controller_status(self, status: Any, mode: str) -> None:
        is_only_source = "mode" not in self._states_with_own_topic
        is_error = status.level == _ERROR_LEVEL
        if is_only_source:
            self._set_state("mode", mode)
        if is_only_source or is_error:
            self._set_faulted(is_error, status.message.removeprefix("fault: "))

    def _on_adapter_status(self, adapter: str, values: dict[str, str]) -> None:
        if "tracker" in values:
            self._set_state("tracker", values["tracker"])
        if adapter in self._states_with_own_topic:
            return
        if "guard" not in values:
            self._set_state(adapter, "waiting")
        elif values.get("enabled") == "True":
            self._set_state(adapter, values["guard"])
        else:
            self._set_state(adapter, "observing")

    def _on_parameters(self, event: Any) -> None:
        namespace, _, node = event.node.rpartition("/")
        if namespace != self.bag.namespace:
            return
        for parameter in event.changed_parameters:
            field_name = _PARAMETER_FIELDS.get(parameter.value.type)
            value = getattr(parameter.value, field_name) if field_name else ""  # a list is not shown
            self.changes.append((self.now, node, parameter.name, value))
