"""What every node of the stack has: a profile, declared parameters, and diagnostics."""

import time
from collections.abc import Callable
from typing import Any, Generic, Protocol, TypeVar

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from pydantic import ValidationError
from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor, SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.exceptions import ParameterException
from rclpy.executors import Executor
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.publisher import Publisher
from rclpy.subscription import Subscription
from rclpy.task import Future

from biped_adapt.robot.errors import BipedAdaptError
from biped_adapt.robot.parameters import Declaration, Parameters, declarations
from biped_adapt.robot.profile import load_profile
from biped_adapt.robot.userfile import describe
from biped_adapt.ros import topics
from biped_adapt.ros.log import BackgroundLog
from biped_adapt.ros.scheduling import schedule
from biped_adapt.ros.settings import Startup
from biped_adapt.ros.topics import Topic
from biped_adapt.ros.wire import BadMessage, native

P = TypeVar("P", bound=Parameters)
S = TypeVar("S", bound=Startup)
OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR
Status = tuple[bytes, str, dict[str, object]]
_WARN_EVERY_S = 5.0


class Tunable(Protocol):
    params: Any


def _descriptor(entry: Declaration, read_only: bool) -> ParameterDescriptor:
    # Dynamic typing lets `2` through for a real; the schema checks the type.
    text = f"{entry.description} [{entry.unit}]" if entry.unit else entry.description
    descriptor = ParameterDescriptor(description=text, read_only=read_only, dynamic_typing=True)
    if entry.low is not None and isinstance(entry.default, float):
        descriptor.floating_point_range = [FloatingPointRange(from_value=entry.low, to_value=entry.high)]
    elif entry.low is not None:
        descriptor.integer_range = [IntegerRange(from_value=entry.low, to_value=entry.high, step=1)]
    return descriptor


class StackNode(Node, Generic[S]):
    def __init__(self, name: str, startup: type[S]) -> None:
        super().__init__(name, enable_rosout=False)
        self.log = BackgroundLog(self)
        self._tunables: list[Tunable] = []
        self._warning, self._warned_at = "", -_WARN_EVERY_S
        self._steps, self._counted_from = 0, time.monotonic()
        self._never = Future()
        self.startup = self._declare(startup, read_only=True)
        self.profile = load_profile(self.startup.robot)
        self._denials = schedule(self.startup.realtime_priority, self.startup.cpu_affinity)
        for denial in self._denials:
            self.log.warning(denial)
        self._diagnostics = self.advertise(topics.DIAGNOSTICS)
        self.every(1.0, self.report)

    def tune(self, *tunables: Tunable) -> None:
        """Make the `params` of these objects ROS parameters. Call it once."""
        for tunable in tunables:
            tunable.params = self._declare(type(tunable.params), read_only=False)
        self._tunables = list(tunables)
        self.add_on_set_parameters_callback(self._on_parameters)

    def _declare(self, schema: type[P], read_only: bool) -> P:
        try:
            values = {
                entry.name: self.declare_parameter(entry.name, entry.default, _descriptor(entry, read_only)).value
                for entry in declarations(schema)
            }
            return schema.model_validate(values, strict=True)
        except ParameterException as error:
            raise BipedAdaptError(f"{self.get_name()}: {error.args[-1]}") from None
        except ValidationError as error:
            raise BipedAdaptError(f"{self.get_name()}: {describe(error)}") from None

    def _on_parameters(self, changes: list[Parameter]) -> SetParametersResult:
        """Apply all of the changes or none."""
        updated = []
        for tunable in self._tunables:
            schema = type(tunable.params)
            values = {change.name: change.value for change in changes if change.name in schema.model_fields}
            try:
                updated.append(schema.model_validate(tunable.params.model_dump() | values, strict=True))
            except ValidationError as error:
                return SetParametersResult(successful=False, reason=describe(error))
        for tunable, params in zip(self._tunables, updated, strict=True):
            tunable.params = params
        self.log.info(", ".join(f"{change.name} = {change.value}" for change in changes))
        return SetParametersResult(successful=True)

    def advertise(self, topic: Topic) -> Publisher:
        return self.create_publisher(topic.type, topic.name, topic.publisher_qos)

    def listen(self, topic: Topic, callback: Callable[[Any], None]) -> Subscription:
        """A stream's messages arrive serialized. One that the callback finds bad is dropped, with a warning."""
        raw = topic.stream

        def guarded(message: Any) -> None:
            try:
                callback(native(message, topic.type) if raw else message)
            except BadMessage as error:
                self.warn(str(error))

        return self.create_subscription(topic.type, topic.name, guarded, topic.subscriber_qos, raw=raw)

    def every(self, period_s: float, callback: Callable[[], None]) -> None:
        """A wall-clock timer. Control runs on stamps, so `use_sim_time` changes nothing."""
        self.create_timer(period_s, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def publishers_of(self, topic: Topic) -> int:
        return self.count_publishers(self.resolve_topic_name(topic.name))

    def warn(self, text: str) -> None:
        """Goes out with the next report, so that a stream of bad messages costs little."""
        self._warning = text

    def count_step(self) -> None:
        self._steps += 1

    def status(self) -> Status:
        """The level, message and values of this node's diagnostics."""
        return OK, "running", {}

    def report(self) -> None:
        level, message, values = self.status()
        now = time.monotonic()
        values["rate_hz"] = round(self._steps / max(now - self._counted_from, 1e-3), 1)
        self._steps, self._counted_from = 0, now
        if self._warning and now - self._warned_at >= _WARN_EVERY_S:
            self._warned_at = now
            self.log.warning(self._warning)
        if warnings := list(filter(None, [self._warning, *self._denials])):
            level, message, self._warning = max(level, WARN), "; ".join([message, *warnings]), ""
        entries = [KeyValue(key=key, value=str(value)) for key, value in values.items()]
        status = DiagnosticStatus(level=level, name=self.get_fully_qualified_name(), message=message, values=entries)
        array = DiagnosticArray(status=[status])
        array.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(array)

    def run_once(self, executor: Executor) -> None:
        """Work for a moment. A `spin()` without a timeout would never see a signal."""
        executor.spin_until_future_complete(self._never, timeout_sec=0.1)

    def close(self) -> None:
        """Release what the node holds besides ROS entities."""
