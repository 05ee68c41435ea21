"""How files from earlier releases differ from today's, and the code that makes up for it. `test/stored` has samples.

Some formats have only gained optional keys, so an older file is a valid new one and needs no code:

    profile, version 1
    scenario, version 1
    a folder of models without a risk network, or without the step tests' results

The others have a section below. Nothing here is used in writing a new file.
"""

from collections.abc import Callable, Container, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.core.rotations import IDENTITY
from biped_adapt.core.spreadsheet import text_cell

# Recordings


class Former(NamedTuple):
    """How a recording of version 1 holds a payload: in the position, velocity and effort of a JointState."""

    topic: str  # or empty, if it has not been renamed
    names: Sequence[str]  # in the JointState
    flatten: Callable[[Array], Array]  # from those (3, N) rows to today's numbers


def has_former_layout(joint_state: Any) -> bool:
    """Today, all numbers of a payload are in the position."""
    return len(joint_state.effort) > 0


def recorded_topics(topic: str, former: Former | None) -> list[str]:
    """The topic, and the name that it had in version 1 if that was another."""
    if former and former.topic:
        return [topic, former.topic]
    return [topic]


def with_ending(numbers: Array, count: int, usual_ending: Array) -> Array:
    """An older recording lacks the last of a payload's `count` numbers, which were added since."""
    if len(numbers) + len(usual_ending) == count:
        return np.concatenate([numbers, usual_ending])
    return numbers


def former_command(axes: Sequence[str]) -> Former:
    """The rows are the wanted velocity, the corrected one, and the phase followed by padding."""
    numbers = 2 * len(axes) + 1
    return Former("policy/drive", axes, lambda rows: rows.ravel()[:numbers])


def former_adjustment(joints: Sequence[str]) -> Former:
    """The rows are the factors on kp and on kd, which today are logarithms, and the offset."""

    def flatten(rows: Array) -> Array:
        with np.errstate(divide="ignore", invalid="ignore"):  # a damaged factor gives NaN, which the reader drops
            return np.append(np.log(rows[:2]), rows[2])

    return Former("", joints, flatten)


def adjusted_joints(adjustment: Any) -> list[str]:
    """The joints of a gain adjustment's message. Version 1 names each once, and today each number has its own name."""
    if has_former_layout(adjustment):
        return list(adjustment.name)
    return [name.removeprefix("offset/") for name in adjustment.name if name.startswith("offset/")]


def former_reach(time_labels: Sequence[str]) -> Former:
    """There are three numbers under each name. The very last one is unused."""
    names = [*time_labels, "hand", "correction", "shortfall/active"]
    return Former("hand/drive", names, lambda rows: rows.T.ravel()[:-1])


def reach_without_orientations(intervals: int) -> Array:
    """What stands for a reach's two orientations, turn rates and turn correction, where it has only positions."""
    return np.concatenate([IDENTITY, IDENTITY, np.zeros(3 * intervals), np.zeros(3)])


def state_text(message: Any) -> str:
    """Of a topic that holds a state. Up to version 2 each was a String, and now those between nodes are a Header."""
    return str(message.frame_id if hasattr(message, "frame_id") else message.data)


# The manifest of a folder of models


def missing_ties(settings: dict[str, Any] | None, todays_ties: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """The entries that bring a manifest with these `settings` up to version 3.

    Version 1 says nothing about the robot, and version 2 has only a few of its traits. Neither has the policy's
    settings. What a manifest lacks is not compared, until a trial ties the models to the robot that it was held on.
    """
    return todays_ties() if settings is None else {}


# The user's folder


def first_release_keys(profile_name: str, todays_key: str) -> list[str]:
    """The first release kept a profile's models and state under the bare name of its file, with no digest."""
    is_folder_name = bool(profile_name.strip("."))
    if is_folder_name and profile_name != todays_key:
        return [profile_name]
    return []


# Saved states. Version 1 has no origin and no calibration.


def origin_by_folder(path: Path) -> str:
    """For a state that does not say where it was learned. The default folders are named `real` and `simulated`."""
    folder = path.resolve().parent
    return folder.name if folder.parent.name == "adapted" else "unknown"


def is_first_release_state(array_names: Container[str]) -> bool:
    """Under a profile's bare name, any later state is that of a shipped profile, and not the user's own."""
    return "origin" not in array_names


# runs.csv


def upgraded_run(row: dict[str, str], text_columns: Sequence[str]) -> dict[str, str]:
    """A row as version 2 has it. Version 1 did not escape the names that a spreadsheet would take for formulas.

    Either version may lack the last columns.
    """
    if row.get("format_version", "1") != "1":
        return row
    return row | {column: text_cell(row[column]) for column in text_columns}
