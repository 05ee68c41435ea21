"""What the motors were told in each policy period, from a bag's `joint_command` and `joint_gains`."""

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.estimation.period_means import CommandMeans
from biped_adapt.estimation.sampling import period_index
from biped_adapt.recording.fields import joint_rows
from biped_adapt.recording.format import STAMP_END, Message, header_stamp
from biped_adapt.recording.reader import Bag
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import MotorCommand

COMMAND = "joint_command"
GAINS = "joint_gains"
TOPICS = COMMAND, GAINS
_MOST_PERIODS_KEPT = 256  # whose mean has not been taken yet


class MotorCommands:
    """A command is the messages on both topics that share a stamp. A topic without a new one keeps its last values.

    A bag with no `joint_gains` is of `effort` control: its gains are zero, and the effort is the whole torque.
    """

    def __init__(self, bag: Bag, profile: Profile) -> None:
        self._bag = bag
        self._profile = profile
        self._averager = CommandMeans(profile.period)
        self._last_bytes: dict[str, bytes] = {}  # by topic, without the stamp
        self._last_rows: dict[str, Array] = {}  # the same, decoded
        self._open_stamp: int | None = None  # of the command whose messages are being gathered
        self._last_period = 0  # the index of the period of the command before that
        self._means: dict[int, MotorCommand] = {}  # by the index of the period that follows each

    def add(self, message: Message) -> None:
        """Messages must come in the order of their stamps."""
        stamp = header_stamp(message.data)
        if stamp != self._open_stamp:
            self.finish_command()

        # Most messages repeat the last one's values, and need no decoding.
        values = message.data[STAMP_END:]
        if values != self._last_bytes.get(message.topic):
            decoded = self._bag.decode(message, "JointState")
            rows = None if decoded is None else joint_rows(decoded, self._profile.joint_names)
            if rows is None:
                return
            self._last_bytes[message.topic] = values
            self._last_rows[message.topic] = rows
        self._open_stamp = stamp

    def take(self, stamp: int) -> MotorCommand | None:
        """The mean over the period that ends at this stamp. None if the bag does not say which torque it asked for."""
        mean = self._means.pop(period_index(stamp, self._profile.period), None)
        if mean is None or not (mean.kp.any() or mean.kd.any() or mean.effort.any()):
            return None
        return mean

    def finish_command(self) -> None:
        """A message with the next stamp does this, so call it only at the end of the bag."""
        stamp = self._open_stamp
        self._open_stamp = None
        if stamp is None or COMMAND not in self._last_rows:
            return

        rows = self._last_rows[COMMAND]
        gain_rows = self._last_rows[GAINS] if GAINS in self._last_rows else np.zeros_like(rows)
        position, velocity, effort = rows[:, None]
        kp, kd = gain_rows[:2, None]
        mean = self._averager.add(stamp, MotorCommand(position, velocity, effort, kp, kd))
        if mean is not None:
            self._means[self._last_period + 1] = mean
            if len(self._means) > _MOST_PERIODS_KEPT:
                del self._means[next(iter(self._means))]  # the oldest
        self._last_period = period_index(stamp, self._profile.period)
