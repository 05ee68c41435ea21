"""Both ends of the motion switcher, the service that gives up the factory's control of the motors."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

from cyclonedds.idl import types

from biped_adapt.drivers.unitree.factory import SUCCESS
from biped_adapt.drivers.unitree.link import Link, declare, take

_REQUESTS = "rt/api/motion_switcher/request"
_RESPONSES = "rt/api/motion_switcher/response"
_PENDING = 16  # requests whose answers may still come
_BYTES: Any = types.sequence[types.uint8]  # type: ignore[misc]


def _api(name: str, /, **members: Any) -> Any:
    return declare(f"unitree_api.msg.dds_.{name}_", members)


Identity = _api("RequestIdentity", id=types.int64, api_id=types.int64)
Lease = _api("RequestLease", id=types.int64)
Urgency = _api("RequestPolicy", priority=types.int32, noreply=bool)
RequestHeader = _api("RequestHeader", identity=Identity, lease=Lease, policy=Urgency)
Request = _api("Request", header=RequestHeader, parameter=str, binary=_BYTES)
Outcome = _api("ResponseStatus", code=types.int32)
ResponseHeader = _api("ResponseHeader", identity=Identity, status=Outcome)
Response = _api("Response", header=ResponseHeader, data=str, binary=_BYTES)


class SwitcherClient:
    def __init__(self, link: Link) -> None:
        self._requests = link.writer(_REQUESTS, Request, _PENDING)
        self._responses = link.reader(_RESPONSES, Response)
        self._asked: deque[int] = deque(maxlen=_PENDING)

    def ask(self, request: int) -> None:
        unique_id = time.monotonic_ns()
        self._asked.append(unique_id)
        identity = Identity(id=unique_id, api_id=request)
        header = RequestHeader(identity, Lease(id=0), Urgency(priority=0, noreply=False))
        self._requests.write(Request(header, parameter="{}", binary=[]))

    def answers(self) -> Iterator[tuple[int, int, str]]:
        """The request, code and text of each answer to this client."""
        for response in take(self._responses):
            if response.header.identity.id in self._asked:
                yield response.header.identity.api_id, response.header.status.code, response.data


class SwitcherServer:
    def __init__(self, link: Link) -> None:
        self._requests = link.reader(_REQUESTS, Request)
        self._responses = link.writer(_RESPONSES, Response, _PENDING)

    def serve(self, answer: Callable[[int], str]) -> None:
        for request in take(self._requests):
            identity = request.header.identity
            header = ResponseHeader(identity, Outcome(code=SUCCESS))
            self._responses.write(Response(header, data=answer(identity.api_id), binary=[]))
