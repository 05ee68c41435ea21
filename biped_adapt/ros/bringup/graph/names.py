"""The names of groups of nodes, and the syntax of the ROS names that a user gives."""

import re
from collections.abc import Iterable

from biped_adapt.core.errors import BipedAdaptError

LISTENERS = ("monitor", "recorder", "web_view")
BRIDGE = "mujoco_bridge"
UNITREE = "unitree_driver"
SIMULATORS = (BRIDGE, "unitree_sim")
DRIVERS = {"external": (), "unitree": (UNITREE,), "sim": (BRIDGE,), "unitree-sim": (UNITREE, "unitree_sim")}
"""The nodes that each adds to the stack."""

_ROS_NAME = r"/?[A-Za-z_]\w*(?:/[A-Za-z_]\w*)*"


def check_namespace(namespace: str) -> None:
    if namespace not in ("", "/") and not re.fullmatch(_ROS_NAME, namespace, re.ASCII):
        raise BipedAdaptError(f"namespace '{namespace}' is not a ROS name: use letters, digits, _ and /")


def parse_remappings(text: str) -> list[tuple[str, str]]:
    """From rules as `from:=to`, with commas between."""
    pairs = []
    for part in text.split(","):
        rule = part.strip()
        if not rule:
            continue
        match = re.fullmatch(f"({_ROS_NAME}):=({_ROS_NAME})", rule, re.ASCII)
        if not match:
            raise BipedAdaptError(f"remapping '{rule}' must be two ROS names, as joint_states:=/robot/state")
        pairs.append((match[1], match[2]))
    return pairs


def remapping_arguments(remappings: Iterable[tuple[str, str]]) -> list[str]:
    """As they follow `--ros-args` on a command line."""
    arguments = []
    for old, new in remappings:
        arguments += ["-r", f"{old}:={new}"]
    return arguments
