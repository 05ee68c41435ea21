"""Between messages and the signals of one robot. Readers take a message serialized or not; writers serialize."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import PoseStamped, Twist, TwistStamped
from nav_msgs.msg import Odometry
from sensor_msgs.msg import Imu, JointState

from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import BadMessage
from biped_adapt.core.rotations import IDENTITY
from biped_adapt.estimation.health import Ailment
from biped_adapt.robot.payloads import Payload
from biped_adapt.robot.signals import NO_ORIENTATION, RobotState
from biped_adapt.ros.messages.topics import Topic
from biped_adapt.ros.messages.wire import AFTER_STAMP, Layout, Template, as_bytes, offset_of, picker

ALL_FIELDS = ("position", "velocity", "effort")
_ABSURD = 1e5  # in any SI unit; arithmetic on less cannot overflow
_ABSURD_SPIN, _ABSURD_FORCE = 70.0, 2000.0  # rad/s and m/s^2: beyond the range of any IMU
T = TypeVar("T")


def _joint_layout(data: bytes) -> tuple[Layout, str, list[str], dict[str, range]]:
    layout = Layout(data)
    frame = layout.text()
    names = [layout.text() for _ in range(layout.count())]
    return layout, frame, names, {field: layout.doubles(layout.count()) for field in ALL_FIELDS}


class _Codec(ABC):
    _layout: Layout
    _picker: Callable[[bytes], tuple[float, ...]]

    @abstractmethod
    def _learn(self, data: bytes) -> None:
        """Set the layout and the picker for messages like this one."""

    def row(self, message: Any) -> tuple[float, ...]:
        """Unchecked."""
        data = as_bytes(message)
        if not self._layout.fits(data):
            self._learn(data)
        return self._picker(data)


class JointCodec(_Codec):
    """Reads and writes some fields of one topic's JointState messages, matching the entries by name."""

    absurd = _ABSURD
    optional = ""
    """The last of the fields, if it may be empty. It then reads as zeros."""

    def __init__(self, topic: str, names: Sequence[str], fields: Sequence[str] = ALL_FIELDS) -> None:
        self._topic = topic
        self._names = list(names)
        self._fields = fields
        self._prepare("")

    def _prepare(self, frame: str) -> None:
        """To write messages with that frame_id."""
        message = JointState(name=self._names, **{field: [0.0] * len(self._names) for field in self._fields})
        message.header.frame_id = self._written_frame = frame
        self._learn(blank := as_bytes(message))
        self._template = Template(blank[: self._layout.offset])  # rclpy leaves bytes behind an empty field
        self._rows = [self._template.numbers[row[0] : row[-1] + 1] for row in self._places]

    def _learn(self, data: bytes) -> None:
        """Find the place of each wanted value, or -1, and say why one has none."""
        self._layout, self._read_frame, names, given = _joint_layout(data)
        self._places = np.full((len(self._fields), len(self._names)), -1)
        unusable = [name for name in self._names if names.count(name) != 1]
        problems = [f"{'repeats' if name in names else 'lacks'} joint '{name}'" for name in unusable]
        self._zeros = (0.0,) * len(self._names) if self.optional and not given[self.optional] else ()
        for row, field in zip(self._places[: -1 if self._zeros else None], self._fields, strict=False):
            if len(given[field]) == len(names):
                row[:] = [given[field][names.index(name)] if name not in unusable else -1 for name in self._names]
            else:
                problems.append(f"has {len(names)} names but {len(given[field])} values of {field}")
        self._problem = f"{self._topic} {problems[0]}" if problems else ""
        self._picker = picker(self._places.ravel().tolist()[: self._places.size - len(self._zeros)])

    def read_flat(self, message: Any) -> tuple[float, ...]:
        """One field after the other, in this codec's order. Other joints in the message are ignored."""
        values = self.row(message) + self._zeros
        if self._problem:
            raise BadMessage(self._problem)
        if not math.hypot(*values) < self.absurd:
            raise BadMessage(f"{self._topic} holds a non-finite or absurd value")
        return values

    def read(self, message: Any) -> Array:
        """The same with a row per field."""
        return np.array(self.read_flat(message)).reshape(self._places.shape)

    def salvage(self, message: Any) -> Array:
        """What there is of a message that `read` refuses, with NaN for the rest."""
        try:
            return np.reshape(self.row(message) + self._zeros, self._places.shape)
        except BadMessage:
            return np.full(self._places.shape, np.nan)

    def write(self, stamp: int, *rows: Array) -> bytes:
        for place, row in zip(self._rows, rows, strict=True):
            place[:] = row
        return self._template.stamped(stamp)


