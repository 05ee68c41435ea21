"""Unitree's low-level protocol. Only `link` and `switcher` need cyclonedds."""

import importlib.util
import socket

from biped_adapt.core.errors import BipedAdaptError, unknown

LOOPBACK = "lo"
SEALED = "127.0.0.1"
"""In place of an interface: loopback without even multicast, by which the vendor's simulator is found there."""


def check_link(interface: str) -> None:
    """Raise unless that network interface exists and cyclonedds is installed."""
    interfaces = [name for _, name in socket.if_nameindex()]
    if not interface:
        raise BipedAdaptError(f"name the interface that the robot is plugged into, of {', '.join(interfaces)}")
    if interface not in (*interfaces, SEALED):
        raise BipedAdaptError(unknown("network interface", interface, interfaces))
    if importlib.util.find_spec("cyclonedds") is None:
        raise BipedAdaptError("cyclonedds is missing: install this package with its [unitree] extra")
