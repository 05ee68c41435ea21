"""What has been learned of a robot, in a file. A run overwrites only the state that it resumed or saved itself."""

import shutil
from itertools import count
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from biped_adapt.adaptation.behavior import BehaviorParameters
from biped_adapt.adaptation.reference.closed_loop import WEIGHTS
from biped_adapt.adaptation.reference.task_loop import TaskLoop
from biped_adapt.calibration.memory import KEYS, stored
from biped_adapt.core.errors import FileError
from biped_adapt.core.older_formats import origin_by_folder
from biped_adapt.core.outputs import Output
from biped_adapt.core.storage import Arrays, read_arrays, write_arrays
from biped_adapt.robot.description import own_kd
from biped_adapt.robot.models import Models, same_policy
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import Memory

STATE_VERSION = 2
STATE = Output("adapted state", rb"PK\x03\x04.{,400}joints\.npy")  # a zip file with the joints' names near its start
Origin = Literal["real", "simulated", "unknown"]
"""The kind of robot that a state was learned on."""
_METADATA = "origin", "format_version"
_LARGEST_CORRECTION = 1.0  # in the task's unit: the end of the range of `max_correction`
_LEAST_EIGENVALUE = -1e-3  # of the information matrix, which only rounding can make negative


class Saved(NamedTuple):
    path: Path
    """Where the new state is."""
    earlier: Path | None = None
    """Where the state that was in the file now is, if it had to be kept."""


class _Contents(NamedTuple):
    calibration: Memory
    adapters: Memory  # as this run can resume them
    adapters_as_saved: Memory  # with the policy and the models that they were learned with
    incompatibility: str  # why this run cannot resume them, or empty


def read_state(path: Path) -> Arrays:
    return read_arrays(path, STATE_VERSION, oldest=1)


def origin_of(path: Path) -> str:
    """The `Origin` that the file states, or else the one that its default folder is named for."""
    try:
        return str(read_state(path)["origin"])
    except FileError:
        return origin_by_folder(path)


