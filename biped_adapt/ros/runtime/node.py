"""What every node of the stack has: a profile, declared parameters, and diagnostics."""

import time
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.clock import Clock, ClockType
from rclpy.executors import Executor
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.subscription import Subscription
from rclpy.task import Future
from std_msgs.msg import Bool, Header, String
from std_srvs.srv import Trigger

from biped_adapt.core.errors import BadMessage, BipedAdaptError
from biped_adapt.robot.mode import Mode
from biped_adapt.robot.payloads import Payload
from biped_adapt.robot.profile import load_profile
from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.conversions import PayloadCodec
from biped_adapt.ros.messages.states import read_flag
from biped_adapt.ros.messages.topics import Topic
from biped_adapt.ros.messages.wire import little_endian
from biped_adapt.ros.runtime.estop import EstopInput
from biped_adapt.ros.runtime.log import BackgroundLog
from biped_adapt.ros.runtime.scheduling import schedule
from biped_adapt.ros.runtime.settings import Startup
from biped_adapt.ros.runtime.tuning import Tunable, Tuning, declare

T = TypeVar("T")
S = TypeVar("S", bound=Startup)
OK = DiagnosticStatus.OK
WARN = DiagnosticStatus.WARN
ERROR = DiagnosticStatus.ERROR
Status = tuple[bytes, str, dict[str, object]]
"""The level, message and values of a node's diagnostics."""
_REPORT_EVERY_S = 1.0
_LOG_WARNING_EVERY_S = 5.0  # at most, so that a lasting problem does not flood the log
_ESTOP_POLL_S = 0.05
SPIN_S = 0.1  # the longest that a node waits for messages before it looks for a signal


