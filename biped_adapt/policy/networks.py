"""All the networks of one policy. Most policies have only their own.

earlier    run first. The policy's own network reads their outputs, as with a velocity estimator
own        turns the observation into the action
switched   give the action in its place at some commands, as a network for standing does
"""

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import FileError
from biped_adapt.policy.network import PolicyNetwork
from biped_adapt.policy.observation import Observation, Stack
from biped_adapt.policy.term_values import Moment
from biped_adapt.robot.policy_section import SPEED
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import AXES
from biped_adapt.robot.terms import Inputs


class _NetworkInput:
    """Builds one network's input: this step's frame, stacked with the earlier ones."""

    def __init__(self, profile: Profile, inputs: Inputs) -> None:
        self._observation = Observation(profile, inputs)
        self._stack = Stack(profile, inputs)
        self.width = self._stack.width

    def reset(self) -> None:
        self._stack.reset()

    def step(self, moment: Moment) -> Array:
        return self._stack.step(self._observation.build(moment))


class Networks:
    def __init__(self, profile: Profile) -> None:
        policy = profile.file.policy
        self._command_names = [*AXES, *policy.extra_commands]
        self._earlier_inputs = {name: _NetworkInput(profile, inputs) for name, inputs in policy.networks.items()}
        self._own_input = _NetworkInput(profile, policy)

        self.earlier: dict[str, PolicyNetwork] = {}
        for name, declared in policy.networks.items():
            outputs = _output_size(profile, name)
            path = profile.existing("network", declared.file)
            self.earlier[name] = PolicyNetwork(path, self._earlier_inputs[name].width, outputs, state=declared.state)

        width = self._own_input.width
        actions = len(profile.action_joints)
        self.own = PolicyNetwork(profile.policy_path, width, actions, policy.new_column, policy.state)
        self._switches = policy.switch
        self._switched = [
            PolicyNetwork(profile.existing("network", switch.file), width, actions, state=switch.state)
            for switch in policy.switch
        ]

    def reset(self, batch: int) -> None:
        for network in (*self.earlier.values(), self.own, *self._switched):
            network.reset(batch)
        for network_input in (*self._earlier_inputs.values(), self._own_input):
            network_input.reset()

    def observe(self, moment: Moment) -> Array:
        """Runs the earlier networks, adds their outputs to the `moment`, and returns the own network's input."""
        for name, network in self.earlier.items():
            moment.outputs[name] = network.step(self._earlier_inputs[name].step(moment))
        return self._own_input.step(moment)

    def act(self, observation: Array, command: Array) -> Array:
        """The (B, A) actions, under the (B, 3 + E) command. The first switch whose condition is met decides.

        Every network steps, so that a recurrent one is ready for its turn.
        """
        actions = self.own.step(observation)
        for switch, network in zip(reversed(self._switches), reversed(self._switched), strict=True):
            if switch.when == SPEED:
                value = np.linalg.norm(command[:, : len(AXES)], axis=1)
            else:
                value = command[:, self._command_names.index(switch.when)]
            actions = np.where(value[:, None] < switch.below, network.step(observation), actions)
        return actions

    def fingerprint(self) -> Array:
        """Those of all networks, each in the shape of the own one's."""
        own = self.own.fingerprint()
        others = (*self.earlier.values(), *self._switched)
        return np.vstack([own, *(np.resize(network.fingerprint(), own.shape) for network in others)])


def _output_size(profile: Profile, name: str) -> int:
    """Of an earlier network, as the terms that read it declare."""
    terms = profile.file.policy.terms
    sizes = {term.size for term in terms if term.term == "network" and term.name == name}
    if len(sizes) != 1:
        raise FileError(profile.path, f"the network {name} must be read by a term, with one size")
    return sizes.pop()