class StateFile:
    """The memory of one robot: its calibration, and what both adapters have learned on top of that.

    The adapters' part holds for one policy, one task and one set of models. The calibration is the robot's own, and
    outlasts them all. Keep one object for a whole run: it knows which contents the run has loaded or written.
    """

    def __init__(self, path: Path, profile: Profile, models: Models | None, task: TaskLoop) -> None:
        self.path = path
        self.origin: Origin = "unknown"
        """Of what this run saves."""
        self.left_out = ""
        """After `load`, a warning if the file's adapters could not be resumed with its calibration."""
        self._known_bytes: bytes | None = None  # of the file, as this run last loaded or wrote it

        self._robot_identity = {
            "joints": np.array(profile.joint_names),  # first, for `STATE`
            "controller": np.array([profile.kp, own_kd(profile), profile.default_pose]),
        }
        self._models_identity: Memory = {}
        self._predecessor_models: list[str] = []  # checksums of the models that these have replaced
        if models is not None:
            manifest = models.of_task(task.folder).manifest
            self._models_identity["policy"] = np.array(manifest.policy_fingerprint)
            self._models_identity["model"] = np.array(manifest.sha256.get("closed_loop.onnx", ""))
            self._predecessor_models += manifest.replaces

        low, high = BehaviorParameters().bounds(len(profile.joint_names))
        weights = WEIGHTS * task.loop.size
        self._limits = {  # the lowest and highest value of each array, in its shape
            "adjustment": (low - 1e-6, high + 1e-6),
            "correction": (np.full(task.loop.size, -_LARGEST_CORRECTION), _LARGEST_CORRECTION),
            "information": (np.full((weights, weights), -np.inf), np.inf),
            "evidence": (np.full(weights, -np.inf), np.inf),
        }

    def load(self) -> Memory:
        """Resume the file. Raises, with the reason, unless it is whole and is this robot's."""
        contents = self._read(self.path)
        if contents.incompatibility and not contents.calibration:
            raise FileError(self.path, contents.incompatibility)
        if contents.incompatibility and self._models_identity:
            reason = f"the adapters were {contents.incompatibility}"
            self.left_out = f"{self.path}: only the calibration is resumed, since {reason}"
        self._known_bytes = self.path.read_bytes()
        return contents.calibration | contents.adapters

    def peek(self, path: Path) -> Memory | None:
        """What a file holds, or None if `load` would refuse it."""
        contents = self._read_if_valid(path)
        if contents is None or (contents.incompatibility and not contents.calibration):
            return None
        return contents.calibration | contents.adapters

    def save(self, memory: Memory, asked: bool = True) -> Saved:
        """Write `memory`, and lose nothing that another run has learned.

        - A save that an operator has `asked` for goes into the file. Another run's state there is copied beside it.
        - One that nobody asked for goes beside another run's state, so that the next resume still finds that.
        - A simulation's always goes beside a real robot's.

        A layer that is not in `memory` keeps what the file has of it.
        """
        STATE.require_replaceable(self.path, "file")
        if self._is_real_state_in_simulation() or (not asked and self._is_from_another_run()):
            beside = self._unused_name()
            self._write(beside, self._models_identity | memory)
            return Saved(beside, self.path)

        old = self._read_if_valid(self.path) or _Contents({}, {}, {}, "")
        is_only_calibration = memory.keys() <= set(KEYS)
        if is_only_calibration:
            return Saved(self.path, self._replace(old.adapters_as_saved | old.calibration | memory))
        merged = self._models_identity | old.adapters | old.calibration | memory
        return Saved(self.path, self._replace(merged, keep_copy=bool(old.incompatibility)))

    def clear(self) -> Path | None:
        """Empty this robot's file, if there is one. Returns the copy of its old state, if one had to be kept."""
        old = self._read_if_valid(self.path)
        if old is None or self.peek(self.path) is None or self._is_real_state_in_simulation():
            return None
        return self._replace({}, keep_copy=bool(old.incompatibility))

    def _is_real_state_in_simulation(self) -> bool:
        """Whether a simulation has been given a real robot's file."""
        return self.origin == "simulated" and origin_of(self.path) == "real"

    def _holds_something(self) -> bool:
        return self.path.exists() and self.path.stat().st_size > 0 and self.peek(self.path) != {}

    def _is_from_another_run(self) -> bool:
        return self._holds_something() and self.path.read_bytes() != self._known_bytes

    def _has_another_origin(self) -> bool:
        return self._holds_something() and origin_of(self.path) != self.origin

    def _unused_name(self) -> Path:
        names = (self.path.with_name(f"{self.path.name}.{number}") for number in count(1))
        return next(name for name in names if not name.exists())

    def _replace(self, memory: Memory, keep_copy: bool = False) -> Path | None:
        """Overwrite the file. Returns the copy of what was there, if that had to be kept."""
        copy = None
        if keep_copy or self._is_from_another_run() or self._has_another_origin():
            copy = self._unused_name()
            try:
                shutil.copy2(self.path, copy)
            except OSError as error:
                raise FileError(self.path, f"not saved, since it could not be copied first: {error.strerror}") from None
        self._write(self.path, memory)
        self._known_bytes = self.path.read_bytes()
        return copy

    def _write(self, path: Path, memory: Memory) -> None:
        try:
            write_arrays(path, STATE_VERSION, self._robot_identity | {"origin": np.array(self.origin)} | memory)
        except OSError as error:
            raise FileError(path, f"not saved: {error.strerror}") from None

    def _read_if_valid(self, path: Path) -> _Contents | None:
        try:
            return self._read(path)
        except FileError:
            return None

    def _read(self, path: Path) -> _Contents:
        if not path.exists():
            raise FileError(path, "no adapted state has been saved there; start without resume once")
        arrays = read_state(path)
        self._require_same_robot(arrays)

        calibration = stored(arrays)
        if "adjustment" not in arrays and "correction" not in arrays:
            return _Contents(calibration, {}, {}, "")

        not_the_adapters = (*self._robot_identity, *KEYS, *_METADATA)
        as_saved = {name: value for name, value in arrays.items() if name not in not_the_adapters}
        incompatibility = self._incompatibility(arrays)
        adapters = {} if incompatibility else self._checked_adapters(arrays)
        return _Contents(calibration, adapters, as_saved, incompatibility)

    def _require_same_robot(self, arrays: Arrays) -> None:
        if arrays["joints"].tolist() != self._robot_identity["joints"].tolist():
            raise FileError(arrays.path, "saved on another robot: the joints differ")
        controller = self._robot_identity["controller"]
        if not np.allclose(arrays.shaped("controller", controller.shape), controller):
            raise FileError(arrays.path, "saved on another robot: the profile's gains or default pose differ")

    def _incompatibility(self, arrays: Arrays) -> str:
        """Why this run cannot resume the adapters' part, or empty."""
        if not self._models_identity:
            return "saved by the adapters, which have no models here, and holds no calibration"
        if not same_policy(arrays["policy"], self._models_identity["policy"]):
            return "saved with another policy"
        if arrays["model"].tolist() not in [self._models_identity["model"].tolist(), *self._predecessor_models]:
            return "saved with other adaptation models, or for another task"
        return ""

    def _checked_adapters(self, arrays: Arrays) -> Memory:
        """The adapters' part. Raises if it is damaged."""
        names = []
        if "adjustment" in arrays:
            names += ["adjustment"]
        if "correction" in arrays:
            names += ["correction", "information", "evidence"]
        memory = {name: arrays.shaped(name, self._limits[name][0].shape) for name in names}

        for name, value in memory.items():
            lowest, highest = self._limits[name]
            if (value < lowest).any() or (value > highest).any():
                raise FileError(arrays.path, f"damaged: '{name}' is beyond what an adapter can learn")
        if "information" in memory and np.linalg.eigvalsh(memory["information"]).min() < _LEAST_EIGENVALUE:
            raise FileError(arrays.path, "damaged: 'information' is not positive semidefinite")

        if "information" in memory and arrays["model"] != self._models_identity["model"]:
            # The regression was on the features of the network that has been replaced.
            memory["information"] = np.zeros_like(memory["information"])
            memory["evidence"] = np.zeros_like(memory["evidence"])
        return memory