class SensorCodec(JointCodec):
    """A driver's joint_states."""

    optional = "effort"

    def __init__(self, names: Sequence[str]) -> None:
        super().__init__("joint_states", names)


class TargetCodec(JointCodec):
    """The policy's joint_targets. A robot with free arms has in `effort` how far each joint is `driven`."""

    def __init__(self, names: Sequence[str], has_arms: bool) -> None:
        super().__init__("joint_targets", names, ["position", "effort"] if has_arms else ["position"])

    def write_step(self, stamp: int, targets: Array, driven: Array | None) -> bytes:
        return self.write(stamp, targets, *[driven] if driven is not None and len(self._fields) > 1 else ())

    def read_step(self, message: Any) -> tuple[Array, Array | None]:
        rows = self.read(message)
        return rows[:1], rows[1:] if len(rows) > 1 else None


class PayloadCodec(JointCodec, Generic[T]):
    """A payload in a JointState, the one standard message with a stamp and named numbers. Its text is the frame_id."""

    absurd = _ABSURD**2  # a map's coordinates can be large

    def __init__(self, topic: Topic, payload: Payload[T]) -> None:
        self._payload = payload
        super().__init__(topic.name, payload.names, ["position"])
        self._head, self._head_frame = b"", ""
        """What came between the stamp and the numbers in the last message that had them in this codec's order."""

    def unpack(self, message: Any) -> T:
        """A message that starts like the last is read in one piece, which is quicker."""
        data = as_bytes(message)
        count = self._places.size
        start = AFTER_STAMP + len(self._head)
        if self._head and data.startswith(self._head, AFTER_STAMP) and len(data) >= start + 8 * count:
            numbers = np.frombuffer(data, "<f8", count, start).copy()
            if np.abs(numbers).max() < self.absurd:
                return self._payload.unpack(numbers, self._head_frame)
        numbers = np.array(self.read_flat(data))
        if (np.diff(self._places[0]) == 1).all():
            self._head = data[AFTER_STAMP : offset_of(self._places[0, 0])]
            self._head_frame = self._read_frame
        return self._payload.unpack(numbers, self._read_frame)

    def pack(self, stamp: int, value: T) -> bytes:
        if (text := self._payload.text(value)) != self._written_frame:
            self._prepare(text)
        return self.write(stamp, self._payload.pack(value))


class FixedCodec(_Codec):
    """For a message that is some frame ids and then `size` doubles, of which `picks` count."""

    def __init__(self, blank: Any, frames: int, size: int, picks: Sequence[int]) -> None:
        self._frames = frames
        self._size = size
        self._picks = np.array(picks)
        data = as_bytes(blank)
        self._learn(data)
        self._template = Template(data[: self._layout.offset])
        self._written = self._places

    def _learn(self, data: bytes) -> None:
        layout = Layout(data)
        for _ in range(self._frames):
            layout.text()
        self._places = layout.doubles(self._size).start + self._picks
        self._layout = layout
        self._picker = picker(self._places.tolist())

    def write(self, stamp: int, *parts: Array) -> bytes:
        """`parts` make up a `row`."""
        self._template.numbers[self._written] = np.concatenate(parts, axis=None)
        return self._template.stamped(stamp)


class ImuCodec(FixedCodec):
    """A row is orientation, angular velocity and specific force. With no orientation (REP 145), that is four zeros."""

    def __init__(self, frame: str = "") -> None:
        blank = Imu()
        blank.header.frame_id = frame
        super().__init__(blank, 1, 37, [3, 0, 1, 2, 13, 14, 15, 25, 26, 27, 4])

    def row(self, message: Any) -> tuple[float, ...]:
        """An orientation that is merely left at zero is told from none by a length that no quaternion has."""
        values = super().row(message)
        if values[10] == NO_ORIENTATION:
            return 0.0, 0.0, 0.0, 0.0, *values[4:10]
        return values[:10] if any(values[:4]) else (2.0, *values[1:10])

    def write(self, stamp: int, *parts: Array) -> bytes:
        return super().write(stamp, *parts, np.array(0.0 if np.ravel(parts[0])[:4].any() else NO_ORIENTATION))

    def read(self, message: Any) -> tuple[float, ...]:
        values = self.row(message)
        if not (math.hypot(*values[:7]) < _ABSURD_SPIN and math.hypot(*values[7:]) < _ABSURD_FORCE):
            raise BadMessage("imu holds a non-finite or absurd value")
        if any(values[:4]) and abs(math.hypot(*values[:4]) - 1) > 0.05:
            raise BadMessage(
                "imu's orientation is not a unit quaternion; if it has none, orientation_covariance[0] is -1"
            )
        return values


