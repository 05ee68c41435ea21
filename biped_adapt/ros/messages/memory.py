"""What the calibrator and the behavior adapter have learned, on its way to reference_optimizer, which saves it.

Each is a JointState, for its stamp and its arrays of doubles. An empty one says that there is nothing to save.
"""

import array

import numpy as np
from sensor_msgs.msg import JointState

from biped_adapt.calibration.memory import INFORMATION, LABELS, SCORE
from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import BadMessage
from biped_adapt.robot.signals import Memory
from biped_adapt.ros.messages.wire import header_of

_ADJUSTMENT = "adjustment"
_ADJUSTMENTS_PER_JOINT = 3  # of kp, of kd, and of the target


def _as_field(values: Array) -> "array.array[float]":
    return array.array("d", values.astype(float).tobytes())


def write_calibration_memory(stamp: int, memory: Memory) -> JointState:
    """The N labels as `name`, the (N,) score as `position`, and the (N, N) information as `effort`.

    The information is symmetric, and only its upper triangle is sent: all of it could overflow a socket's buffer.
    """
    message = JointState(header=header_of(stamp))
    if memory:
        upper_triangle = np.triu_indices(len(memory[SCORE]))
        message.name = memory[LABELS].tolist()
        message.position = _as_field(memory[SCORE])
        message.effort = _as_field(memory[INFORMATION][upper_triangle])
    return message


def read_calibration_memory(message: JointState) -> Memory:
    size = len(message.name)
    if not size:
        return {}

    score = np.array(message.position)
    triangle = np.array(message.effort)
    rows, columns = np.triu_indices(size)
    if len(score) != size or len(triangle) != len(rows):
        raise BadMessage(f"calibration/memory has the wrong number of values for its {size} labels")
    if not (np.isfinite(score).all() and np.isfinite(triangle).all()):
        raise BadMessage("calibration/memory holds a non-finite value")

    information = np.zeros((size, size))
    information[rows, columns] = triangle
    information[columns, rows] = triangle
    return {LABELS: np.array(message.name), INFORMATION: information, SCORE: score}


def write_behavior_memory(stamp: int, memory: Memory) -> JointState:
    """The (3 J,) gain adjustment as `position`, rounded to single precision."""
    message = JointState(header=header_of(stamp))
    if memory:
        message.position = _as_field(memory[_ADJUSTMENT].astype(np.float32))
    return message


def read_behavior_memory(message: JointState, joints: int) -> Memory:
    """Empty unless it is for that many joints."""
    if len(message.position) != _ADJUSTMENTS_PER_JOINT * joints:
        return {}
    return {_ADJUSTMENT: np.array(message.position)}
