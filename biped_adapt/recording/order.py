"""Puts a bag's messages back in the order in which they happened.

A recorder that is not told when a message arrived writes each topic's last 100 ms in one lump.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from biped_adapt.recording.format import Message, header_stamp

_LUMP_NS = 1_000_000_000  # of wall time, by which a message may be out of place
_SAME_CLOCK_NS = 2_000_000_000
_HELD = 100_000  # messages, for a bag whose times stand still


class _Waiting(NamedTuple):
    place: int
    stamp: int | None
    message: Message


def _next(heads: list[_Waiting]) -> _Waiting:
    """The first in the bag, unless another topic's next message was before it."""
    first = min(heads)
    near = [head for head in heads if head.message.arrived - first.message.arrived <= _LUMP_NS]
    stamped = [(head.stamp, head) for head in near if head.stamp is not None]
    rivals = [head for head in near if head.stamp is None]
    if stamped:
        own = min(stamped, key=lambda pair: pair[1].place)[0]
        rivals.append(min(pair for pair in stamped if own - pair[0] < _SAME_CLOCK_NS)[1])
    return min(rivals, key=lambda head: (head.message.sent, head.place))


def by_stamp(messages: Iterable[Message], stamped: Callable[[str], bool]) -> Iterator[Message]:
    """Each topic keeps its own order. One that is not `stamped` on the robot's clock goes by when it was sent."""
    queues: dict[str, deque[_Waiting]] = {}
    arrivals: deque[int] = deque()

    def pop() -> Message:
        arrivals.popleft()
        return queues[_next([queue[0] for queue in queues.values() if queue]).message.topic].popleft().message

    for place, message in enumerate(messages):
        stamp = header_stamp(message.data) if stamped(message.topic) else None
        queues.setdefault(message.topic, deque()).append(_Waiting(place, stamp, message))
        arrivals.append(message.arrived)
        while abs(message.arrived - arrivals[0]) > 2 * _LUMP_NS or len(arrivals) > _HELD:
            yield pop()
    while arrivals:
        yield pop()
