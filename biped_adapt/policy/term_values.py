"""The value of each term of an observation in one step, before its offset, clip and scale."""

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

STANDING_COMMAND = 0.01  # the norm of a velocity command, below which it means standing
_CONTACT_LOAD = 0.15  # body weights on a foot, from which it touches the ground
# What a user's Python term is given of the state.
_GIVEN = ("position", "velocity", "effort", "orientation", "angular_velocity_b", "linear_velocity_b", "foot_load")


@dataclass(frozen=True)
class Moment:
    """All that a term can be made from."""

    state: RobotState
    command: Array  # (B, 3 + E) the velocity command, and then the extra commands
    actions: Array  # (B, steps, A), the newest first
    phase: Array  # (B,) rad
    targets: Array = field(default_factory=lambda: np.empty(0))  # (B, A) of the last step
    heading: Array | float = 0.0  # (B,) at the start of the walk
    arms: Array | None = None  # (B, A) the free arms' reference, or None for the default pose
    scan: Array | None = None  # (B, N) the height scan, or None for one that is level with the feet
    outputs: dict[str, Array] = field(default_factory=dict)  # of the networks that have run


class TermValues:
    """Makes a function for each term once, so that a step need not look up what kind of term it is."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._policy = profile.file.policy

    @cached_property
    def _kinematics(self) -> Kinematics:
        return Kinematics(self._profile)

    def reader(self, term: Term) -> Callable[[Moment], Array]:
        """A function that gives the term's (B, width) values."""
        names = self._profile.joint_names
        read_all = self._reader_of_all_parts(term)
        if term.term in JOINT_TERMS and term.joints:
            columns = [names.index(name) for name in term.joints]
        elif term.parts or (term.term == "command" and self._policy.extra_commands):
            parts = [*PARTS[term.term], *self._policy.extra_commands]
            columns = [parts.index(part) for part in term.parts or AXES]
        else:
            return read_all
        return lambda moment: read_all(moment)[:, columns]

    def _reader_of_all_parts(self, term: Term) -> Callable[[Moment], Array]:
        if term.term in FRAMED_TERMS:
            return self._motion_reader(term)
        if term.term in CLOCK_TERMS:
            return lambda moment: self._clock(term, moment)
        if term.grid is not None:
            return self._scan_reader()
        if term.term == "python":
            return self._python_reader(term)

        zero = 0.0 if term.absolute else self._profile.default_pose
        readers: dict[str, Callable[[Moment], Array]] = {
            "accelerometer": lambda moment: moment.state.specific_force,
            "foot_contact": lambda moment: np.where(moment.state.foot_load > _CONTACT_LOAD, 1.0, 0.0),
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

    def _motion_reader(self, term: Term) -> Callable[[Moment], Array]:
        if not term.frame:
            return lambda moment: _motion(term.term, moment, None)
        mount_at = self._kinematics.mount(term.frame)
        return lambda moment: _motion(term.term, moment, mount_at(moment.state.position, moment.state.velocity))

    def _scan_reader(self) -> Callable[[Moment], Array]:
        grid = ScanGrid(self._profile)

        def read(moment: Moment) -> Array:
            if moment.scan is None:
                return grid.level(grid.viewpoint(moment.state))
            return moment.scan

        return read

    def _pose_with_arms(self, moment: Moment) -> Array:
        pose = np.tile(self._profile.default_pose, (len(moment.phase), 1))
        if moment.arms is not None:
            pose[:, self._profile.in_arm] = moment.arms
        return pose

    def _clock(self, term: Term, moment: Moment) -> Array:
        angles = moment.phase[:, None] + term.offsets_rad
        speed = _speed(moment)
        if self._policy.standing_phase_rad is not None:
            angles[speed < STANDING_COMMAND] = self._policy.standing_phase_rad
        wave = np.sin(angles) if term.term == "phase_sin" else np.cos(angles)
        if self._policy.clock_off_below is not None:
            wave[speed < self._policy.clock_off_below] = 0.0
        return wave

    def _python_reader(self, term: Term) -> Callable[[Moment], Array]:
        """For a user's function. It gets one robot at a time, and only copies, so that it cannot change the state."""
        file, _, name = term.name.rpartition(":")
        path = self._profile.existing("term", file)
        commands = [*AXES, *self._policy.extra_commands]
        try:
            function: Any = runpy.run_path(str(path)).get(name)
        except Exception as error:
            raise FileError(path, f"{type(error).__name__}: {error}") from None
        if not callable(function):
            raise FileError(path, f"has no function {name}")

        def read_one_robot(moment: Moment, row: int) -> Array:
            state = {key: getattr(moment.state, key)[row].copy() for key in _GIVEN}
            now = SimpleNamespace(
                **state,
                joint_names=list(self._profile.joint_names),
                last_action=moment.actions[row, 0].copy(),
                command=dict(zip(commands, moment.command[row].tolist(), strict=True)),
                phase=float(moment.phase[row]),
            )
            try:
                values = np.asarray(function(now), np.float64).ravel()
            except Exception as error:
                raise FileError(path, f"{name} failed: {type(error).__name__}: {error}") from None
            if len(values) != term.size:
                raise FileError(path, f"{name} gives {len(values)} values, but its term's size is {term.size}")
            return values

        return lambda moment: np.array([read_one_robot(moment, row) for row in range(len(moment.phase))])


def _speed(moment: Moment) -> Array:
    """(B,) the norm of the velocity command."""
    return np.linalg.norm(moment.command[:, : len(AXES)], axis=1)


def _motion(kind: str, moment: Moment, mount: Mount | None) -> Array:
    """That kind of term for the base, or for a frame that is mounted on it, in that frame's axes."""
    vector = _vector_b(kind, moment.state, mount)
    if mount is not None:
        vector = rotations.unrotate(mount.rotation_b, vector)
    if kind not in ("roll_pitch", "euler"):
        return vector

    roll = np.arctan2(-vector[:, 1], -vector[:, 2])
    pitch = np.arcsin(clamp(vector[:, 0], -1, 1))
    if kind == "roll_pitch":
        return np.stack([roll, pitch], axis=1)

    mounting = np.eye(3) if mount is None else mount.rotation_b
    heading = rotations.heading(rotations.matrix(moment.state.orientation) @ mounting)
    yaw = (heading - moment.heading + np.pi) % (2 * np.pi) - np.pi  # since the start of the walk
    return np.stack([roll, pitch, yaw], axis=1)


def _vector_b(kind: str, state: RobotState, mount: Mount | None) -> Array:
    """(B, 3) in the base's axes: the frame's angular or linear velocity, or else the direction of gravity."""
    if kind == "angular_velocity":
        if mount is None:
            return state.angular_velocity_b
        return state.angular_velocity_b + mount.angular_velocity_b
    if kind == "linear_velocity":
        if mount is None:
            return state.linear_velocity_b
        by_turning = rotations.cross(state.angular_velocity_b, mount.position_b)
        return state.linear_velocity_b + by_turning + mount.linear_velocity_b
    return rotations.gravity_b(state.orientation)
