"""Puts a bag's messages back in the order in which they happened.

A recorder that is not told when a message arrived writes each topic's last 100 ms in one lump. So the messages
of the last seconds are kept in a queue for each topic, and the queues are merged.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from biped_adapt.recording.format import Message, header_stamp

_LARGEST_DISORDER_NS = 1_000_000_000  # of wall time, by which a message may be out of place
_SAME_CLOCK_NS = 2_000_000_000  # a stamp that is further back than this is stray, or from a clock that was set back
_MOST_QUEUED = 100_000  # messages. It bounds the memory for a bag whose times stand still


class _Queued(NamedTuple):
    position: int  # in the bag
    stamp: int | None
    message: Message


def _earliest(heads: list[_Queued]) -> _Queued:
    """Of each topic's next message, the one that happened first.

    The stamped ones are compared by their stamps, and the earliest of those with the others by when each was sent.
    """
    first_in_bag = min(heads)
    near = [head for head in heads if head.message.arrived - first_in_bag.message.arrived <= _LARGEST_DISORDER_NS]
    stamped = [(head.stamp, head) for head in near if head.stamp is not None]
    candidates = [head for head in near if head.stamp is None]
    if stamped:
        reference_stamp, _ = min(stamped, key=lambda pair: pair[1].position)
        _, earliest_stamped = min((stamp, head) for stamp, head in stamped if reference_stamp - stamp < _SAME_CLOCK_NS)
        candidates.append(earliest_stamped)
    return min(candidates, key=lambda head: (head.message.sent, head.position))


def by_stamp(messages: Iterable[Message], stamped: Callable[[str], bool]) -> Iterator[Message]:
    """Each topic keeps its own order. One that is not `stamped` on the robot's clock goes by when it was sent."""
    queues: dict[str, deque[_Queued]] = {}
    arrivals: deque[int] = deque()  # as many as there are queued messages

    def pop() -> Message:
        arrivals.popleft()
        heads = [queue[0] for queue in queues.values() if queue]
        topic = _earliest(heads).message.topic
        return queues[topic].popleft().message

    for position, message in enumerate(messages):
        stamp = header_stamp(message.data) if stamped(message.topic) else None
        queues.setdefault(message.topic, deque()).append(_Queued(position, stamp, message))
        arrivals.append(message.arrived)
        while abs(message.arrived - arrivals[0]) > 2 * _LARGEST_DISORDER_NS or len(arrivals) > _MOST_QUEUED:
            yield pop()
    while arrivals:
        yield pop()
