"""Trains a walking policy with rsl_rl's PPO, resumably, and exports it as ONNX."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from tensordict import TensorDict

from biped_adapt.core.storage import read_arrays, write_arrays
from biped_adapt.robot.profile import Profile
from biped_adapt.training.mirror import MirroredActor, joint_mirror, observation_mirror
from biped_adapt.training.networks import export
from biped_adapt.training.ppo import build_ppo, observe
from biped_adapt.training.walking_task import WalkingTask

CHECKPOINT = "checkpoint.npz"
POLICY = "policy.onnx"
CHECKPOINT_VERSION = 1
STEPS_PER_UPDATE = 24  # policy steps of every robot
_SAVE_EVERY = 25  # updates
_DIFFICULTY_RAMP = (80, 480)  # the updates between which the task's difficulty rises from 0 to 1
_EXPLORATION = 0.6  # the first standard deviation of the noise on the actions

# In the last 40% of the training, the entropy bonus and the step size fall linearly.
_ANNEALING_SLOPE = 2.5
_ENTROPY_BONUS = 0.004
_FINAL_KL = 0.003  # the KL divergence of an update, for which rsl_rl adapts the learning rate
_ANNEALED_KL = 0.017  # on top of that, until the annealing takes it away


@dataclass(frozen=True)
class Progress:
    """Means over the rollouts of one update."""

    update: int
    reward_per_s: float
    falls_per_min: float  # of one robot
    velocity_error: float  # m/s
    exploration: float  # the standard deviation of the noise on the actions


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
            observation,
            joints,
            network,
            _EXPLORATION,
            critic_widths=[192, 128],
            steps_per_update=STEPS_PER_UPDATE,
            num_mini_batches=6,
            gamma=0.98,
        )
        self._weights = dict(torch.nn.ModuleDict({"actor": self._actor, "critic": critic}).named_parameters())

    def run(self, updates: int) -> Iterator[Progress]:
        """Trains until `updates` have been made in all, and reports after each."""
        observation = observe(self._task)
        while self.update < updates:
            self._follow_schedule(updates)
            observation, log = self._collect_rollouts(observation)
            exploration = float(self._actor.output_std.mean())
            self._ppo.update()

            self.update += 1
            if self.update % _SAVE_EVERY == 0 or self.update == updates:
                self.save()
            reward_per_s, falls_per_min, error = np.mean(log, axis=0)
            yield Progress(self.update, reward_per_s, falls_per_min, error, exploration)

    def _follow_schedule(self, updates: int) -> None:
        """The task gets harder early on. Exploration and step size shrink toward the end."""
        self._task.difficulty = float(np.interp(self.update, _DIFFICULTY_RAMP, (0, 1)))
        remaining = min(1.0, _ANNEALING_SLOPE * (1 - self.update / updates))
        self._ppo.entropy_coef = _ENTROPY_BONUS * remaining
        self._ppo.desired_kl = _FINAL_KL + _ANNEALED_KL * remaining

    def _collect_rollouts(self, observation: TensorDict) -> tuple[TensorDict, list[list[float]]]:
        """Returns the last observation, and each step's reward per s, falls per minute and velocity error."""
        period = self._task.profile.period
        log = []
        with torch.inference_mode():
            for _ in range(STEPS_PER_UPDATE):
                reward, fell, timed_out, error = self._task.step(self._ppo.act(observation).numpy())
                observation = observe(self._task)
                done = torch.tensor(fell | timed_out)
                extras = {"time_outs": torch.tensor(timed_out)}
                self._ppo.process_env_step(observation, torch.tensor(reward, dtype=torch.float32), done, extras)
                log.append([reward.mean() / period, 60 * fell.mean() / period, error])
            self._ppo.compute_returns(observation)
        return observation, log

    def save(self) -> None:
        """The checkpoint has each weight under its name, and the optimizer's state for it under `name/key`."""
        arrays = {"update": np.array(self.update), "learning_rate": np.array(self._ppo.learning_rate)}
        for name, weight in self._weights.items():
            arrays[name] = weight.detach().numpy()
            for key, value in self._ppo.optimizer.state[weight].items():
                arrays[f"{name}/{key}"] = value.numpy()
        write_arrays(self._folder / CHECKPOINT, CHECKPOINT_VERSION, arrays)
        export(self._actor.mlp, self._folder / POLICY, {"obs": self._actor.obs_dim}, ["actions"])

    def resume(self) -> None:
        arrays = read_arrays(self._folder / CHECKPOINT, CHECKPOINT_VERSION)
        self.update = int(arrays["update"])
        self._ppo.learning_rate = float(arrays["learning_rate"])
        for name, weight in self._weights.items():
            weight.data.copy_(torch.from_numpy(arrays.shaped(name, tuple(weight.shape))))
            optimizer_state = {}
            for key, value in arrays.items():
                if key.startswith(f"{name}/"):
                    optimizer_state[key.removeprefix(f"{name}/")] = torch.from_numpy(value)
            self._ppo.optimizer.state[weight] = optimizer_state
