"""One robot's hands, with their goals from an operator's paths."""

import numpy as np

from biped_adapt.core import poses, rotations
from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import BadMessage
from biped_adapt.policy.policy import Acted
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import RobotState
from biped_adapt.tasks.hand.actor import HandActor
from biped_adapt.tasks.hand.path import ORIENTATION, POSE, TIME, HandPath, PathParameters, along, checked, oriented
from biped_adapt.tasks.interface import PathFollower, Say

_LOST_M = 0.6  # between goal and hand: the robot is stuck, or its frame has jumped
_NOTABLE_SHORTFALL_M = 0.05  # by which an arm falls short of its goal before the operator is warned
_SHOWN_POINTS = 200  # of a path, in the monitor
_LONGEST_FRAME_NAME = 40  # characters of it that an error quotes


class _PathSettings:
    """A tunable has one set of `params`, and the actor's own are the `HandParameters`."""

    params = PathParameters()


class GuidedHands(HandActor, PathFollower):
    """A `HandActor` that keeps a `HandPath` for each hand, and sets the hands' goals from them in each step."""

    def __init__(self, profile: Profile, warn: Say, notify: Say) -> None:
        """`warn` is for what the walk goes on with, and `notify` for what an operator must not miss."""
        super().__init__(profile)
        self._warn = warn
        self._notify = notify
        self._settings = _PathSettings()
        self.tunables.append(self._settings)

        self.sides = list(self.hands)
        self.path_w = np.empty((0, 3))
        self._paths = {side: HandPath(profile, hand.kinematics) for side, hand in self.hands.items()}
        self._obstacle = "the robot is not walking"

        # As last seen.
        self._now = 0.0
        self._state: RobotState | None = None

    def allow(self, obstacle: str) -> None:
        """While there is an `obstacle`, the paths are dropped and new ones are refused with it."""
        self._obstacle = obstacle
        if not obstacle:
            return
        for side, path in self._paths.items():
            if path.rows is not None:
                self._drop(side)

    def pose_w(self, side: str) -> Array:
        return self.hands[side].pose_w

    def measure(self, side: str, time: float, pose_w: Array) -> None:
        self.hands[side].estimator.measure(time, pose_w)

    def take(self, side: str, frames: set[str], rows: Array) -> str:
        """`rows` (N, 8) are as in `path`, and `frames` are those that the message names for them."""
        state = self._state
        if self._obstacle:
            raise BadMessage(f"came while {self._obstacle}")
        if state is None:
            raise BadMessage("came while the robot has no state")

        hand = self.hands[side]
        path = self._paths[side]
        hand_w = hand.pose_w[0]
        has_orientation = hand.kinematics.has_orientation and bool(oriented(rows[:, ORIENTATION]).any())
        rows = self._in_odom(checked(rows, has_orientation), frames, state)
        if not has_orientation:  # the hand keeps the one that it has been asked for, or else its own
            rows[:, ORIENTATION] = path.current_goal(self._now, hand_w)[3:]

        clamping_notice = path.take(rows, self._now, hand_w, state.base_position_w[0], self._settings.params)
        if hand is self.first and path.rows is not None:
            self.path_w = _shown_points(path.rows)
        return clamping_notice

    def ask_arms(self, goal: Array) -> None:
        for hand in self.hands.values():
            if hand.ahead_w is not None and hand.is_moved_by(goal):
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
            distance = np.linalg.norm(hand.ahead_w[0, 0, :3] - hand.pose_w[0, :3])
            if distance > _LOST_M:
                self._notify(f"the {self._name(side)} is {distance:.2f} m from its goal, which is dropped")
                self._drop(side)

    def step(self, state: RobotState, cmd_vel: Array, correction: Array | None, veto: Array) -> Acted:
        acted = super().step(state, cmd_vel, correction, veto)
        for side, hand in self.hands.items():
            if hand.reach.shortfall[0] > _NOTABLE_SHORTFALL_M:
                self._warn(f"the {self._name(side)}'s goal is out of the arm's reach, and is clamped")
            if hand.ahead_w is not None and cmd_vel.any():
                self._warn(f"cmd_vel is ignored while the {self._name(side)} has a goal; halt drops that")
        return acted

    def status(self) -> dict[str, object]:
        """For the diagnostics. It also warns of any hand's tracker that is in trouble."""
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
        """A path in the base's frame is fixed to the ground where the base is now, without its roll and pitch."""
        world_frames = {"odom", self._settings.params.world_frame}
        base_frame = self.profile.file.base_link
        if frames <= world_frames:
            return rows
        if frames != {base_frame}:
            named = " and ".join(f"'{frame[:_LONGEST_FRAME_NAME]}'" for frame in sorted(frames))
            known = " or ".join(sorted(world_frames))
            raise BadMessage(f"is in the frame {named}; use {known}, or {base_frame}")

        heading = rotations.heading(rotations.matrix(state.orientation))
        level_base_w = poses.pose(state.base_position_w, rotations.about_vertical(heading))
        with np.errstate(invalid="ignore", over="ignore"):  # a path so far off that it overflows is refused later
            return np.column_stack([rows[:, TIME], poses.compose(level_base_w, rows[:, POSE])])


def _shown_points(rows: Array) -> Array:
    """(N, 3) evenly spaced in time along a path, or the one point of a target."""
    count = _SHOWN_POINTS if len(rows) > 1 else 1
    times = np.linspace(rows[0, TIME], rows[-1, TIME], count)
    return along(rows, times)[:, :3]
