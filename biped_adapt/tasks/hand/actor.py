"""The task controller around the policy: it drives the base, and the arm's joints."""

from dataclasses import replace

import numpy as np

from biped_adapt.control.policy import Acted
from biped_adapt.robot import rotations
from biped_adapt.robot.errors import BadMessage
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import Array, RobotState
from biped_adapt.tasks.hand.controller import HandController
from biped_adapt.tasks.hand.estimator import HandEstimator
from biped_adapt.tasks.hand.path import HandPath, along
from biped_adapt.tasks.interface import Actor, PathFollower, Say

_LOST_M = 0.6  # between goal and hand: the robot is stuck, or its frame has jumped
_SHOWN_POINTS = 200


class HandActor(Actor):
    def __init__(self, profile: Profile) -> None:
        self.controller = HandController(profile)
        super().__init__(profile)
        self.estimator = HandEstimator(self.controller.kinematics)
        self.tunables.append(self.controller)
        self.ahead_w: Array | None = None
        """The goal at the times `AHEAD_S`. Without one, cmd_vel drives the base."""

    def reset(self, batch: int) -> None:
        for part in (self.policy, self.controller, self.estimator):
            part.reset(batch)

    def start_walk(self) -> None:
        super().start_walk()
        self.controller.reset(1)

    def measure(self, time: float, ee_w: Array) -> None:
        self.estimator.measure(time, ee_w)

    def see(self, time: float, state: RobotState) -> None:
        self.ee_w = self.estimator.step(time, state)

    def step(self, state: RobotState, cmd_vel: Array, correction: Array | None, veto: Array) -> Acted:
        if correction is not None:
            correction = np.where((veto == "")[:, None], correction, 0.0)
        command, arm, reach = self.controller.step(state, self.ee_w, self.ahead_w, correction)
        targets, told = self.policy.step(state, cmd_vel if self.ahead_w is None else command, None, veto)
        targets[:, self.profile.in_arm] = arm
        return targets, replace(told, detail=reach)


class GuidedHand(HandActor, PathFollower):
    """Takes its goal from an operator's path."""

    def __init__(self, profile: Profile, warn: Say, notify: Say) -> None:
        super().__init__(profile)
        self._path, self._warn, self._notify = HandPath(profile, self.controller.kinematics), warn, notify
        self.tunables.append(self._path)
        self._state: RobotState | None = None
        self._obstacle, self.path_w = "the robot is not walking", np.empty((0, 3))

    def allow(self, obstacle: str) -> None:
        self._obstacle = obstacle
        if obstacle and self._path.rows is not None:
            self._drop()

    def take(self, frames: set[str], rows: Array) -> str:
        if self._obstacle or (state := self._state) is None:
            raise BadMessage(f"came while {self._obstacle or 'the robot has no state'}")
        clamped = self._path.take(self._in_odom(rows, frames, state), self._now, self.ee_w[0], state.base_position_w[0])
        kept = self._path.rows
        assert kept is not None
        self.path_w = along(kept, np.linspace(kept[0, 0], kept[-1, 0], _SHOWN_POINTS if len(kept) > 1 else 1))
        return clamped

    def see(self, time: float, state: RobotState) -> None:
        super().see(time, state)
        self._now, self._state, self.ahead_w = time, state, self._path.ahead(time)
        if self.ahead_w is not None and (distance := np.linalg.norm(self.ahead_w[0, 0] - self.ee_w[0])) > _LOST_M:
            self._notify(f"the hand is {distance:.2f} m from its goal, which is dropped")
            self._drop()

    def step(self, state: RobotState, cmd_vel: Array, correction: Array | None, veto: Array) -> Acted:
        targets, told = super().step(state, cmd_vel, correction, veto)
        if told.detail.shortfall[0] > 0.05:
            self._warn("the hand's goal is out of the arm's reach, and is clamped")
        if self.ahead_w is not None and cmd_vel.any():
            self._warn("cmd_vel is ignored while the hand has a goal; halt drops that")
        return targets, told

    def status(self) -> dict[str, object]:
        if (external := self.estimator.status) not in ("absent", "fused"):
            self._warn(f"external_ee: {external}")
        return {"has_goal": self._path.rows is not None, "external_ee": external}

    def _drop(self) -> None:
        self._path.drop()
        self.ahead_w, self.path_w = None, np.empty((0, 3))

    def _in_odom(self, rows: Array, frames: set[str], state: RobotState) -> Array:
        """What is given in the base's frame stays where that was on arrival, levelled."""
        world, base = {"odom", self._path.params.world_frame}, self.profile.file.base_link
        if frames <= world:
            return rows
        if frames != {base}:
            named, known = " and ".join(f"'{frame[:40]}'" for frame in sorted(frames)), " or ".join(sorted(world))
            raise BadMessage(f"is in the frame {named}; use {known}, or {base}")
        with np.errstate(invalid="ignore", over="ignore"):
            turned = rotations.turned(rows[:, 1:], rotations.heading(rotations.matrix(state.orientation)))
        return np.c_[rows[:, 0], state.base_position_w + turned]
