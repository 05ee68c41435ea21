"""Keeps a simulation's traffic on this machine, in a DDS domain of its own."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager

from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.core.resources import share_dir

_DOMAINS = range(101, 60, -1)  # in the order in which they are tried
# DDS gives each domain a block of UDP ports.
_FIRST_PORT = 7400
_PORTS_PER_DOMAIN = 250
_DISCOVERY_PORT = 10  # within the block: the first participant's
_UNUSED_PORT = 9  # within the block: DDS leaves it free, so binding it can serve as the claim
_CYCLONE = "rmw_cyclonedds_cpp"
_DISCOVERY_SETTINGS = ("ROS_DISCOVERY_SERVER", "ROS_STATIC_PEERS", "ROS_LOCALHOST_ONLY", "ROS_SUPER_CLIENT")


def _claim_domain(claim: socket.socket) -> int:
    """A domain that has no participant here. No other process can claim it for as long as `claim` is open."""
    for domain in _DOMAINS:
        if str(domain) == os.environ.get("ROS_DOMAIN_ID"):  # the user's own may have a real robot in it
            continue
        block = _FIRST_PORT + _PORTS_PER_DOMAIN * domain
        try:
            with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
                probe.bind(("127.0.0.1", block + _DISCOVERY_PORT))
            claim.bind(("127.0.0.1", block + _UNUSED_PORT))
        except OSError:
            continue
        return domain
    raise BipedAdaptError(f"no free DDS domain from {_DOMAINS[-1]} to {_DOMAINS[0]}")


@contextmanager
def isolated_domain() -> Iterator[int]:
    """Set the environment for this process and its children. Enter before `rclpy.init`."""
    before = dict(os.environ)
    profile = str(share_dir() / "config" / "loopback.xml")
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as claim:
        domain = _claim_domain(claim)
        for name in _DISCOVERY_SETTINGS:
            os.environ.pop(name, None)
        os.environ.update(
            ROS_DOMAIN_ID=str(domain),
            RMW_IMPLEMENTATION=_CYCLONE if before.get("RMW_IMPLEMENTATION") == _CYCLONE else "rmw_fastrtps_cpp",
            ROS_AUTOMATIC_DISCOVERY_RANGE="SYSTEM_DEFAULT",  # LOCALHOST would listen on every interface
            FASTRTPS_DEFAULT_PROFILES_FILE=profile,
            FASTDDS_DEFAULT_PROFILES_FILE=profile,
            CYCLONEDDS_URI=(share_dir() / "config" / "loopback-cyclone.xml").read_text(),
        )
        try:
            yield domain
        finally:
            os.environ.clear()
            os.environ.update(before)
