"""What the motors were told in each policy period, from a bag's `joint_command` and `joint_gains`."""

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.estimation.period_means import CommandMeans
from biped_adapt.estimation.sampling import period_index
from biped_adapt.recording.fields import joint_rows
from biped_adapt.recording.format import Message, header_stamp
from biped_adapt.recording.reader import Bag
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import MotorCommand

TOPICS = COMMAND, GAINS = "joint_command", "joint_gains"
_STAMP_END = 12  # bytes, after which two messages of equal values are equal
_KEPT = 256  # periods whose step has not been taken yet


class MotorCommands:
    """A bag with no `joint_gains` is of `effort` control: its gains are zero, and the effort is the whole torque."""

    def __init__(self, bag: Bag, profile: Profile) -> None:
        self._bag = bag
        self._profile = profile
        self._means = CommandMeans(profile.period)
        self._latest: dict[str, tuple[bytes, Array]] = {}
        self._stamp: int | None = None  # of the answer whose two messages are being gathered
        self._index = 0  # of the period of the answer before that
        self._ended: dict[int, MotorCommand] = {}

    def add(self, message: Message) -> None:
        """In the order of their stamps."""
        if (stamp := header_stamp(message.data)) != self._stamp:
            self.close_answer()
        values = message.data[_STAMP_END:]
        if message.topic not in self._latest or self._latest[message.topic][0] != values:
            decoded = self._bag.decode(message, "JointState")
            if decoded is None or (rows := joint_rows(decoded, self._profile.joint_names)) is None:
                return
            self._latest[message.topic] = values, rows
        self._stamp = stamp

    def take(self, stamp: int) -> MotorCommand | None:
        """The mean over the period that ends at this stamp. None if the bag does not say which torque it asked for."""
        mean = self._ended.pop(period_index(stamp, self._profile.period), None)
        return mean if mean is not None and (mean.kp.any() or mean.kd.any() or mean.effort.any()) else None

    def close_answer(self) -> None:
        """The next stamp does this, so call it only at the end of the bag."""
        stamp = self._stamp
        self._stamp = None
        if stamp is None or COMMAND not in self._latest:
            return
        command = self._latest[COMMAND][1]
        gains = self._latest[GAINS][1] if GAINS in self._latest else np.zeros_like(command)
        mean = self._means.add(stamp, MotorCommand(*command[:, None], *gains[:2, None]))
        if mean is not None:
            self._ended[self._index + 1] = mean
            if len(self._ended) > _KEPT:
                del self._ended[next(iter(self._ended))]
        self._index = period_index(stamp, self._profile.period)
