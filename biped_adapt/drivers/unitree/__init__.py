"""Unitree's low-level protocol. Only `link` and `switcher` need cyclonedds."""

import importlib.util
import socket

from biped_adapt.robot.errors import BipedAdaptError, unknown

LOOPBACK = "lo"


def check_link(interface: str, domain: int, simulated: bool = False) -> None:
    """Raise unless a link can be tried."""
    interfaces = [name for _, name in socket.if_nameindex()]
    if not interface:
        raise BipedAdaptError(f"name the interface that the robot is plugged into, of {', '.join(interfaces)}")
    if interface not in interfaces:
        raise BipedAdaptError(unknown("network interface", interface, interfaces))
    if simulated and domain == 0:
        raise BipedAdaptError("domain 0 is a real robot's; a simulation takes another")
    if importlib.util.find_spec("cyclonedds") is None:
        raise BipedAdaptError("cyclonedds is missing: install this package with its [unitree] extra")
