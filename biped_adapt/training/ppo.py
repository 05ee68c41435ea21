"""Sets up rsl_rl's PPO for a task whose critic sees more than its actor."""

from typing import Any, Protocol

import torch
from rsl_rl.algorithms import PPO
from rsl_rl.models import MLPModel
from rsl_rl.storage import RolloutStorage
from tensordict import TensorDict

from biped_adapt.core.arrays import Array

_GROUPS = {"actor": ["actor"], "critic": ["critic"]}  # which parts of an observation each network reads
_EPOCHS = 4  # passes over the rollouts in one update


class Observable(Protocol):
    def observe(self) -> tuple[Array, Array]:
        """The actor's and the critic's input."""
        ...


def observe(task: Observable) -> TensorDict:
    actor, critic = task.observe()
    return TensorDict({"actor": torch.from_numpy(actor), "critic": torch.from_numpy(critic)}, [len(actor)])


def build_ppo(
    observation: TensorDict,
    actions: int,
    network: dict[str, Any],
    exploration: float,
    critic_widths: list[int],
    steps_per_update: int,
    **settings: Any,
) -> tuple[PPO, MLPModel, MLPModel]:
    """The algorithm, its actor and its critic.

    `network` names the actor's class and arguments. `exploration` is the first standard deviation of the noise on the
    actions, and `settings` go to rsl_rl's `PPO`.
    """
    noise = {"class_name": "GaussianDistribution", "init_std": exploration, "std_type": "log"}
    actor = MLPModel(observation, _GROUPS, "actor", actions, network_cfg=network, distribution_cfg=noise)
    critic = MLPModel(observation, _GROUPS, "critic", 1, hidden_dims=critic_widths)
    storage = RolloutStorage("rl", len(observation), steps_per_update, observation, [actions], "cpu")
    return PPO(actor, critic, storage, num_learning_epochs=_EPOCHS, **settings), actor, critic
