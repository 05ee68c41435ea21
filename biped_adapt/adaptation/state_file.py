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
from biped_adapt.core.outputs import Output
from biped_adapt.core.storage import Arrays, read_arrays, write_arrays
from biped_adapt.robot.description import own_kd
from biped_adapt.robot.models import Models, same_policy
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import Memory

STATE_VERSION = 2  # version 1 has no origin and no calibration
STATE = Output("adapted state", rb"PK\x03\x04.{,400}joints\.npy")  # a zip file with the joints' names near its start
Origin = Literal["real", "simulated", "unknown"]
"""The kind of robot that a state was learned on."""
_OF_THE_FILE = "origin", "format_version"


class Saved(NamedTuple):
    path: Path
    """Where the new state is."""
    earlier: Path | None = None
    """Where the state that was in the file now is, if it had to be kept."""


class _Contents(NamedTuple):
    calibration: Memory
    adapters: Memory  # as this run can resume them
    adapters_as_saved: Memory  # with the policy and the models that they were learned with
    misfit: str  # why this run cannot resume them, or empty


def read_state(path: Path) -> Arrays:
    return read_arrays(path, STATE_VERSION, oldest=1)


def origin_of(path: Path) -> str:
    """What the file says, or else the default folder that it is in."""
    try:
        return str(read_state(path)["origin"])
    except FileError:
        folder = path.resolve().parent
        return folder.name if folder.parent.name == "adapted" else "unknown"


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
        self._own_contents: bytes | None = None
        self._robot = {
            "joints": np.array(profile.joint_names),  # first, for `STATE`
            "controller": np.array([profile.kp, own_kd(profile), profile.default_pose]),
        }
        self._trained: Memory = {}
        self._replaced: list[str] = []
        if models is not None:
            manifest = models.of_task(task.folder).manifest
            self._trained["policy"] = np.array(manifest.policy_fingerprint)
            self._trained["model"] = np.array(manifest.sha256.get("closed_loop.onnx", ""))
            self._replaced += manifest.replaces
        low, high = BehaviorParameters().bounds(len(profile.joint_names))
        weights = WEIGHTS * task.loop.size
        self._limits = {  # the lowest and highest value of each array, in its shape
            "adjustment": (low - 1e-6, high + 1e-6),
            "correction": (np.full(task.loop.size, -1.0), 1.0),
            "information": (np.full((weights, weights), -np.inf), np.inf),
            "evidence": (np.full(weights, -np.inf), np.inf),
        }

    def load(self) -> Memory:
        """Resume the file. Raises, with the reason, unless it is whole and is this robot's."""
        contents = self._read(self.path)
        if contents.misfit and not contents.calibration:
            raise FileError(self.path, contents.misfit)
        if contents.misfit and self._trained:
            self.left_out = f"{self.path}: only the calibration is resumed, since the adapters were {contents.misfit}"
        self._own_contents = self.path.read_bytes()
        return contents.calibration | contents.adapters

    def peek(self, path: Path) -> Memory | None:
        """What a file holds, or None if `load` would refuse it."""
        contents = self._read_if_whole(path)
        if contents is None or (contents.misfit and not contents.calibration):
            return None
        return contents.calibration | contents.adapters

    def save(self, memory: Memory, asked: bool = True) -> Saved:
        """Write `memory`, and lose nothing that another run has learned.

        A save that an operator has `asked` for goes into the file, and another run's state is kept beside it. One
        that nobody asked for goes beside that state, so that the next resume still finds it. So does a simulation's,
        asked for or not, beside a real robot's. A layer that is not in `memory` keeps what the file has of it.
        """
        STATE.require_replaceable(self.path, "file")
        if self._is_real_robots() or (not asked and self._is_another_runs()):
            beside = self._unused_name()
            self._write(beside, self._trained | memory)
            return Saved(beside, self.path)
        old = self._read_if_whole(self.path) or _Contents({}, {}, {}, "")
        if memory.keys() <= set(KEYS):
            return Saved(self.path, self._replace(old.adapters_as_saved | old.calibration | memory))
        merged = self._trained | old.adapters | old.calibration | memory
        return Saved(self.path, self._replace(merged, keep_copy=bool(old.misfit)))

    def clear(self) -> Path | None:
        """Make this robot's file, if there is one, resume as a cold start. Returns where its state was kept, if so."""
        old = self._read_if_whole(self.path)
        if old is None or self.peek(self.path) is None or self._is_real_robots():
            return None
        return self._replace({}, keep_copy=bool(old.misfit))

    def _is_real_robots(self) -> bool:
        """Whether a simulation has been given a real robot's file."""
        return self.origin == "simulated" and origin_of(self.path) == "real"

    def _holds_something(self) -> bool:
        return self.path.exists() and self.path.stat().st_size > 0 and self.peek(self.path) != {}

    def _is_another_runs(self) -> bool:
        return self._holds_something() and self.path.read_bytes() != self._own_contents

    def _unused_name(self) -> Path:
        names = (self.path.with_name(f"{self.path.name}.{number}") for number in count(1))
        return next(name for name in names if not name.exists())

    def _replace(self, memory: Memory, keep_copy: bool = False) -> Path | None:
        """Returns the copy of what was there, if that was another run's or was learned on another kind of robot."""
        copy = None
        if keep_copy or self._is_another_runs() or (self._holds_something() and origin_of(self.path) != self.origin):
            copy = self._unused_name()
            try:
                shutil.copy2(self.path, copy)
            except OSError as error:
                raise FileError(self.path, f"not saved, since it could not be copied first: {error.strerror}") from None
        self._write(self.path, memory)
        self._own_contents = self.path.read_bytes()
        return copy

    def _write(self, path: Path, memory: Memory) -> None:
        try:
            write_arrays(path, STATE_VERSION, self._robot | {"origin": np.array(self.origin)} | memory)
        except OSError as error:
            raise FileError(path, f"not saved: {error.strerror}") from None

    def _read_if_whole(self, path: Path) -> _Contents | None:
        try:
            return self._read(path)
        except FileError:
            return None

    def _read(self, path: Path) -> _Contents:
        if not path.exists():
            raise FileError(path, "no adapted state has been saved there; start without resume once")
        arrays = read_state(path)
        own = self._robot
        if arrays["joints"].tolist() != own["joints"].tolist():
            raise FileError(path, "saved on another robot: the joints differ")
        if not np.allclose(arrays.shaped("controller", own["controller"].shape), own["controller"]):
            raise FileError(path, "saved on another robot: the profile's gains or default pose differ")
        calibration = stored(arrays)
        if "adjustment" not in arrays and "correction" not in arrays:
            return _Contents(calibration, {}, {}, "")
        as_saved = {name: value for name, value in arrays.items() if name not in (*own, *KEYS, *_OF_THE_FILE)}
        misfit = self._misfit(arrays)
        return _Contents(calibration, {} if misfit else self._adapters(arrays), as_saved, misfit)

    def _misfit(self, arrays: Arrays) -> str:
        if not self._trained:
            return "saved by the adapters, which have no models here, and holds no calibration"
        if not same_policy(arrays["policy"], self._trained["policy"]):
            return "saved with another policy"
        if arrays["model"].tolist() not in [self._trained["model"].tolist(), *self._replaced]:
            return "saved with other adaptation models, or for another task"
        return ""

    def _adapters(self, arrays: Arrays) -> Memory:
        wanted = [name for name in self._limits if ("adjustment" if name == "adjustment" else "correction") in arrays]
        memory = {name: arrays.shaped(name, self._limits[name][0].shape) for name in wanted}
        for name, value in memory.items():
            if (value < self._limits[name][0]).any() or (value > self._limits[name][1]).any():
                raise FileError(arrays.path, f"damaged: '{name}' is beyond what an adapter can learn")
        if "information" in memory and np.linalg.eigvalsh(memory["information"]).min() < -1e-3:
            raise FileError(arrays.path, "damaged: 'information' is not positive semidefinite")
        if arrays["model"] != self._trained["model"]:  # the evidence was about the earlier network's features
            memory |= {name: 0 * memory[name] for name in ("information", "evidence") if name in memory}
        return memory
