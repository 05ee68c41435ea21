"""One robot's goal, and the rules by which its operator overrides it."""

import math
from collections.abc import Callable

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import BadMessage
from biped_adapt.core.planar_pose import composed, planar_pose
from biped_adapt.operator.goal_seeking import GAVE_UP, REACHED, WALKING, GoalSeeker
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import RobotState

_UNIT_TOLERANCE = 0.05  # of a quaternion's length
_LONGEST_NAME = 40  # characters of an unknown frame that a message repeats


def why_not_walking(walking: bool, halted: bool) -> str:
    """Why the robot cannot follow a request now, or empty."""
    if not walking:
        return "the robot is not walking"
    return "the robot is halted" if halted else ""


class GoalInput:
    """A goal that was dropped never comes back by itself. `seeker` has the parameters."""

    def __init__(self, profile: Profile, warn: Callable[[str], None], notify: Callable[[str], None]) -> None:
        self.seeker = GoalSeeker(profile)
        self._warn = warn
        self._notify = notify
        self.world_frames = {"odom"}
        """The names of a goal's frame that mean `odom`."""
        self.base_frames = {profile.file.base_link}
        """And those that mean the base."""
        self._state: RobotState | None = None
        self._obstacle = why_not_walking(walking=False, halted=False)
        self._is_steered = False

    @property
    def status(self) -> str:
        """`idle`, `walking`, `reached` or `gave up`."""
        return str(self.seeker.status[0])

    @property
    def goal(self) -> Array | None:
        """The (x, y, heading) in `odom` to which the robot is walking."""
        return self.seeker.goal[0] if self.status == WALKING else None

    def see_mode(self, walking: bool, halted: bool) -> None:
        self._obstacle = why_not_walking(walking, halted)
        if self._obstacle:
            self._drop(self._obstacle)

    def hear(self, frame: str, position: Array, orientation: Array) -> None:
        """A (3,) position and a (w, x, y, z) orientation. One that is refused leaves the present goal as it is."""
        if self._obstacle or self._state is None:
            raise BadMessage(f"goal_pose came while {self._obstacle or 'the robot has no state'}, and is ignored")
        if self._is_steered:
            raise BadMessage("goal_pose came while the gamepad or cmd_vel steers the robot, and is ignored")

        pose = planar_pose(self._state.base_position_w, self._state.orientation)[0]
        goal = self._in_odom(frame, _planar_goal(position, orientation), pose)
        refusal = self.seeker.refusal(goal, pose)
        if refusal:
            raise BadMessage(f"goal_pose {refusal}; it is ignored")
        self.seeker.start(0, goal, pose)

    def step(self, state: RobotState, cmd_vel: Array) -> Array:
        """Call it with every state, and with the operator's (1, 3) command. Returns the command to follow."""
        self._state = state
        self._is_steered = bool(cmd_vel.any())
        if self._is_steered:
            self._drop("the gamepad or cmd_vel steers the robot")
        if self.status != WALKING:
            return cmd_vel

        command = self.seeker.step(planar_pose(state.base_position_w, state.orientation))
        if self.status == REACHED:
            self._notify("the goal is reached")
        elif self.status == GAVE_UP:
            self._warn(f"the goal is given up: {self.seeker.reason[0]}")
        return command

    def _drop(self, why: str) -> None:
        if self.status == WALKING:
            self.seeker.drop(0)
            self._notify(f"the goal is dropped: {why}")

    def _in_odom(self, frame: str, goal: Array, pose: Array) -> Array:
        """A goal in the base's frame is relative to the base's level `pose` when it came, and does not move on."""
        if frame in self.world_frames:
            return goal
        if frame not in self.base_frames:
            known = " or ".join(sorted(self.world_frames | self.base_frames))
            raise BadMessage(f"goal_pose is in the frame '{frame[:_LONGEST_NAME]}', and is ignored; use {known}")
        with np.errstate(over="ignore", invalid="ignore"):  # an absurd distance is refused next
            return composed(pose, goal)


def _planar_goal(position: Array, orientation: Array) -> Array:
    """(x, y, heading), from a position and an orientation that have not been checked."""
    if not np.isfinite([*position, *orientation]).all():
        raise BadMessage("goal_pose holds a non-finite value, and is ignored")
    length = math.hypot(*orientation)
    if abs(length - 1) > _UNIT_TOLERANCE:
        raise BadMessage("goal_pose's orientation is not a unit quaternion, and it is ignored")
    return planar_pose(np.asarray(position, float), np.asarray(orientation, float) / length)
