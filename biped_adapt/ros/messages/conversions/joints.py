"""JointState messages. Their entries are matched by name, so their order is free, and other joints are ignored."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from sensor_msgs.msg import JointState

from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import BadMessage
from biped_adapt.drivers.cdr import MISSING, Layout, Template, doubles_reader
from biped_adapt.ros.messages.conversions.codec import LARGEST_VALUE, Codec
from biped_adapt.ros.messages.wire import as_bytes

ALL_FIELDS = ("position", "velocity", "effort")


class JointCodec(Codec):
    """Reads and writes F `fields` of the J joints in `names`. `topic` is only for the errors."""

    largest_value = LARGEST_VALUE
    optional_field = ""
    """The last of the fields, if it may be empty. It then reads as zeros."""

    def __init__(self, topic: str, names: Sequence[str], fields: Sequence[str] = ALL_FIELDS) -> None:
        self._topic = topic
        self._names = list(names)
        self._fields = fields
        self._shape = (len(fields), len(names))
        self._make_template(frame="")

    def read_flat(self, message: Any) -> tuple[float, ...]:
        """F * J values, one field after the other."""
        values = self.row(message) + self._zeros_for_empty_field
        if self._problem:
            raise BadMessage(self._problem)
        if not math.hypot(*values) < self.largest_value:  # which NaN fails too
            raise BadMessage(f"{self._topic} holds a non-finite or absurd value")
        return values

    def read(self, message: Any) -> Array:
        """(F, J)."""
        return np.array(self.read_flat(message)).reshape(self._shape)

    def salvage(self, message: Any) -> Array:
        """(F, J) of a message that `read` refuses, with NaN for what it lacks."""
        try:
            return np.reshape(self.row(message) + self._zeros_for_empty_field, self._shape)
        except BadMessage:
            return np.full(self._shape, np.nan)

    def write(self, stamp: int, *rows: Array) -> bytes:
        """With J values for each field."""
        for view, row in zip(self._field_views, rows, strict=True):
            view[:] = row
        return self._template.stamped(stamp)

    def _make_template(self, frame: str) -> None:
        """Get ready to write messages with that frame_id."""
        message = JointState(name=self._names, **{field: [0.0] * len(self._names) for field in self._fields})
        message.header.frame_id = frame
        blank = as_bytes(message)
        self._parse_layout(blank)

        self._written_frame = frame
        self._template = Template(blank[: self._layout.offset])  # rclpy leaves bytes behind an empty field
        self._field_views = [self._template.doubles[row[0] : row[-1] + 1] for row in self._indices]

    def _parse_layout(self, data: bytes) -> None:
        layout = Layout(data)
        frame = layout.text()
        names = [layout.text() for _ in range(layout.count())]
        indices_by_field = {field: layout.doubles(layout.count()) for field in ALL_FIELDS}

        fields = self._fields
        self._zeros_for_empty_field: tuple[float, ...] = ()
        if self.optional_field and not indices_by_field[self.optional_field]:
            fields = fields[:-1]
            self._zeros_for_empty_field = (0.0,) * len(self._names)

        self._layout = layout
        self._read_frame = frame
        self._indices, problems = self._locate(names, {field: indices_by_field[field] for field in fields})
        self._problem = f"{self._topic} {problems[0]}" if problems else ""
        self._read_doubles = doubles_reader(self._indices.ravel().tolist())

    def _locate(self, names: list[str], indices_by_field: dict[str, range]) -> tuple[Array, list[str]]:
        """The index of each wanted value, with a row for each field, and the reasons for those that are `MISSING`."""
        problems = []
        entry_by_column = {}
        for column, name in enumerate(self._names):
            if name not in names:
                problems.append(f"lacks joint '{name}'")
            elif names.count(name) > 1:
                problems.append(f"repeats joint '{name}'")
            else:
                entry_by_column[column] = names.index(name)

        indices = np.full((len(indices_by_field), len(self._names)), MISSING)
        for row, (field, present) in enumerate(indices_by_field.items()):
            if len(present) != len(names):
                problems.append(f"has {len(names)} names but {len(present)} values of {field}")
                continue
            indices[row, list(entry_by_column)] = [present[entry] for entry in entry_by_column.values()]
        return indices, problems


class SensorCodec(JointCodec):
    """A driver's joint_states. Not every robot measures its torques."""

    optional_field = "effort"

    def __init__(self, names: Sequence[str]) -> None:
        super().__init__("joint_states", names)


class TargetCodec(JointCodec):
    """The policy's joint_targets, in `position`. With free arms, `effort` has the `driven` of the `PolicyCommand`."""

    def __init__(self, names: Sequence[str], has_arms: bool) -> None:
        self._has_arms = has_arms
        super().__init__("joint_targets", names, ["position", "effort"] if has_arms else ["position"])

    def write_step(self, stamp: int, targets: Array, driven: Array | None) -> bytes:
        """Both are (1, J). `driven` is needed only with free arms."""
        if self._has_arms and driven is not None:
            return self.write(stamp, targets, driven)
        return self.write(stamp, targets)

    def read_step(self, message: Any) -> tuple[Array, Array | None]:
        """What `write_step` was given."""
        rows = self.read(message)
        targets = rows[:1]
        driven = rows[1:] if self._has_arms else None
        return targets, driven
