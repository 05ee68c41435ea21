"""Trains the new column of a progressive network with rsl_rl's PPO."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from biped_adapt.robot.profile import Profile
from biped_adapt.sim.scenario import Scenario
from biped_adapt.training.ppo import build_ppo, observe
from biped_adapt.training.progressive import NewColumn, export_progressive
from biped_adapt.training.tuning_task import TuningTask

ROBOTS = 256
STEPS_PER_UPDATE = 16
_EXPLORATION = 0.12
_HOLD = 4  # policy steps for which one draw of noise lasts, since the body would average a quicker one away


@dataclass(frozen=True)
class Progress:
    falls_per_min: float
    velocity_error: float
    exploration: float


class FineTuner:
    def __init__(self, profile: Profile, twin: Scenario, seed: int, threads: int, robots: int = ROBOTS) -> None:
        torch.manual_seed(seed)
        torch.set_num_threads(threads)
        self._task = task = TuningTask(profile, twin, robots, seed, threads)
        actions = 3 + len(profile.action_joints)
        seen = []
        for _ in range(4 * profile.stride_steps):
            seen.append(task.observe()[0])
            task.step(np.zeros((robots, actions)))
        self._observation = observe(self._task)
        network = {"class_name": NewColumn, "sample": np.vstack(seen), "widths": task.frozen.widths}
        settings = {"num_mini_batches": 4, "gamma": 0.85, "lam": 0.9, "entropy_coef": 0.0}
        self._ppo, self._actor, _ = build_ppo(
            self._observation, actions, network, _EXPLORATION, [128, 128], STEPS_PER_UPDATE, **settings
        )

    def update(self, done: float) -> Progress:
        """One round of rollouts and learning. Steps shrink as the share that is `done` nears 1."""
        task = self._task
        ppo = self._ppo
        log = []
        ppo.desired_kl = 0.001 + 0.019 * min(1.0, 2 * (1 - done))
        with torch.inference_mode():
            for _ in range(STEPS_PER_UPDATE):
                noise = ppo.act(self._observation) - self._actor.mlp(self._observation["actor"])
                rewards = np.zeros(len(noise), np.float32)
                falls = np.zeros(len(noise), bool)
                for _ in range(_HOLD):
                    reward, fell, error = task.step((self._actor.mlp(self._observation["actor"]) + noise).numpy())
                    rewards = rewards + reward * ~falls
                    falls = falls | fell
                    self._observation = observe(self._task)
                    log.append([60 * fell.mean() / task.profile.period, error])
                ppo.process_env_step(self._observation, torch.from_numpy(rewards).float(), torch.from_numpy(falls), {})
            ppo.compute_returns(self._observation)
        exploration = float(self._actor.output_std.mean())
        ppo.update()
        falls_per_min, error = np.mean(log, axis=0)
        return Progress(falls_per_min, error, exploration)

    def export(self, path: Path) -> None:
        export_progressive(self._task.frozen, self._actor.mlp, self._task.profile, self._task.action_scale, path)