class OdometryCodec(FixedCodec):
    """A row is position, orientation, linear and angular velocity."""

    def __init__(self, topic: str = "odom", base: str = "", frame: str = "odom") -> None:
        self._topic = topic
        blank = Odometry(child_frame_id=base)
        blank.header.frame_id = frame
        super().__init__(blank, 2, 85, [0, 1, 2, 6, 3, 4, 5, *range(43, 49)])

    def read(self, message: Any) -> tuple[Array, Array, Array, Array]:
        """Each part with a batch axis."""
        values = self.row(message)
        if not math.hypot(*values) < _ABSURD**2:  # a map's coordinates can be large
            raise BadMessage(f"{self._topic} holds a non-finite or absurd value")
        if abs(math.hypot(*values[3:7]) - 1) > 0.05:
            raise BadMessage(f"{self._topic}'s orientation is not a unit quaternion")
        row = np.array([values])
        return row[:, :3], row[:, 3:7], row[:, 7:10], row[:, 10:]


class EstimateCodec(OdometryCodec):
    """The estimator's odom, with its covariances."""

    def __init__(self, base: str = "", frame: str = "odom") -> None:
        super().__init__("odom", base, frame)
        numbers = self._template.numbers[self._written[0] :]
        self._pose_covariance = numbers[7:43]
        self._twist_covariance = numbers[49:85]

    def set_covariances(self, pose: Array, twist: Array) -> None:
        """Each is (1, 6, 6), and is in every message until the next call."""
        self._pose_covariance[:] = pose.ravel()
        self._twist_covariance[:] = twist.ravel()

    def write_state(self, stamp: int, state: RobotState) -> bytes:
        return self.write(
            stamp, state.base_position_w, state.orientation, state.linear_velocity_b, state.angular_velocity_b
        )


class CommandCodec(FixedCodec):
    """A row is the (vx, vy, yaw rate) of a TwistStamped."""

    def __init__(self, frame: str = "") -> None:
        blank = TwistStamped()
        blank.header.frame_id = frame
        super().__init__(blank, 1, 6, [0, 1, 5])


class PoseCodec(FixedCodec):
    """A row is the position and the orientation of a PoseStamped."""

    def __init__(self, topic: str, frame: str = "odom") -> None:
        self._topic = topic
        blank = PoseStamped()
        blank.header.frame_id = frame
        super().__init__(blank, 1, 7, [0, 1, 2, 6, 3, 4, 5])

    def read(self, message: Any) -> Array:
        """(1, 7). An orientation that is no unit quaternion reads as one that is not filled in."""
        values = self.row(message)
        if not math.isfinite(math.hypot(*values[:3])):
            raise BadMessage(f"{self._topic} holds a non-finite value")
        length = math.hypot(*values[3:])
        orientation = np.divide(values[3:], length) if abs(length - 1) < 0.05 else IDENTITY
        return np.array([[*values[:3], *orientation]])


def read_twist(twist: Twist) -> Array:
    return np.array([[twist.linear.x, twist.linear.y, twist.angular.z]])


def write_twist(command: Array) -> Twist:
    twist = Twist()
    twist.linear.x, twist.linear.y, twist.angular.z = command.astype(float).tolist()
    return twist


def write_health(ailment: Ailment | None) -> DiagnosticStatus:
    if ailment is None:
        return DiagnosticStatus(level=DiagnosticStatus.OK)
    level = DiagnosticStatus.ERROR if ailment.fatal else DiagnosticStatus.WARN
    return DiagnosticStatus(level=level, name=ailment.sensor, message=ailment.text)


def read_health(status: DiagnosticStatus) -> Ailment | None:
    return Ailment(status.name, status.message, status.level == DiagnosticStatus.ERROR) if status.name else None
