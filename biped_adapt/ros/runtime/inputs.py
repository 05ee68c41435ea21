"""Ways for a node to line up its inputs."""

from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Generic, TypeVar

from biped_adapt.ros.messages import topics
from biped_adapt.ros.messages.conversions import EstimateCodec, JointCodec
from biped_adapt.ros.messages.topics import Topic
from biped_adapt.ros.messages.wire import BadMessage, stamp_of
from biped_adapt.ros.runtime.node import StackNode

T = TypeVar("T")
_KEPT = 8
_DISTRUST_STEPS = 50
_COPY_S = 2.0  # by which one subscription may hear a message later than another


class Recent(Generic[T]):
    """An adapter's last outputs. A step uses one from an earlier stamp, however the messages raced."""

    def __init__(self) -> None:
        self._entries: deque[tuple[int, T]] = deque(maxlen=_KEPT)
        self._distrust = 0

    def put(self, stamp: int, read: Callable[[], T]) -> None:
        """An adapter that has sent nonsense is ignored until it has made sense for a while."""
        try:
            value = read()
        except BadMessage:
            self._distrust = _DISTRUST_STEPS
            self._entries.clear()
            raise
        if self._distrust:
            self._distrust -= 1
        else:
            self._entries.append((stamp, value))

    def before(self, stamp: int, max_age_s: float) -> T | None:
        return next((value for at, value in reversed(self._entries) if 0 < stamp - at <= max_age_s * 1e9), None)


class Copies:
    """Tells a new message from its copy, on a topic with a reliable and a best-effort subscription."""

    def __init__(self) -> None:
        self._unpaired: deque[tuple[float, bool, bytes]] = deque(maxlen=256)

    def is_copy(self, data: bytes, reliable: bool, now: float) -> bool:
        while self._unpaired and now - self._unpaired[0][0] > _COPY_S:
            self._unpaired.popleft()
        for index, (_, source, heard) in enumerate(self._unpaired):
            if source != reliable and heard == data:
                del self._unpaired[index]
                return True
        self._unpaired.append((now, reliable, data))
        return False


class StateInput:
    """Calls back with the stamp, the state and a message of each extra topic, once all have that stamp."""

    def __init__(self, node: StackNode[Any], callback: Callable[..., None], extra: Sequence[Topic] = ()) -> None:
        self._callback = callback
        self._joints = JointCodec(topics.JOINTS.name, node.profile.joint_names)
        self._feet = JointCodec(topics.FOOT_LOAD.name, [foot.link for foot in node.profile.feet], ["effort"])
        self._odom = EstimateCodec()
        self._topics = [topics.ODOM, topics.JOINTS, topics.FOOT_LOAD, *extra]
        self._waiting: dict[int, dict[Topic, Any]] = {}
        for topic in self._topics:
            node.listen(topic, partial(self._receive, topic))

    def _receive(self, topic: Topic, message: Any) -> None:
        stamp = stamp_of(message)
        arrived = self._waiting.setdefault(stamp, {})
        arrived[topic] = message
        if len(arrived) == len(self._topics):
            odom, joints, feet, *extra = map(self._waiting.pop(stamp).get, self._topics)
            self._callback(stamp, self._odom.read_state(odom, self._joints.read(joints), self._feet.read(feet)), *extra)
        elif len(self._waiting) > 4 * _KEPT:
            del self._waiting[next(iter(self._waiting))]
