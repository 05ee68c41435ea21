"""A task of one axis that the package does not have: the knees keep the base at its height."""

from dataclasses import dataclass, replace

import numpy as np

from biped_adapt.adaptation.history import block_steps, stride_weights
from biped_adapt.adaptation.reference.closed_loop import HORIZON
from biped_adapt.adaptation.reference.task_loop import Loop, PIGains, Reading, TaskLoop
from biped_adapt.robot.payloads import Payload
from biped_adapt.tasks.interface import Actor, Task

HEIGHT_M = 0.62
_BEND = np.tile([0, 0, 2.0, -4.0, 2.0, 0], 2)  # rad per meter


@dataclass
class Lift:
    lift: np.ndarray

    def shown(self):
        return None


class Knees(Actor):
    def step(self, state, cmd_vel, correction, veto):
        lift = np.zeros((len(cmd_vel), 1)) if correction is None else correction
        targets, told = self.policy.step(state, cmd_vel, None, veto)
        return targets + _BEND * lift, replace(told, detail=Lift(lift))


class HeightLoop(TaskLoop):
    folder = "height"
    unit = 0.05
    pi_gains = PIGains(0.5, 1.0)

    def __init__(self, profile, response=None, models=None):
        self.loop = Loop(1, block_steps(profile), stride_weights(profile))

    def reset(self, batch):
        self._wanted = np.zeros((batch, len(self.loop.smoothing) + HORIZON * self.loop.block, 1))

    def step(self, state, told, assessment, params):
        response = (state.base_position_w[:, 2:] - HEIGHT_M) / self.unit
        return Reading(response, told.detail.lift / self.unit, self._wanted, response[:, :0], {})

    def bounds(self, wanted, params):
        return wanted - params.max_correction, wanted + params.max_correction

    def error(self, response, wanted):
        return "height_error_m", abs(float(response[0]))


DETAIL = Payload(Lift, lift=["z"])
TASK = Task("height", "strider", "z", ("height_error", "m"), HeightLoop, Knees, detail=DETAIL, level_ground=True)
