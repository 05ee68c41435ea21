"""Between the messages that come with every sample or step, and the arrays of one robot.

A codec reads a message whether it is serialized or not, and writes it serialized. It raises `BadMessage` for one that
cannot be used.
"""

from biped_adapt.ros.messages.conversions.geometry import (
    CommandCodec,
    EstimateCodec,
    ImuCodec,
    OdometryCodec,
    PoseCodec,
    read_twist,
    write_twist,
)
from biped_adapt.ros.messages.conversions.joints import ALL_FIELDS, JointCodec, SensorCodec, TargetCodec
from biped_adapt.ros.messages.conversions.payload import PayloadCodec

__all__ = [
    "ALL_FIELDS",
    "CommandCodec",
    "EstimateCodec",
    "ImuCodec",
    "JointCodec",
    "OdometryCodec",
    "PayloadCodec",
    "PoseCodec",
    "SensorCodec",
    "TargetCodec",
    "read_twist",
    "write_twist",
]
