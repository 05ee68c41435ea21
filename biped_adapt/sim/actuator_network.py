"""A small network for what a motor does beyond the scenario's other keys. All joints share it.

It reads a motor's recent torque and its speed, and gives a torque to add and the play between motor and
link. It has no biases, so it does the same in both directions, and nothing at rest. With the torque t, its low-passed
copies t_i, and the speed v:

    x = (t / kp, t_1 / kp, t_2 / kp, t_3 / kp, v), each in its unit
    (a, play) = output^T tanh(hidden x), in OUTPUT_UNIT_RAD
    added torque = kp a + sum_i lag_i (t_i - t)
"""

from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field, model_validator

from biped_adapt.core.arrays import Array
from biped_adapt.core.userfile import Section

MEMORIES_S = (0.004, 0.01, 0.025)  # time constants of the past torques that it reads
INPUTS = len(MEMORIES_S) + 2  # with the present torque and the speed
# The sizes that the network sees as 1. A torque is divided by kp, so that one network fits every joint.
_TORQUE_UNIT_RAD = 0.02
_SPEED_UNIT_RAD_S = 2.0
_OUTPUT_UNIT_RAD = 0.01

Weights = Annotated[list[list[Annotated[float, Field(ge=-100, le=100)]]], Field(min_length=1, max_length=64)]


class ActuatorNetwork(Section):
    hidden: Weights  # a row of inputs for each unit
    output: Weights  # for each unit: torque, play
    lag: tuple[float, float, float]  # the share of each past torque that takes the place of the present one

    @model_validator(mode="after")
    def _shaped(self) -> "ActuatorNetwork":
        hidden_fits = all(len(row) == INPUTS for row in self.hidden)
        output_fits = len(self.output) == len(self.hidden) and all(len(row) == 2 for row in self.output)
        if not (hidden_fits and output_fits):
            raise ValueError(f"each unit needs a row of {INPUTS} in hidden, and one of 2 in output")
        return self


def network_inputs(effort: Array, past: Array, speed: Array, kp: Array) -> Array:
    """(..., J, INPUTS), from a (..., J) torque and speed, and the (..., J, 3) past torques."""
    torques = np.concatenate([effort[..., None], past], axis=-1) / (kp[:, None] * _TORQUE_UNIT_RAD)
    return np.concatenate([torques, speed[..., None] / _SPEED_UNIT_RAD_S], axis=-1)


def respond(inputs: Array, weights: tuple[Array, Array, Array], kp: Array) -> tuple[Array, Array]:
    """The added torque, and the link's angle less the motor's, each (..., J)."""
    hidden, output, lag = weights
    angles = np.tanh(inputs @ hidden.T) @ output * _OUTPUT_UNIT_RAD
    lagging = (inputs[..., 1:-1] - inputs[..., :1]) @ lag * _TORQUE_UNIT_RAD
    return kp * (angles[..., 0] + lagging), angles[..., 1]


class _Group(NamedTuple):
    """The robots that share a network, and are evaluated together."""

    rows: Array  # (B,) a mask
    weights: tuple[Array, Array, Array]  # hidden, output, lag


class NetworkedMotors:
    """The networks of a batch of robots, of which some may have none."""

    def __init__(self, kp: Array, batch: int, timestep: float) -> None:
        self._kp = kp
        self._low_pass_shares = -np.expm1(-timestep / np.array(MEMORIES_S))
        self._networks: list[ActuatorNetwork | None] = [None] * batch
        self._groups: list[_Group] | None = []  # None after a change to `_networks`
        self.past = np.zeros((batch, len(kp), len(MEMORIES_S)))
        """(B, J, 3) the low-passed torques."""
        self.play = np.zeros((batch, len(kp)))
        """(B, J) rad: each link's angle less its motor's."""

    def use(self, row: int, network: ActuatorNetwork | None) -> None:
        self.past[row] = 0.0
        self.play[row] = 0.0
        if network is not self._networks[row]:
            self._networks[row] = network
            self._groups = None

    def step(self, effort: Array, speed: Array) -> Array | float:
        """The torque to add, from the (B, J) torques and speeds. Sets `play`."""
        if self._groups is None:
            self._groups = self._grouped()
        if not self._groups:
            return 0.0

        self.past += self._low_pass_shares * (effort[..., None] - self.past)
        inputs = network_inputs(effort, self.past, speed, self._kp)
        added = np.zeros_like(effort)
        for rows, weights in self._groups:
            added[rows], self.play[rows] = respond(inputs[rows], weights, self._kp)
        return added

    def _grouped(self) -> list[_Group]:
        distinct = {id(network): network for network in self._networks if network is not None}
        groups = []
        for network in distinct.values():
            rows = np.array([other is network for other in self._networks])
            weights = np.array(network.hidden), np.array(network.output), np.array(network.lag)
            groups.append(_Group(rows, weights))
        return groups
