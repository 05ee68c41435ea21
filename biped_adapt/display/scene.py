"""Lays out what the stack knows around the robot.

The scene's frame has the axes of `odom` and follows the robot, so that a viewer without TF keeps it in sight.
This file draws what has a place in the world, and `panels` the texts and gauges. Lengths are in meters.
"""

from collections import deque
from collections.abc import Iterator

import numpy as np

from biped_adapt.core import poses, rotations
from biped_adapt.core.arrays import Array
from biped_adapt.display import panels
from biped_adapt.display.colors import (
    AMBER,
    BLUE,
    DEVIATION_THRESHOLD,
    DIM,
    GRAY,
    GREEN,
    RED,
    VELOCITY_COLORS,
    VIOLET,
    WHITE,
    blend,
    deviation_color,
    translucent,
)
from biped_adapt.display.readings import Readings, deviation_of
from biped_adapt.display.shapes import Kind, Shape, from_points
from biped_adapt.display.skeleton import Skeleton
from biped_adapt.robot.profile import Profile

# How many points each trail keeps.
_LATENT_TRAIL_POINTS = 50
_FOLLOWER_TRAIL_POINTS = 150
_PATH_POINTS = 200
_PATH_SPACING_M = 0.1

_CENTERING_SHARE = 0.4  # of the way to the robot that the scene's origin moves in each frame
_RESTART_JUMP_M = 1.0  # a robot that is this far from the origin has had its estimator restarted
_GRID_SPACING_M = 0.5
_GRID_REACH_M = 3
_GOAL_ARROW_M = 0.4
_ARC_POINTS = 6
_COLORED_FROM_DEVIATION = 0.8  # below it, every joint is green
_ONTO_GROUND = np.array([1, 1, 0])  # a factor on a point


