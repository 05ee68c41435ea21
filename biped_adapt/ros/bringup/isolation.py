"""Keeps a simulation's traffic on this machine, in a DDS domain of its own."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager

from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.core.resources import share_dir

_DOMAINS = range(101, 60, -1)
_CYCLONE = "rmw_cyclonedds_cpp"
_DISCOVERY_SETTINGS = ("ROS_DISCOVERY_SERVER", "ROS_STATIC_PEERS", "ROS_LOCALHOST_ONLY", "ROS_SUPER_CLIENT")


def _claim_domain(claim: socket.socket) -> int:
    """A domain that has no participant here, held against other claims for as long as `claim` is open."""
    for domain in _DOMAINS:
        first_port = 7400 + 250 * domain
        try:
            if str(domain) != os.environ.get("ROS_DOMAIN_ID"):
                with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
                    probe.bind(("127.0.0.1", first_port + 10))  # the first participant's discovery port
                claim.bind(("127.0.0.1", first_port + 9))  # one that DDS leaves unused
                return domain
        except OSError:
            continue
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
