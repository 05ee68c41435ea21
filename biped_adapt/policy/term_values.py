"""What each term of an observation is worth in one step, before its offset, clip and scale."""

import runpy
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import numpy as np

from biped_adapt.core import rotations
from biped_adapt.core.arrays import Array
from biped_adapt.core.bounded import clamp
from biped_adapt.core.errors import FileError
from biped_adapt.robot.kinematics import Kinematics, Mount
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.scan_grid import ScanGrid
from biped_adapt.robot.signals import AXES, RobotState
from biped_adapt.robot.terms import CLOCK_TERMS, FRAMED_TERMS, JOINT_TERMS, PARTS, Term

STANDING_COMMAND = 0.01
_TOUCHING = 0.15  # of the robot's weight
_SHOWN = ("position", "velocity", "effort", "orientation", "angular_velocity_b", "linear_velocity_b", "foot_load")


@dataclass(frozen=True)
class Moment:
    """All that a term can be made from."""

    state: RobotState
    command: Array  # (B, 3) and then the extra commands
    actions: Array  # (B, steps ago - 1, A)
    phase: Array  # (B,) rad
    targets: Array = field(default_factory=lambda: np.empty(0))  # (B, A) of the last step
    heading: Array | float = 0.0  # (B,) at the start of the walk
    arms: Array | None = None  # (B, A) the free arms' reference, or None for the default pose
    scan: Array | None = None  # (B, N) the height scan, or None for one that is level with the feet
    outputs: dict[str, Array] = field(default_factory=dict)  # of the networks that have run


class TermValues:
    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._policy = profile.file.policy

    @cached_property
    def _kinematics(self) -> Kinematics:
        return Kinematics(self._profile)

    def reader(self, term: Term) -> Callable[[Moment], Array]:
        """A function that gives the term's (B, width) values."""
        names = self._profile.joint_names
        whole = self._whole(term)
        if term.term in JOINT_TERMS and term.joints:
            picks = [names.index(name) for name in term.joints]
        elif term.parts or (term.term == "command" and self._policy.extra_commands):
            parts = [*PARTS[term.term], *self._policy.extra_commands]
            picks = [parts.index(part) for part in term.parts or AXES]
        else:
            return whole
        return lambda moment: whole(moment)[:, picks]

    def _whole(self, term: Term) -> Callable[[Moment], Array]:
        if term.term in FRAMED_TERMS:
            mount = self._kinematics.mount(term.frame) if term.frame else lambda *_: None
            return lambda moment: _motion(term.term, moment, mount(moment.state.position, moment.state.velocity))
        if term.term in CLOCK_TERMS:
            return lambda moment: self._clock(term, moment)
        if term.grid is not None:
            grid = ScanGrid(self._profile)
            return lambda moment: grid.level(grid.viewpoint(moment.state)) if moment.scan is None else moment.scan
        if term.term == "python":
            return self._users(term)
        zero = 0.0 if term.absolute else self._profile.default_pose
        readers: dict[str, Callable[[Moment], Array]] = {
            "accelerometer": lambda moment: moment.state.specific_force,
            "foot_contact": lambda moment: 1.0 * (moment.state.foot_load > _TOUCHING),
            "command": lambda moment: moment.command,
            "joint_position": lambda moment: moment.state.position - zero,
            "joint_velocity": lambda moment: moment.state.velocity,
            "arm_reference": lambda moment: self._pose_with_arms(moment) - zero,
            "moving": lambda moment: np.where(_speed(moment) < STANDING_COMMAND, 0.0, 1.0)[:, None],
            "last_action": lambda moment: moment.actions[:, term.steps_ago - 1],
            "last_target": lambda moment: moment.targets,
            "constant": lambda moment: np.tile(term.values, (len(moment.phase), 1)),
            "network": lambda moment: moment.outputs[term.name],
        }
        return readers[term.term]

    def _pose_with_arms(self, moment: Moment) -> Array:
        pose = np.tile(self._profile.default_pose, (len(moment.phase), 1))
        if moment.arms is not None:
            pose[:, self._profile.in_arm] = moment.arms
        return pose

    def _clock(self, term: Term, moment: Moment) -> Array:
        angles = moment.phase[:, None] + term.offsets_rad
        speed = _speed(moment)
        if (held := self._policy.standing_phase_rad) is not None:
            angles[speed < STANDING_COMMAND] = held
        wave = np.sin(angles) if term.term == "phase_sin" else np.cos(angles)
        if (threshold := self._policy.clock_off_below) is not None:
            wave[speed < threshold] = 0.0
        return wave

    def _users(self, term: Term) -> Callable[[Moment], Array]:
        """The function sees one robot at a time, and copies, so that it cannot change what the stack believes."""
        file, _, name = term.name.rpartition(":")
        path = self._profile.existing("term", file)
        commands = [*AXES, *self._policy.extra_commands]
        try:
            function: Any = runpy.run_path(str(path)).get(name)
        except Exception as error:
            raise FileError(path, f"{type(error).__name__}: {error}") from None
        if not callable(function):
            raise FileError(path, f"has no function {name}")

        def one(moment: Moment, row: int) -> Array:
            seen = {key: getattr(moment.state, key)[row].copy() for key in _SHOWN}
            now = SimpleNamespace(
                **seen, joint_names=list(self._profile.joint_names), last_action=moment.actions[row, 0].copy(),
                command=dict(zip(commands, moment.command[row].tolist(), strict=True)), phase=float(moment.phase[row]),
            )  # fmt: skip
            try:
                values = np.asarray(function(now), np.float64).ravel()
            except Exception as error:
                raise FileError(path, f"{name} failed: {type(error).__name__}: {error}") from None
            if len(values) != term.size:
                raise FileError(path, f"{name} gives {len(values)} values, but its term's size is {term.size}")
            return values

        return lambda moment: np.array([one(moment, row) for row in range(len(moment.phase))])


def _speed(moment: Moment) -> Array:
    """(B,) the norm of the velocity command."""
    return np.linalg.norm(moment.command[:, : len(AXES)], axis=1)


def _motion(kind: str, moment: Moment, mount: Mount | None) -> Array:
    """Of the base, or of a frame that is mounted on it, in that frame's axes."""
    state = moment.state
    if kind == "angular_velocity":
        value = state.angular_velocity_b if mount is None else state.angular_velocity_b + mount.angular_velocity_b
    elif kind == "linear_velocity":
        value = state.linear_velocity_b
        if mount is not None:
            value = value + rotations.cross(state.angular_velocity_b, mount.position_b) + mount.linear_velocity_b
    else:
        value = rotations.gravity_b(state.orientation)
    value = value if mount is None else rotations.unrotate(mount.rotation_b, value)
    if kind not in ("roll_pitch", "euler"):
        return value
    angles = [np.arctan2(-value[:, 1], -value[:, 2]), np.arcsin(clamp(value[:, 0], -1, 1))]
    if kind == "euler":
        turn = rotations.matrix(state.orientation) @ (np.eye(3) if mount is None else mount.rotation_b)
        angles.append((rotations.heading(turn) - moment.heading + np.pi) % (2 * np.pi) - np.pi)
    return np.stack(angles, axis=1)
