"""A small network for what a motor does beyond the scenario's other keys. All joints share it.

It reads a motor's recent torque and its speed, and gives a torque to add and the play between motor and
link. It has no biases, so it does the same in both directions, and nothing at rest.
"""

from typing import Annotated

import numpy as np
from pydantic import Field, model_validator

from biped_adapt.core.arrays import Array
from biped_adapt.core.userfile import Section

MEMORIES_S = (0.004, 0.01, 0.025)  # time constants of the past torques that it reads
INPUTS = len(MEMORIES_S) + 2
_TORQUE_UNIT_RAD, _SPEED_UNIT, _OUTPUT_UNIT_RAD = 0.02, 2.0, 0.01  # a torque is counted in kp times an angle

Weights = Annotated[list[list[Annotated[float, Field(ge=-100, le=100)]]], Field(min_length=1, max_length=64)]


class ActuatorNetwork(Section):
    hidden: Weights  # a row of inputs for each unit
    output: Weights  # for each unit: torque, play
    lag: tuple[float, float, float]  # the share of each past torque that takes the place of the present one

    @model_validator(mode="after")
    def _shaped(self) -> "ActuatorNetwork":
        rows = [len(row) for row in (*self.hidden, *self.output)]
        if rows != [INPUTS] * len(self.hidden) + [2] * len(self.hidden):
            raise ValueError(f"each unit needs a row of {INPUTS} in hidden, and one of 2 in output")
        return self


def network_inputs(effort: Array, past: Array, speed: Array, kp: Array) -> Array:
    """(..., J, INPUTS), from a (..., J) torque and speed, and the (..., J, 3) past torques."""
    torques = np.concatenate([effort[..., None], past], axis=-1) / (kp[:, None] * _TORQUE_UNIT_RAD)
    return np.concatenate([torques, speed[..., None] / _SPEED_UNIT], axis=-1)


def respond(inputs: Array, weights: tuple[Array, Array, Array], kp: Array) -> tuple[Array, Array]:
    """The added torque, and the link's angle less the motor's, each (..., J)."""
    hidden, output, lag = weights
    angles = np.tanh(inputs @ hidden.T) @ output * _OUTPUT_UNIT_RAD
    late = (inputs[..., 1:-1] - inputs[..., :1]) @ lag * _TORQUE_UNIT_RAD
    return kp * (angles[..., 0] + late), angles[..., 1]


class NetworkedMotors:
    """The networks of a batch of robots, of which some may have none."""

    def __init__(self, kp: Array, batch: int, timestep: float) -> None:
        self._kp = kp
        self._follow = -np.expm1(-timestep / np.array(MEMORIES_S))
        self._networks: list[ActuatorNetwork | None] = [None] * batch
        self._groups: list[tuple[Array, tuple[Array, Array, Array]]] | None = []
        self.past = np.zeros((batch, len(kp), len(MEMORIES_S)))
        self.play = np.zeros((batch, len(kp)))

    def use(self, row: int, network: ActuatorNetwork | None) -> None:
        self.past[row] = self.play[row] = 0.0
        if network is not self._networks[row]:
            self._networks[row] = network
            self._groups = None

    def step(self, effort: Array, speed: Array) -> Array | float:
        """The torque to add. Sets `play`."""
        if self._groups is None:
            distinct = {id(network): network for network in self._networks if network}.values()
            self._groups = [
                (
                    np.array([n is each for n in self._networks]),
                    (np.array(each.hidden), np.array(each.output), np.array(each.lag)),
                )
                for each in distinct
            ]
        if not self._groups:
            return 0.0
        self.past += self._follow * (effort[..., None] - self.past)
        inputs = network_inputs(effort, self.past, speed, self._kp)
        added = np.zeros_like(effort)
        for rows, weights in self._groups:
            added[rows], self.play[rows] = respond(inputs[rows], weights, self._kp)
        return added
