"""One robot's hands, with their goals from an operator's paths."""

import numpy as np

from biped_adapt.core import poses, rotations
from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import BadMessage
from biped_adapt.policy.policy import Acted
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import RobotState
from biped_adapt.tasks.hand.actor import HandActor
from biped_adapt.tasks.hand.path import HandPath, PathParameters, along, oriented
from biped_adapt.tasks.interface import PathFollower, Say

_LOST_M = 0.6  # between goal and hand: the robot is stuck, or its frame has jumped
_SHORT_M = 0.05  # by which an arm falls short of its goal before that is said
_SHOWN_POINTS = 200


class _PathSettings:
    params = PathParameters()


class GuidedHands(HandActor, PathFollower):
    def __init__(self, profile: Profile, warn: Say, notify: Say) -> None:
        super().__init__(profile)
        self._warn = warn
        self._notify = notify
        self._settings = _PathSettings()
        self.tunables.append(self._settings)
        self.sides = list(self.hands)
        self._paths = {side: HandPath(profile, hand.kinematics) for side, hand in self.hands.items()}
        self._state: RobotState | None = None
        self._obstacle = "the robot is not walking"
        self.path_w = np.empty((0, 3))

    def allow(self, obstacle: str) -> None:
        self._obstacle = obstacle
        for side, path in self._paths.items():
            if obstacle and path.rows is not None:
                self._drop(side)

    def pose_w(self, side: str) -> Array:
        return self.hands[side].pose_w

    def measure(self, side: str, time: float, pose_w: Array) -> None:
        self.hands[side].estimator.measure(time, pose_w)

    def take(self, side: str, frames: set[str], rows: Array) -> str:
        if self._obstacle or (state := self._state) is None:
            raise BadMessage(f"came while {self._obstacle or 'the robot has no state'}")
        hand = self.hands[side]
        path = self._paths[side]
        has_orientation = hand.kinematics.has_orientation and bool(oriented(rows[:, 4:]).any())
        rows = self._in_odom(path.checked(rows, has_orientation), frames, state)
        if not has_orientation:
            rows[:, 4:] = path.goal_or(hand.pose_w[0], self._now)[3:]
        clamped = path.take(rows, self._now, hand.pose_w[0], state.base_position_w[0], self._settings.params)
        if hand is self.first and (kept := path.rows) is not None:
            times = np.linspace(kept[0, 0], kept[-1, 0], _SHOWN_POINTS if len(kept) > 1 else 1)
            self.path_w = along(kept, times)[:, :3]
        return clamped

    def ask_arms(self, goal: Array) -> None:
        for hand in self.hands.values():
            if hand.ahead_w is not None and not np.isnan(goal[:, hand.controller.joints]).all():
                self._warn("arm_command is ignored for an arm whose hand has a goal; halt drops that")
        super().ask_arms(goal)

    def see(self, time: float, state: RobotState) -> None:
        super().see(time, state)
        self._now = time
        self._state = state
        for side, hand in self.hands.items():
            hand.ahead_w = self._paths[side].ahead(time)
            if hand.ahead_w is None:
                continue
            if (distance := np.linalg.norm(hand.ahead_w[0, 0, :3] - hand.pose_w[0, :3])) > _LOST_M:
                self._notify(f"the {self._name(side)} is {distance:.2f} m from its goal, which is dropped")
                self._drop(side)

    def step(self, state: RobotState, cmd_vel: Array, correction: Array | None, veto: Array) -> Acted:
        acted = super().step(state, cmd_vel, correction, veto)
        for side, hand in self.hands.items():
            if hand.reach.shortfall[0] > _SHORT_M:
                self._warn(f"the {self._name(side)}'s goal is out of the arm's reach, and is clamped")
            if hand.ahead_w is not None and cmd_vel.any():
                self._warn(f"cmd_vel is ignored while the {self._name(side)} has a goal; halt drops that")
        return acted

    def status(self) -> dict[str, object]:
        for hand in self.hands.values():
            if hand.estimator.status not in ("absent", "fused"):
                self._warn(f"external_ee: {hand.estimator.status}")
        has_goal = any(path.rows is not None for path in self._paths.values())
        return {"has_goal": has_goal, "external_ee": self.first.estimator.status}

    def _name(self, side: str) -> str:
        return f"{side} hand" if len(self.hands) > 1 else "hand"

    def _drop(self, side: str) -> None:
        self._paths[side].drop()
        self.hands[side].ahead_w = None
        if self.hands[side] is self.first:
            self.path_w = np.empty((0, 3))

    def _in_odom(self, rows: Array, frames: set[str], state: RobotState) -> Array:
        """What is given in the base's frame stays where that was on arrival, levelled."""
        world = {"odom", self._settings.params.world_frame}
        base = self.profile.file.base_link
        if frames <= world:
            return rows
        if frames != {base}:
            named = " and ".join(f"'{frame[:40]}'" for frame in sorted(frames))
            known = " or ".join(sorted(world))
            raise BadMessage(f"is in the frame {named}; use {known}, or {base}")
        level = rotations.about_vertical(rotations.heading(rotations.matrix(state.orientation)))
        with np.errstate(invalid="ignore", over="ignore"):
            return np.column_stack([rows[:, 0], poses.compose(poses.pose(state.base_position_w, level), rows[:, 1:])])