class Scene:
    def __init__(self, profile: Profile) -> None:
        self.skeleton = Skeleton(profile)
        self.center = np.zeros(3)
        """The frame's origin in odom."""
        self._joint_names = profile.joint_names
        self._robot_scale = max(self.skeleton.height, 0.45) / 0.6  # a factor on the thickness of bones and joints
        self._path: deque[Array] = deque(maxlen=_PATH_POINTS)
        self._latent_trail: deque[Array] = deque(maxlen=_LATENT_TRAIL_POINTS)
        self._follower_trail: deque[Array] = deque(maxlen=_FOLLOWER_TRAIL_POINTS)

    def follow(self, readings: Readings) -> None:
        """Extends the trails, and moves the frame with the robot. Call it for each frame, drawn or not."""
        if readings.latent is None:
            self._latent_trail.clear()
        elif not self._latent_trail or self._latent_trail[-1] is not readings.latent:
            self._latent_trail.append(readings.latent)

        if readings.follower is None:
            self._follower_trail.clear()
        else:
            _, _, actual_pose = readings.follower
            self._follower_trail.append(actual_pose[:3])

        if readings.base is not None:
            position, _ = readings.base
            self._follow_base(position)

    def draw(self, readings: Readings) -> list[Shape]:
        return [
            *self._ground(),
            *self._robot(readings),
            *self._velocities(readings),
            *panels.state(readings),
            *panels.deviation_gauge(readings),
            *panels.latent_space(readings, self._latent_trail),
            *panels.joint_table(readings, self._joint_names),
            *self._goal(readings),
            *self._follower(readings),
            *panels.findings(readings),
            *self._scan(readings),
        ]

    def _follow_base(self, position: Array) -> None:
        height_over_ground = min(position[2], self.skeleton.height + 0.05)
        ground = position - [0, 0, height_over_ground]
        ground[2] = np.round(ground[2], 1)  # the gait's bounce is no change of the floor

        if np.linalg.norm(ground - self.center) > _RESTART_JUMP_M:
            self.center = ground
            self._path.clear()
        self.center = self.center + _CENTERING_SHARE * (ground - self.center)
        if not self._path or np.linalg.norm(ground - self._path[-1]) > _PATH_SPACING_M:
            self._path.append(ground)

    def _ground(self) -> Iterator[Shape]:
        """A grid that is fixed in odom, and the path that the robot has walked."""
        reach = _GRID_REACH_M
        shift_x, shift_y = self.center[:2] % _GRID_SPACING_M
        ends = []
        for tick in np.arange(-reach, reach + 0.1, _GRID_SPACING_M):
            ends += [[tick - shift_x, -reach, 0], [tick - shift_x, reach, 0]]
            ends += [[-reach, tick - shift_y, 0], [reach, tick - shift_y, 0]]
        yield from_points("ground", Kind.LINES, np.array(ends), 0.004, DIM)
        if len(self._path) > 1:
            yield from_points("path", Kind.CURVE, (np.array(self._path) - self.center) * _ONTO_GROUND, 0.015, BLUE)

    def _robot(self, readings: Readings) -> Iterator[Shape]:
        """A box for each link, and a line from each joint to the one above it."""
        if readings.base is None or readings.joints is None:
            return
        position, orientation = readings.base
        origin = position - self.center
        to_scene = rotations.matrix(orientation).T  # for rows of points
        pose = self.skeleton.pose(readings.joints)

        box_centers = origin + pose.boxes[:, :3] @ to_scene
        box_orientations = rotations.multiply(orientation, pose.boxes[:, 3:])
        box_sizes = 0.8 * self.skeleton.box_sizes
        for size, center, box_orientation in zip(box_sizes, box_centers, box_orientations, strict=True):
            yield Shape("robot", Kind.BOX, tuple(size), translucent(GRAY, 0.45), center, box_orientation)

        joints = origin + pose.joints[:, :3] @ to_scene
        parents = np.vstack([box_centers[:1], joints])[self.skeleton.parents]
        bones = np.stack([parents, joints], axis=1)
        yield from_points("robot", Kind.LINES, bones.reshape(-1, 3), 0.015 * self._robot_scale, GRAY)
        yield from self._joints(readings, joints)

    def _joints(self, readings: Readings, positions: Array) -> Iterator[Shape]:
        """A ball on each joint, from green to red by its part in the gait's deviation."""
        redness = np.zeros(len(positions))
        if readings.latent is not None and readings.joint_deviation is not None:
            squared = readings.joint_deviation**2 + 1e-12
            deviation = deviation_of(readings.latent)
            redness = squared / squared.max() * np.clip(deviation - _COLORED_FROM_DEVIATION, 0, 1)
            if deviation > DEVIATION_THRESHOLD:
                worst = f"most: {self._joint_names[squared.argmax()]}, {squared.max() / squared.sum():.0%}"
                yield panels.text("joints", worst, panels.LEFT_X, 1.36, deviation_color(deviation), panels.SMALL)

        toward_amber = blend(GREEN, AMBER, 2 * redness)
        toward_red = blend(AMBER, RED, 2 * redness - 1)
        colors = np.where(redness[:, None] < 0.5, toward_amber, toward_red)
        yield from_points("joints", Kind.BALLS, positions, 0.05 * self._robot_scale, WHITE, colors)

    def _velocities(self, readings: Readings) -> Iterator[Shape]:
        """Each as numbers, as an arrow for the distance of one second, and as an arc for the turn of one second."""
        if readings.base is None:
            return
        position, orientation = readings.base
        heading = rotations.heading(rotations.matrix(orientation))
        for row, (name, color) in enumerate(VELOCITY_COLORS.items()):
            if name not in readings.velocities:
                continue
            vx, vy, yaw_rate = readings.velocities[name]
            numbers = f"{name} {vx:+.2f} {vy:+.2f} {yaw_rate:+.2f}"
            yield panels.text("velocity", numbers, panels.RIGHT_X, panels.TOP_Z - panels.LINE_SPACING * row, color)

            # Points on the ground are complex numbers here, x + iy, so that a product turns them.
            start = (position - self.center) * _ONTO_GROUND + [0, 0, 0.02 + 0.04 * row]
            travel = complex(vx, vy) * np.exp(1j * heading)
            if abs(travel) > 0.01:
                ends = np.array([start, start + np.array([travel.real, travel.imag, 0])])
                yield Shape("velocity", Kind.ARROW, (0.018, 0.045, 0.0), color, points=ends)

            radius = 0.3 + 0.04 * row
            arc = radius * np.exp(1j * (heading + np.linspace(0, yaw_rate, _ARC_POINTS)))
            points = start + np.c_[arc.real, arc.imag, np.zeros(_ARC_POINTS)]
            yield from_points("velocity", Kind.CURVE, points, 0.012, color)

    def _goal(self, readings: Readings) -> Iterator[Shape]:
        if readings.goal is None or readings.base is None:
            return
        x, y, heading = readings.goal
        start = np.array([x - self.center[0], y - self.center[1], 0.02])
        end = start + _GOAL_ARROW_M * np.array([np.cos(heading), np.sin(heading), 0])
        yield Shape("goal", Kind.ARROW, (0.04, 0.1, 0.0), VIOLET, points=np.array([start, end]))

        position, _ = readings.base
        distance = np.linalg.norm(readings.goal[:2] - position[:2])
        yield panels.text("goal", f"goal: {distance:.2f} m away", 0, -0.1, VIOLET)

    def _follower(self, readings: Readings) -> Iterator[Shape]:
        """An end effector's wanted and actual pose, their difference, its path and its trail."""
        if readings.follower is None:
            return
        name, wanted, actual = readings.follower
        distance_m, angle_rad = np.linalg.norm(poses.difference(actual, wanted).reshape(2, 3), axis=1)
        shows_orientation = (wanted[3:] != actual[3:]).any()

        error = f"{name} error {1e3 * distance_m:.0f} mm"
        if shows_orientation:
            error += f", {np.degrees(angle_rad):.1f} deg"
        yield panels.text(name, error, 0, 1.42, VIOLET)
        yield Shape(name, Kind.BALL, (0.05,) * 3, translucent(WHITE, 0.4), wanted[:3] - self.center)
        yield Shape(name, Kind.BALL, (0.03,) * 3, VIOLET, actual[:3] - self.center)
        if shows_orientation:
            yield self._axes(name, wanted, length=0.16, width=0.004)
            yield self._axes(name, actual, length=0.1, width=0.01)

        if readings.path is not None and len(readings.path) > 1:
            yield from_points(name, Kind.CURVE, readings.path - self.center, 0.005, WHITE)
        if len(self._follower_trail) > 1:
            yield from_points(name, Kind.CURVE, np.array(self._follower_trail) - self.center, 0.008, VIOLET)

    def _axes(self, group: str, pose: Array, length: float, width: float) -> Shape:
        """The x, y and z axes of a (7,) pose, in red, green and blue."""
        origins = np.tile(pose[:3], (3, 1))
        tips = pose[:3] + length * rotations.matrix(pose[3:]).T
        ends = np.stack([origins, tips], axis=1).reshape(-1, 3)
        colors = np.repeat([RED, GREEN, BLUE], 2, axis=0)
        return from_points(group, Kind.LINES, ends - self.center, width, WHITE, colors)

    def _scan(self, readings: Readings) -> Iterator[Shape]:
        if readings.scan is None:
            return
        raw, corrected = readings.scan
        if len(raw):
            yield from_points("raw scan", Kind.BALLS, raw - self.center, 0.02, AMBER)
        if len(corrected):
            yield from_points("corrected scan", Kind.BALLS, corrected - self.center, 0.02, GREEN)
