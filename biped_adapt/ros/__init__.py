"""The ROS 2 graph. Nothing else imports rclpy."""

from importlib import import_module
from types import ModuleType


def __getattr__(name: str) -> ModuleType:
    """Users' copies of `examples/simulated_robot.py` may import `topics` from here."""
    if name != "topics":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module(".messages.topics", __name__)
