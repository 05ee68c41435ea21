"""A policy's networks: those whose outputs it reads, its own, and those that stand in for it at some commands."""

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import FileError
from biped_adapt.policy.network import PolicyNetwork
from biped_adapt.policy.observation import Observation, Stack
from biped_adapt.policy.term_values import Moment
from biped_adapt.robot.policy_section import SPEED
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import AXES


class Networks:
    def __init__(self, profile: Profile) -> None:
        self._policy = policy = profile.file.policy
        self._inputs = {
            name: (Observation(profile, inputs), Stack(profile, inputs))
            for name, inputs in (*policy.networks.items(), ("", policy))
        }
        self.earlier: dict[str, PolicyNetwork] = {}
        for name, inputs in policy.networks.items():
            if len(sizes := {term.size for term in policy.terms if term.term == "network" and term.name == name}) != 1:
                raise FileError(profile.path, f"the network {name} must be read by a term, with one size")
            path = profile.existing("network", inputs.file)
            self.earlier[name] = PolicyNetwork(path, self._inputs[name][1].width, sizes.pop(), state=inputs.state)
        sizes_of_own = self._inputs[""][1].width, len(profile.action_joints)
        self.own = PolicyNetwork(profile.policy_path, *sizes_of_own, policy.new_column, policy.state)
        self._others = [
            PolicyNetwork(profile.existing("network", each.file), *sizes_of_own, state=each.state)
            for each in policy.switch
        ]

    def reset(self, batch: int) -> None:
        for network in (*self.earlier.values(), self.own, *self._others):
            network.reset(batch)
        for _, stack in self._inputs.values():
            stack.reset()

    def observe(self, moment: Moment) -> Array:
        """The input of the policy's own network."""
        for name, (observation, stack) in self._inputs.items():
            given = stack.step(observation.build(moment))
            if name in self.earlier:
                moment.outputs[name] = self.earlier[name].step(given)
        return given

    def act(self, observation: Array, command: Array) -> Array:
        """The first switch that holds decides. Every network steps, so that a recurrent one is ready for its turn."""
        actions = self.own.step(observation)
        extras = [*AXES, *self._policy.extra_commands]
        for switch, network in reversed(list(zip(self._policy.switch, self._others, strict=True))):
            speed = np.linalg.norm(command[:, : len(AXES)], axis=1)
            value = speed if switch.when == SPEED else command[:, extras.index(switch.when)]
            actions = np.where(value[:, None] < switch.below, network.step(observation), actions)
        return actions

    def fingerprint(self) -> Array:
        own = self.own.fingerprint()
        rest = (*self.earlier.values(), *self._others)
        return np.vstack([own, *(np.resize(network.fingerprint(), own.shape) for network in rest)])
