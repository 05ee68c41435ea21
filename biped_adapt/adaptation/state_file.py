"""What the adapters have learned, in a file."""

from itertools import count
from pathlib import Path

import numpy as np

from biped_adapt.adaptation.behavior import BehaviorParameters
from biped_adapt.adaptation.closed_loop import WEIGHTS
from biped_adapt.adaptation.task_loop import TaskLoop
from biped_adapt.robot.description import own_kd
from biped_adapt.robot.errors import FileError
from biped_adapt.robot.models import Models, same_policy
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import Memory
from biped_adapt.robot.storage import read_arrays, write_arrays

STATE_VERSION = 1


class StateFile:
    """Both adapters' memory of one robot, with one policy, one task and one set of models."""

    def __init__(self, path: Path, profile: Profile, models: Models, task: TaskLoop) -> None:
        self.path, manifest = path, models.of_task(task.folder).manifest
        self._identity = {
            "joints": np.array(profile.joint_names),
            "controller": np.array([profile.kp, own_kd(profile), profile.default_pose]),
            "policy": np.array(manifest.policy_fingerprint),
            "model": np.array(manifest.sha256.get("closed_loop.onnx", "")),
        }
        self._replaced = manifest.replaces
        low, high = BehaviorParameters().bounds(len(profile.joint_names))
        weights = WEIGHTS * task.loop.size
        self._limits = {  # the lowest and highest value of each array, in its shape
            "adjustment": (low - 1e-6, high + 1e-6),
            "correction": (np.full(task.loop.size, -1.0), 1.0),
            "information": (np.full((weights, weights), -np.inf), np.inf),
            "evidence": (np.full(weights, -np.inf), np.inf),
        }
        self._limits |= {name: (np.zeros_like(value), np.inf) for name, value in task.memory().items()}

    def load(self) -> Memory:
        """Raises, with the reason, unless the file is whole and is this robot's."""
        if not self.path.exists():
            raise FileError(self.path, "no adapted state has been saved there; start without resume once")
        arrays, own = read_arrays(self.path, STATE_VERSION), self._identity
        if arrays["joints"].tolist() != own["joints"].tolist():
            raise FileError(self.path, "saved on another robot: the joints differ")
        if not same_policy(arrays["policy"], own["policy"]):
            raise FileError(self.path, "saved with another policy")
        if not np.allclose(arrays.shaped("controller", own["controller"].shape), own["controller"]):
            raise FileError(self.path, "saved on another robot: the profile's gains or default pose differ")
        if (model := arrays["model"].tolist()) not in [own["model"].tolist(), *self._replaced]:
            raise FileError(self.path, "saved with other adaptation models, or for another task")
        wanted = [name for name in self._limits if ("adjustment" if name == "adjustment" else "correction") in arrays]
        memory = {name: arrays.shaped(name, self._limits[name][0].shape) for name in wanted}
        for name, value in memory.items():
            if (value < self._limits[name][0]).any() or (value > self._limits[name][1]).any():
                raise FileError(self.path, f"damaged: '{name}' is beyond what an adapter can learn")
        if "information" in memory and np.linalg.eigvalsh(memory["information"]).min() < -1e-3:
            raise FileError(self.path, "damaged: 'information' is not positive semidefinite")
        if model != own["model"].tolist():  # the evidence was about the earlier network's features
            memory |= {name: 0 * memory[name] for name in ("information", "evidence") if name in memory}
        return memory

    def save(self, memory: Memory) -> Path | None:
        """An adapter that is not in `memory` keeps what the file has of it.

        A file that `load` refuses is someone else's, so it is moved aside. Returns where to.
        """
        before, aside = {}, None
        try:
            before = self.load()
        except FileError:
            if self.path.is_file():
                names = (self.path.with_name(f"{self.path.name}.{number}") for number in count(1))
                aside = self.path.rename(next(name for name in names if not name.exists()))
        self._write(before | memory)
        return aside

    def clear(self) -> None:
        """Make this robot's file, if there is one, resume as a cold start."""
        try:
            self.load()
        except FileError:
            return
        self._write({})

    def _write(self, memory: Memory) -> None:
        try:
            write_arrays(self.path, STATE_VERSION, self._identity | memory)
        except OSError as error:
            raise FileError(self.path, f"not saved: {error.strerror}") from None
