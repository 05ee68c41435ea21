"""Trains a walking policy with rsl_rl's PPO, resumably, and exports it as ONNX."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from biped_adapt.core.storage import read_arrays, write_arrays
from biped_adapt.robot.profile import Profile
from biped_adapt.training.mirror import MirroredActor, joint_mirror, observation_mirror
from biped_adapt.training.networks import export
from biped_adapt.training.ppo import build_ppo, observe
from biped_adapt.training.walking_task import WalkingTask

CHECKPOINT = "checkpoint.npz"
POLICY = "policy.onnx"
CHECKPOINT_VERSION = 1
STEPS_PER_UPDATE = 24
_SAVE_EVERY = 25
_DIFFICULTY_RAMP = (80, 480)  # updates
_EXPLORATION = 0.6


@dataclass(frozen=True)
class Progress:
    update: int
    reward_per_s: float
    falls_per_min: float
    velocity_error: float
    exploration: float


class PolicyTrainer:
    """Writes `checkpoint.npz` and `policy.onnx` into a folder as it goes."""

    def __init__(self, profile: Profile, folder: Path, seed: int, robots: int, threads: int) -> None:
        torch.manual_seed(seed)
        torch.set_num_threads(threads)
        self._folder = folder
        self.update = 0
        self._task = WalkingTask(profile, robots, seed, threads)
        observation = observe(self._task)
        joints = len(profile.joint_names)
        mirror = joint_mirror(self._task.plant.nominal, profile)
        network = {
            "class_name": MirroredActor,
            "hidden": [128, 128],
            "mirror_in": observation_mirror(profile, mirror),
            "mirror_out": mirror,
        }
        self._ppo, self._actor, critic = build_ppo(
            observation, joints, network, _EXPLORATION, [192, 128], STEPS_PER_UPDATE, num_mini_batches=6, gamma=0.98
        )
        self._weights = dict(torch.nn.ModuleDict({"actor": self._actor, "critic": critic}).named_parameters())

    def run(self, updates: int) -> Iterator[Progress]:
        """Train until `updates` have been made in all. Exploration and step size shrink toward the end."""
        task = self._task
        ppo = self._ppo
        period = self._task.profile.period
        observation = observe(self._task)
        while self.update < updates:
            task.difficulty = float(np.interp(self.update, _DIFFICULTY_RAMP, (0, 1)))
            remaining = min(1.0, 2.5 * (1 - self.update / updates))
            ppo.entropy_coef = 0.004 * remaining
            ppo.desired_kl = 0.003 + 0.017 * remaining
            log = []
            with torch.inference_mode():
                for _ in range(STEPS_PER_UPDATE):
                    reward, fell, timed_out, error = task.step(ppo.act(observation).numpy())
                    observation = observe(self._task)
                    done = torch.tensor(fell | timed_out)
                    extras = {"time_outs": torch.tensor(timed_out)}
                    ppo.process_env_step(observation, torch.tensor(reward, dtype=torch.float32), done, extras)
                    log.append([reward.mean() / period, 60 * fell.mean() / period, error])
                ppo.compute_returns(observation)
            exploration = float(self._actor.output_std.mean())
            ppo.update()
            self.update += 1
            if self.update % _SAVE_EVERY == 0 or self.update == updates:
                self.save()
            reward_per_s, falls_per_min, error = np.mean(log, axis=0)
            yield Progress(self.update, reward_per_s, falls_per_min, error, exploration)

    def save(self) -> None:
        arrays = {"update": np.array(self.update), "learning_rate": np.array(self._ppo.learning_rate)}
        for name, weight in self._weights.items():
            arrays[name] = weight.detach().numpy()
            arrays |= {f"{name}/{key}": value.numpy() for key, value in self._ppo.optimizer.state[weight].items()}
        write_arrays(self._folder / CHECKPOINT, CHECKPOINT_VERSION, arrays)
        export(self._actor.mlp, self._folder / POLICY, {"obs": self._actor.obs_dim}, ["actions"])

    def resume(self) -> None:
        arrays = read_arrays(self._folder / CHECKPOINT, CHECKPOINT_VERSION)
        self.update = int(arrays["update"])
        self._ppo.learning_rate = float(arrays["learning_rate"])
        for name, weight in self._weights.items():
            weight.data.copy_(torch.from_numpy(arrays.shaped(name, tuple(weight.shape))))
            moments = {key.split("/")[1]: value for key, value in arrays.items() if key.startswith(f"{name}/")}
            self._ppo.optimizer.state[weight] = {key: torch.from_numpy(value) for key, value in moments.items()}
