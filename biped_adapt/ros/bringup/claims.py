"""One stack to a robot. A second one would send damping commands to the first one's motors as soon as it started.

A claim is a name among Linux's abstract sockets. Like DDS, those are shared by all users, and by containers on the
host's network. The kernel frees a name when its process ends, however that ends, so no claim is ever stale.
"""

import contextlib
import errno
import hashlib
import socket
import sys
import threading
from collections.abc import Iterator

from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.drivers.unitree import LOOPBACK
from biped_adapt.ros.bringup.graph import Options, RobotOptions, SimOptions

_ANSWER_S = 2.0  # for which a second stack waits to hear how to end the first
_LONGEST_ANSWER_BYTES = 200


def _resources(options: Options, ros_domain: int) -> Iterator[tuple[str, str]]:
    """What two stacks cannot share, and the option that gives another robot its own."""
    namespace = "/" + options.namespace.strip("/")
    yield f"the namespace {namespace} of ROS domain {ros_domain}", "namespace"
    if isinstance(options, RobotOptions) and options.driver == "unitree":
        interface = LOOPBACK if options.simulated else options.interface
        yield f"the Unitree on {interface}, DDS domain {options.domain}", "interface"
    if isinstance(options, SimOptions) and options.driver == "unitree-sim":
        yield f"the Unitree on {LOOPBACK}, DDS domain {options.domain}", "domain"


def _address(what: str) -> str:
    return "\0biped_adapt/" + hashlib.sha256(what.encode()).hexdigest()


def _answer(claim: socket.socket, how_to_end: str) -> None:
    """Tell whoever asks how to end this stack, until the claim is given up."""
    with contextlib.suppress(OSError):
        while True:
            asker, _ = claim.accept()
            with asker, contextlib.suppress(OSError):
                asker.sendall(how_to_end.encode())


def _ask(what: str) -> str:
    """How to end the stack that has claimed this, or empty: one that is suspended does not answer."""
    with socket.socket(socket.AF_UNIX) as asker, contextlib.suppress(OSError):
        asker.settimeout(_ANSWER_S)
        asker.connect(_address(what))
        return asker.recv(_LONGEST_ANSWER_BYTES).decode(errors="replace")
    return ""


@contextlib.contextmanager
def _claimed(what: str, option: str, how_to_end: str) -> Iterator[None]:
    with socket.socket(socket.AF_UNIX) as claim:
        try:
            claim.bind(_address(what))
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
            command = _ask(what)
            or_by_command = f", or run `{command}`" if command else ""
            raise BipedAdaptError(
                f"another stack is running with {what}, so nothing was started. To end it, hold its robot and "
                f"press Ctrl-C in its terminal{or_by_command}. For a second robot, give another {option}"
            ) from None

        claim.listen()
        answering = threading.Thread(target=_answer, args=(claim, how_to_end), daemon=True)
        answering.start()
        try:
            yield
        finally:
            claim.shutdown(socket.SHUT_RDWR)  # which ends the wait in `accept`
            answering.join()


@contextlib.contextmanager
def sole_stack(options: Options, ros_domain: int, how_to_end: str) -> Iterator[None]:
    """Enter before any node starts. `how_to_end` is the shell command that ends this stack gently."""
    with contextlib.ExitStack() as claims:
        if sys.platform == "linux":
            for what, option in _resources(options, ros_domain):
                claims.enter_context(_claimed(what, option, how_to_end))
        if isinstance(options, RobotOptions):  # a simulation looks for another robot itself, before it walks
            from biped_adapt.ros.bringup.rivals import require_no_controller

            require_no_controller(options, ros_domain)
        yield
