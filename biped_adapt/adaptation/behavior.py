"""The behavior adapter: turns the latent deviation into bounded changes of the PD controller."""

import numpy as np

from biped_adapt.adaptation.encoder import BehaviorEncoder
from biped_adapt.adaptation.guard import RESISTED, RISKY, Authority, GuardParameters, SharedConcerns, named, ramp
from biped_adapt.adaptation.history import History, block_steps
from biped_adapt.adaptation.leash import Leash
from biped_adapt.adaptation.risk import fall_risk, plain_sway, urgency
from biped_adapt.control.bounded import clamp, slew
from biped_adapt.robot.models import Models
from biped_adapt.robot.parameters import parameter
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.rotations import planar_velocity
from biped_adapt.robot.signals import AXES, UNTRAINED, Array, GainAdjustment, Memory, PolicyCommand, RobotState

_LET_GO = 0.75, 0.75, 0.18  # per second, beside the usual slews, with which a blind adapter drops its adjustment
_HARMFUL = 0.02, 0.1  # by how much a change may raise the chance of a fall: freely, and not at all
_SPARED = 0.5  # the heat from which a motor gets no more than the policy's gains


class BehaviorParameters(GuardParameters):
    time_constant: float = parameter(1.5, "How fast the adjustment follows the network", "s", 0.2, 60.0)
    max_kp_factor: float = parameter(1.6, "Largest factor on kp", "", 1.0, 1.6)
    max_kd_factor: float = parameter(1.45, "Largest factor on kd", "", 1.0, 1.45)
    min_gain_factor: float = parameter(0.7, "Smallest factor on kp and kd", "", 0.7, 1.0)
    max_offset: float = parameter(0.15, "Largest target offset", "rad", 0.0, 0.15)
    gain_slew: float = parameter(0.75, "Fastest relative change of a gain", "1/s", 0.01, 1.0)
    offset_slew: float = parameter(0.18, "Fastest change of an offset", "rad/s", 0.005, 0.3)

    def bounds(self, joints: int) -> tuple[Array, Array]:
        """The lowest and highest adjustment vector, each (3 J,)."""
        low = [np.log(self.min_gain_factor), np.log(self.min_gain_factor), -self.max_offset]
        high = [np.log(self.max_kp_factor), np.log(self.max_kd_factor), self.max_offset]
        return np.repeat(low, joints), np.repeat(high, joints)

    def slews(self, joints: int) -> Array:
        return np.repeat([self.gain_slew, self.gain_slew, self.offset_slew], joints)


class BehaviorAdapter:
    def __init__(self, profile: Profile, models: Models, params: BehaviorParameters | None = None) -> None:
        self.params = params or BehaviorParameters()
        self._profile, self._block, self._joints = profile, block_steps(profile), len(profile.joint_names)
        self._encoder = BehaviorEncoder(profile, models)
        self._network, self._usual_sway = models.network("gain_adapter"), plain_sway(models)
        self.risk, self._letting_go = fall_risk(profile, models), np.repeat(_LET_GO, self._joints)
        self._adjustable = np.tile(~profile.in_arm, 3)
        self.reset(1)

    def reset(self, batch: int) -> None:
        self._encoder.reset(batch)
        self._shared = SharedConcerns(self._profile, self._usual_sway, batch)
        self.authority = Authority(self._profile.period, batch)
        self.encoding = self._encoder.encode()
        self.adjustment = self._goal = GainAdjustment.none(batch, self._joints).vector()
        if self.risk is not None:
            self.risk.reset(batch)
        self._leash, self._velocities = (
            Leash(self._profile, batch),
            History(batch, self._profile.stride_steps, len(AXES)),
        )
        self.wish, self._steps = 0 * self.adjustment, 0
        """The change that the network asks for."""

    def memory(self) -> Memory:
        return {"adjustment": self.adjustment[0].copy()}

    def recall(self, memory: Memory) -> None:
        """Start from an earlier walk's `memory`. Call it after `reset`."""
        if "adjustment" in memory and self.params.enabled:
            self.adjustment = self.adjustment + clamp(memory["adjustment"], *self.params.bounds(self._joints))

    def step(self, state: RobotState, told: PolicyCommand) -> GainAdjustment:
        params, period, joints = self.params, self._profile.period, self._joints
        self._encoder.step(state, told)
        if self._steps % self._block == 0:
            self.encoding = self._encoder.encode()
            (self._goal,) = self._network(self.encoding.latent, self.adjustment, self.encoding.context)
        self._steps += 1

        concerns = self._shared.step(state, params) | {"unfamiliar": ramp(self.encoding.novelty, 1.5, 3.0)}
        self._velocities.push(planar_velocity(state.orientation, state.linear_velocity_b, state.angular_velocity_b))
        self._leash.step(self._velocities.window.mean(axis=1), told)
        concerns[RESISTED], pace = 1.0 * self._leash.resisted, np.ones(len(self.adjustment))
        self.wish = clamp(self._goal, *params.bounds(joints)) * self._adjustable - self.adjustment
        if self.risk is not None:
            forecast = self.risk.step(state, told, self.adjustment)
            concerns[RISKY] = ramp(forecast.added_by(self.wish), *_HARMFUL)
            pace += (params.hurry - 1) * urgency(forecast.chance) * params.guarded
        vetoes = self._encoder.vetoes(state) | named(np.where(told.veto == UNTRAINED, UNTRAINED, ""), len(pace))
        authority = self.authority.step(concerns, params, vetoes, pace)[:, None]
        # Without authority the adjustment drains slowly: a weak robot may be standing because of it.
        rate = authority * pace[:, None] * self.wish / params.time_constant - (1 - authority) * self.adjustment / 10.0
        goal = self.adjustment + rate * period if params.enabled else np.zeros_like(rate)
        if (state.heat > 0).any():  # a higher gain means more current
            ceiling = params.bounds(joints)[1][:-joints].reshape(2, joints) * ramp(state.heat, _SPARED, 0.0)[:, None]
            goal[:, :-joints] = np.minimum(goal[:, :-joints], ceiling.reshape(len(ceiling), -1))
        self.adjustment = slew(self.adjustment, goal, params.slews(joints) * period)
        self.adjustment = slew(self.adjustment, 0.0, self.authority.vetoed[:, None] * self._letting_go * period)
        return GainAdjustment.from_vector(self.adjustment)