class StackNode(Node, Generic[S]):
    """A subclass creates its topics in `__init__`, calls `tune` once, and overrides the hooks that it needs.

    Those are `on_mode`, `status`, `restructure`, `interrupt`, `hang_up` and `close`. `startup` has the structural
    parameters. Stamps are in nanoseconds, on the driver's clock.
    """

    outlasts_controller_s = 0.3
    """How much longer than joint_controller it may run after Ctrl-C."""

    def __init__(self, name: str, startup: type[S]) -> None:
        super().__init__(name, enable_rosout=False)
        self.log = BackgroundLog(self)
        self.mode = ""
        """As joint_controller last announced it."""
        self.stamp = 0
        """Of the latest sample that this node has worked on. A node that publishes states keeps it up to date."""
        self.stopping_since: int | None = None
        """The wall time, in nanoseconds, at which the process was told to end."""
        self.ending = False
        """Whether joint_controller is bringing the robot down gently."""
        self._warning = ""
        self._warning_logged_at = -_LOG_WARNING_EVERY_S
        self._steps_since_report = 0
        self._last_report_at = time.monotonic()
        self._estop: EstopInput | None = None

        self.startup = declare(self, startup, "structural: never changes while walking")
        self.profile = load_profile(self.startup.robot)
        self.base_frame = self.startup.base_frame or self.profile.file.base_link
        self._scheduling_warnings = schedule(self.startup.realtime_priority, self.startup.cpu_affinity)
        for warning in self._scheduling_warnings:
            self.log.warning(warning)

        self._diagnostics = self.advertise(topics.DIAGNOSTICS)
        self.every(_REPORT_EVERY_S, self.report)

    def tune(self, *tunables: Tunable) -> None:
        """Make the `params` of these objects ROS parameters, and start to follow the mode. Every node calls it once."""
        self._tuning = Tuning(self, self.log, self.startup, tunables, self.restructure)
        self.listen(topics.MODE, self._on_mode)
        self.listen(topics.ENDING, self._on_ending)

    @property
    def moving(self) -> bool:
        return self.mode in (Mode.STAND, Mode.WALK)

    def _on_mode(self, message: String) -> None:
        self.mode = message.data
        self._tuning.see_mode(self.mode == Mode.WALK)
        self.on_mode(self.mode)

    def _on_ending(self, message: Header) -> None:
        self.ending = read_flag(message)

    # The hooks.

    def on_mode(self, mode: str) -> None:
        """Called with each mode that joint_controller announces."""

    def status(self) -> Status:
        """Called for each report."""
        return OK, "running", {}

    def restructure(self, changes: dict[str, Any]) -> None:
        """Take new values of structural parameters while the robot is not walking, or raise."""
        raise BipedAdaptError(f"{next(iter(changes))} is structural: restart {self.get_name()} to change it")

    def interrupt(self) -> None:
        """Called at the first Ctrl-C, after which the node runs on while the robot is brought down."""

    def hang_up(self) -> None:
        """Called when the terminal has closed, after which the node runs on."""

    def close(self) -> None:
        """Release what the node has besides ROS entities."""

    # Topics, services and timers.

    def advertise(self, topic: Topic) -> Publisher:
        return self.create_publisher(topic.type, topic.name, topic.publisher_qos)

    def sender(self, topic: Topic, payload: Payload[T]) -> Callable[[int, T], None]:
        """Advertise the topic, and return a function that publishes a value on it with a stamp."""
        publisher = self.advertise(topic)
        codec = PayloadCodec(topic, payload)
        return lambda stamp, value: publisher.publish(codec.pack(stamp, value))

    def listen(self, topic: Topic, callback: Callable[[Any], None]) -> Subscription:
        """A stream's messages arrive serialized. One that the callback finds bad is dropped, with a warning."""
        serialized = topic.is_stream

        def guarded(message: Any) -> None:
            try:
                callback(little_endian(message, topic.type) if serialized else message)
            except BadMessage as error:
                self.warn(str(error))

        return self.create_subscription(topic.type, topic.name, guarded, topic.subscriber_qos, raw=serialized)

    def listen_for_payload(self, topic: Topic, payload: Payload[T], callback: Callable[[T], None]) -> None:
        """The same for a payload whose stamp does not matter."""
        codec = PayloadCodec(topic, payload)
        self.listen(topic, lambda message: callback(codec.unpack(message)))

    def listen_for_estop(self, callback: Callable[[Bool], None]) -> Callable[[], None]:
        """Returns the function that polls for its messages. A node that cannot wait for the timer calls that too."""
        self._estop = EstopInput(self, callback)
        self.every(_ESTOP_POLL_S, self._estop.poll)
        return self._estop.poll

    def serve(self, name: str, action: Callable[[], str]) -> None:
        """A Trigger service that answers with what `action` returns, or refuses with what it raises."""

        def answer(_: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
            try:
                response.message = action()
                response.success = True
            except BipedAdaptError as refusal:
                response.message = str(refusal)
            return response

        self.create_service(Trigger, name, answer)

    def every(self, period_s: float, callback: Callable[[], None]) -> None:
        """A wall-clock timer. Control runs on stamps, so `use_sim_time` changes nothing."""
        self.create_timer(period_s, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def publishers_of(self, topic: Topic) -> int:
        return self.count_publishers(self.resolve_topic_name(topic.name))

    # The diagnostics.

    def warn(self, text: str) -> None:
        """Goes out with the next report, so that a stream of bad messages costs little."""
        self._warning = text

    def count_step(self, stamp: int | None = None) -> None:
        """For the reported rate. A node with ramped parameters gives the step's stamp, which moves their ramp on."""
        self._steps_since_report += 1
        if stamp is not None:
            self._tuning.advance(stamp)

    def report(self) -> None:
        """Publish `status`, with the rate and any warnings."""
        level, message, values = self.status()
        now = time.monotonic()
        values["rate_hz"] = round(self._steps_since_report / max(now - self._last_report_at, 1e-3), 1)
        self._steps_since_report = 0
        self._last_report_at = now

        if warnings := self._take_warnings(now):
            level = max(level, WARN)
            message = "; ".join([message, *warnings])

        entries = [KeyValue(key=key, value=str(value)) for key, value in values.items()]
        status = DiagnosticStatus(level=level, name=self.get_fully_qualified_name(), message=message, values=entries)
        array = DiagnosticArray(status=[status])
        array.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(array)

    def _take_warnings(self, now: float) -> list[str]:
        """The last warning since the previous report, and those that last for the whole run."""
        warning = self._warning
        if not warning:
            return self._scheduling_warnings
        self._warning = ""
        if now - self._warning_logged_at >= _LOG_WARNING_EVERY_S:
            self._warning_logged_at = now
            self.log.warning(warning)
        return [warning, *self._scheduling_warnings]

    # The process.

    def run_once(self, executor: Executor) -> None:
        """Work for a moment. A `spin()` without a timeout would never see a signal.

        The future is new each time, because the single-threaded executor adds a callback to it for every message.
        """
        executor.spin_until_future_complete(Future(), timeout_sec=SPIN_S)

    def destroy_node(self) -> None:
        if self._estop is not None:
            self._estop.close()
        super().destroy_node()
