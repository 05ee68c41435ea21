"""Trains the new column of a progressive network with rsl_rl's PPO."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from biped_adapt.core.arrays import Array
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import AXES
from biped_adapt.sim.scenario import Scenario
from biped_adapt.training.ppo import build_ppo, observe
from biped_adapt.training.progressive import NewColumn, export_progressive
from biped_adapt.training.tuning_task import TuningTask

ROBOTS = 256
STEPS_PER_UPDATE = 16  # of PPO, for every robot
# One step of PPO is this many policy steps with the same noise, since the body would average a quicker noise away.
_NOISE_STEPS = 4
_EXPLORATION = 0.12  # the first standard deviation of that noise
_SAMPLE_STRIDES = 4  # of the original policy's walking, from which the column's inputs are normalized

# The KL divergence of an update, for which rsl_rl adapts the learning rate. It falls in the second half.
_FINAL_KL = 0.001
_ANNEALED_KL = 0.019


@dataclass(frozen=True)
class Progress:
    """Means over the rollouts of one update."""

    falls_per_min: float  # of one robot
    velocity_error: float  # m/s
    exploration: float  # the standard deviation of the noise on the column's outputs


class FineTuner:
    """Call `update` for as long as there is time, and `export` whenever a policy is wanted."""

    def __init__(self, profile: Profile, twin: Scenario, seed: int, threads: int, robots: int = ROBOTS) -> None:
        torch.manual_seed(seed)
        torch.set_num_threads(threads)
        self._task = TuningTask(profile, twin, robots, seed, threads)
        outputs = len(AXES) + len(profile.action_joints)

        sample = self._sample_inputs(np.zeros((robots, outputs)))
        self._observation = observe(self._task)
        network = {"class_name": NewColumn, "sample": sample, "widths": self._task.frozen.widths}
        self._ppo, self._actor, _ = build_ppo(
            self._observation,
            outputs,
            network,
            _EXPLORATION,
            critic_widths=[128, 128],
            steps_per_update=STEPS_PER_UPDATE,
            num_mini_batches=4,
            gamma=0.85,
            lam=0.9,
            entropy_coef=0.0,
        )

    def _sample_inputs(self, zero_outputs: Array) -> Array:
        """The column's inputs while the original policy walks, (N, inputs)."""
        sample = []
        for _ in range(_SAMPLE_STRIDES * self._task.profile.stride_steps):
            sample.append(self._task.observe()[0])
            self._task.step(zero_outputs)
        return np.vstack(sample)

    def update(self, done: float) -> Progress:
        """One round of rollouts and learning. `done` is the share of the training's time that has passed."""
        self._ppo.desired_kl = _FINAL_KL + _ANNEALED_KL * min(1.0, 2 * (1 - done))
        log = []
        with torch.inference_mode():
            for _ in range(STEPS_PER_UPDATE):
                log += self._explore()
            self._ppo.compute_returns(self._observation)

        exploration = float(self._actor.output_std.mean())
        self._ppo.update()
        falls_per_min, error = np.mean(log, axis=0)
        return Progress(falls_per_min, error, exploration)

    def _explore(self) -> list[list[float]]:
        """One step of PPO. Returns the falls per minute and the velocity error of each policy step in it."""
        column = self._actor.mlp
        noise = self._ppo.act(self._observation) - column(self._observation["actor"])
        rewards = np.zeros(len(noise))
        has_fallen = np.zeros(len(noise), bool)
        log = []
        for _ in range(_NOISE_STEPS):
            outputs = column(self._observation["actor"]) + noise
            reward, fell, error = self._task.step(outputs.numpy())
            rewards = rewards + np.where(has_fallen, 0.0, reward)
            has_fallen = has_fallen | fell
            self._observation = observe(self._task)
            log.append([60 * fell.mean() / self._task.profile.period, error])

        self._ppo.process_env_step(
            self._observation, torch.from_numpy(rewards).float(), torch.from_numpy(has_fallen), {}
        )
        return log

    def export(self, path: Path) -> None:
        export_progressive(self._task.frozen, self._actor.mlp, self._task.profile, self._task.action_scale, path)
