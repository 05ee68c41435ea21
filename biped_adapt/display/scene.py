"""Lays out what the stack knows around the robot.

The scene's frame has the axes of `odom` and follows the robot, so that a viewer without TF keeps it in sight.
Its panels stand in an upright plane through the robot, which faces `AZIMUTH`. They have one size, so that one camera
suits every robot.
"""

import textwrap
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from biped_adapt.adaptation.thresholds import FALL_CHANCE
from biped_adapt.core import poses, rotations
from biped_adapt.core.arrays import Array
from biped_adapt.display.shapes import Color, Kind, Shape, label, through
from biped_adapt.display.skeleton import Skeleton
from biped_adapt.robot.payloads import Temperatures
from biped_adapt.robot.profile import Profile

AZIMUTH = -0.8  # rad from x toward y
UNIT_M = 1.35  # of the panels' coordinates, which reach from -1.4 to 1.4 and from 0 to 1.8
WHITE = (0.95, 0.95, 0.95, 1.0)
GRAY = (0.7, 0.73, 0.78, 1.0)
DIM = (0.3, 0.32, 0.34, 1.0)
GREEN = (0.3, 0.8, 0.45, 1.0)
AMBER = (1.0, 0.7, 0.15, 1.0)
RED = (0.95, 0.2, 0.15, 1.0)
BLUE = (0.3, 0.65, 1.0, 1.0)
VIOLET = (0.8, 0.5, 1.0, 1.0)
ARROWS = {"wanted": WHITE, "adapted": AMBER, "estimated": BLUE}
_FULL_SCALE = 10.0  # the deviation at the end of the gauge
_TRAIL = 50
_PATH = 200
_PATH_STEP_M = 0.1
_FOLLOWER_TRAIL = 150
_LETTER = 0.06
_GOAL_ARROW_M = 0.4
_GUARD_COLORS = {"adapting": GREEN, "not running": RED} | dict.fromkeys(
    ("observing", "waiting", "standing", "no models"), GRAY
)
_HEADLINES = 4
_HEADLINE_LETTERS = 44


@dataclass
class Readings:
    """The latest of everything, for one robot. What only a walk produces is None outside one."""

    mode: str = "unknown"
    trouble: str = ""
    warning: str = ""  # the driver's
    temperatures: Temperatures | None = None
    guards: dict[str, str] = field(default_factory=dict)
    tracker: str = ""  # the reference adapter's
    calibration: str = "not running"  # what the calibrator is doing
    findings: list[tuple[str, str]] = field(default_factory=list)  # each one's headline and text, worst first
    base: tuple[Array, Array] | None = None  # position in odom, and orientation
    joints: Array | None = None
    velocities: dict[str, Array] = field(default_factory=dict)  # by the names in ARROWS
    latent: Array | None = None  # a point of the latent map
    joint_deviation: Array | None = None  # (J,) rad
    fall_risk: float | None = None
    nominal: Array | None = None  # (N, 3) points of the latent map
    adjustment: Array | None = None  # (3, J): factors on kp and kd, and offsets
    goal: Array | None = None  # (x, y, heading) in odom, to which the robot walks
    follower: tuple[str, Array, Array] | None = None  # its name, and its wanted and actual pose in odom
    path: Array | None = None  # (N, 3) the whole of the path that it follows
    scan: tuple[Array, Array] | None = None  # the height scan's raw and corrected points in odom


def _squeeze(deviation: Array | float) -> Array:
    """From 0 to 1, with room for both the threshold and a bad limp."""
    return np.minimum(np.log1p(deviation) / np.log1p(_FULL_SCALE), 1.0)


def _alarm(deviation: float) -> Color:
    return GREEN if deviation <= 1 else AMBER if deviation <= 3 else RED


def _mix(low: Color, high: Color, shares: Array) -> Array:
    return np.array(low) + shares[:, None] * np.subtract(high, low)


class Scene:
    def __init__(self, profile: Profile) -> None:
        self.skeleton = Skeleton(profile)
        self._names = profile.joint_names
        self._robot_unit = max(self.skeleton.height, 0.45) / 0.6
        self.center = np.zeros(3)
        """The frame's origin in odom."""
        self._path: deque[Array] = deque(maxlen=_PATH)
        self._trail: deque[Array] = deque(maxlen=_TRAIL)
        self._follower_trail: deque[Array] = deque(maxlen=_FOLLOWER_TRAIL)

    def follow(self, readings: Readings) -> None:
        """Call it for each frame, drawn or not."""
        if readings.latent is None:
            self._trail.clear()
        elif not self._trail or self._trail[-1] is not readings.latent:
            self._trail.append(readings.latent)
        if readings.follower is None:
            self._follower_trail.clear()
        else:
            self._follower_trail.append(readings.follower[2][:3])
        if readings.base is not None:
            ground = readings.base[0] - [0, 0, min(readings.base[0][2], self.skeleton.height + 0.05)]
            ground[2] = np.round(ground[2], 1)  # the gait's bounce is no change of the floor
            if np.linalg.norm(ground - self.center) > 1.0:  # the estimator has started afresh
                self.center = ground
                self._path.clear()
            self.center = self.center + 0.4 * (ground - self.center)
            if not self._path or np.linalg.norm(ground - self._path[-1]) > _PATH_STEP_M:
                self._path.append(ground)

    def draw(self, readings: Readings) -> list[Shape]:
        parts = self._ground, self._robot, self._arrows, self._state, self._gauge, self._latent, self._gains
        more = self._goal, self._follower, self._findings, self._scan
        return [shape for part in (*parts, *more) for shape in part(readings)]

    def _at(self, x: Array | float, z: Array | float) -> Array:
        """Points of the upright plane that the panels are in."""
        return UNIT_M * np.stack(np.broadcast_arrays(-np.sin(AZIMUTH) * x, np.cos(AZIMUTH) * x, z), axis=-1)

    def _text(self, group: str, text: str, x: float, z: float, color: Color = GRAY, size: float = 1.0) -> Shape:
        return label(group, text, self._at(x, z), size * _LETTER * UNIT_M, color)

    def _ground(self, readings: Readings) -> Iterator[Shape]:
        ticks = np.arange(-3, 3.1, 0.5)
        (x, y) = self.center[:2] % 0.5
        lines = [[[t - x, -3, 0], [t - x, 3, 0], [-3, t - y, 0], [3, t - y, 0]] for t in ticks]
        yield through("ground", Kind.LINES, np.reshape(lines, (-1, 3)), 0.004, DIM)
        if len(self._path) > 1:
            yield through("path", Kind.CURVE, (np.array(self._path) - self.center) * [1, 1, 0], 0.015, BLUE)

    def _robot(self, readings: Readings) -> Iterator[Shape]:
        if readings.base is None or readings.joints is None:
            return
        origin = readings.base[0] - self.center
        orientation = readings.base[1]
        pose = self.skeleton.pose(readings.joints)
        turn = rotations.matrix(orientation).T
        centers = origin + pose.boxes[:, :3] @ turn
        turns = rotations.multiply(orientation, pose.boxes[:, 3:])
        for edges, center, box_turn in zip(0.8 * self.skeleton.box_sizes, centers, turns, strict=True):
            yield Shape("robot", Kind.BOX, tuple(edges), (*GRAY[:3], 0.45), center, box_turn)
        joints = origin + pose.joints[:, :3] @ turn
        bones = np.stack([np.vstack([centers[:1], joints])[self.skeleton.parents], joints], axis=1)
        yield through("robot", Kind.LINES, bones.reshape(-1, 3), 0.015 * self._robot_unit, GRAY)
        heat = np.zeros(len(joints))
        if readings.latent is not None and readings.joint_deviation is not None:
            power = readings.joint_deviation**2 + 1e-12
            deviation = float(np.linalg.norm(readings.latent))
            heat = power / power.max() * np.clip(deviation - 0.8, 0, 1)
            if deviation > 1:
                worst = f"most: {self._names[power.argmax()]}, {power.max() / power.sum():.0%}"
                yield self._text("joints", worst, -0.92, 1.36, _alarm(deviation), 0.8)
        colors = np.where(heat[:, None] < 0.5, _mix(GREEN, AMBER, 2 * heat), _mix(AMBER, RED, 2 * heat - 1))
        yield through("joints", Kind.BALLS, joints, 0.05 * self._robot_unit, WHITE, colors)

    def _arrows(self, readings: Readings) -> Iterator[Shape]:
        """A straight arrow is the way of one second, and an arc the turn."""
        if readings.base is None:
            return
        yaw = rotations.heading(rotations.matrix(readings.base[1]))
        for row, (name, color) in enumerate(ARROWS.items()):
            if name not in readings.velocities:
                continue
            vx, vy, turn = readings.velocities[name]
            yield self._text("velocity", f"{name} {vx:+.2f} {vy:+.2f} {turn:+.2f}", 0.92, 1.74 - 0.075 * row, color)
            start = (readings.base[0] - self.center) * [1, 1, 0] + [0, 0, 0.02 + 0.04 * row]
            way = complex(vx, vy) * np.exp(1j * yaw)
            if abs(way) > 0.01:
                ends = np.array([start, start + np.array([way.real, way.imag, 0])])
                yield Shape("velocity", Kind.ARROW, (0.018, 0.045, 0.0), color, points=ends)
            arc = (0.3 + 0.04 * row) * np.exp(1j * (yaw + np.linspace(0, turn, 6)))
            yield through("velocity", Kind.CURVE, start + np.c_[arc.real, arc.imag, np.zeros(6)], 0.012, color)

    def _scan(self, readings: Readings) -> Iterator[Shape]:
        if readings.scan is None:
            return
        for group, points, color in zip(("raw scan", "corrected scan"), readings.scan, (AMBER, GREEN), strict=True):
            if len(points):
                yield through(group, Kind.BALLS, points - self.center, 0.02, color)

    def _goal(self, readings: Readings) -> Iterator[Shape]:
        if readings.goal is None or readings.base is None:
            return
        x, y, heading = readings.goal
        place = np.array([x - self.center[0], y - self.center[1], 0.02])
        ends = np.array([place, place + _GOAL_ARROW_M * np.array([np.cos(heading), np.sin(heading), 0])])
        yield Shape("goal", Kind.ARROW, (0.04, 0.1, 0.0), VIOLET, points=ends)
        distance = np.linalg.norm(readings.goal[:2] - readings.base[0][:2])
        yield self._text("goal", f"goal: {distance:.2f} m away", 0, -0.1, VIOLET)

    def _follower(self, readings: Readings) -> Iterator[Shape]:
        if readings.follower is None:
            return
        name, wanted, actual = readings.follower
        distance, angle = np.linalg.norm(poses.difference(actual, wanted).reshape(2, 3), axis=1)
        turned = f", {np.degrees(angle):.1f} deg" if (wanted[3:] != actual[3:]).any() else ""
        yield self._text(name, f"{name} error {1e3 * distance:.0f} mm{turned}", 0, 1.42, VIOLET)
        for pose, size, color in ((wanted, 0.05, (*WHITE[:3], 0.4)), (actual, 0.03, VIOLET)):
            yield Shape(name, Kind.BALL, (size,) * 3, color, pose[:3] - self.center)
        for pose, length, width in ((wanted, 0.16, 0.004), (actual, 0.1, 0.01)) if turned else ():
            tips = pose[:3] + length * rotations.matrix(pose[3:]).T
            ends = np.stack([np.tile(pose[:3], (3, 1)), tips], axis=1).reshape(-1, 3)
            yield through(name, Kind.LINES, ends - self.center, width, WHITE, np.repeat([RED, GREEN, BLUE], 2, axis=0))
        trail = np.array(self._follower_trail)
        for points, width, color in ((readings.path, 0.005, WHITE), (trail, 0.008, VIOLET)):
            if points is not None and len(points) > 1:
                yield through(name, Kind.CURVE, points - self.center, width, color)

    def _state(self, readings: Readings) -> Iterator[Shape]:
        color = {"walk": GREEN, "fault": RED}.get(readings.mode, WHITE)
        yield self._text("state", f"mode: {readings.mode}", 0, 1.74, color, 1.4)
        for row, (adapter, guard) in enumerate(readings.guards.items()):
            name = "PI loop" if (adapter, readings.tracker) == ("reference", "pi") else adapter
            yield self._text("state", f"{name}: {guard}", 0, 1.645 - 0.075 * row, _GUARD_COLORS.get(guard, AMBER))
        if (risk := readings.fall_risk) is not None:
            color = GREEN if risk < FALL_CHANCE.start else AMBER if risk < FALL_CHANCE.full else RED
            yield self._text("state", f"fall risk: {risk:.0%}", 0, 1.495, color)
        notes = ((readings.trouble, RED), (readings.warning, AMBER))
        lines = [(line, color) for text, color in notes for line in textwrap.wrap(text, 32, max_lines=4)]
        for row, (line, color) in enumerate(lines):
            yield self._text("state", line, 0, 1.41 - 0.06 * row, color, 0.8)

    def _findings(self, readings: Readings) -> Iterator[Shape]:
        colors = {"correcting": GREEN, "holding": AMBER, "not running": RED}
        state = f"calibration: {readings.calibration}"
        yield self._text("findings", state, -0.92, 0.235, colors.get(readings.calibration, GRAY))
        lines = [textwrap.shorten(headline, _HEADLINE_LETTERS, placeholder="...") for headline, _ in readings.findings]
        if len(lines) > _HEADLINES:
            lines[_HEADLINES - 1 :] = [f"and {len(lines) - _HEADLINES + 1} more"]
        for row, line in enumerate(filter(None, lines)):
            yield self._text("findings", line, -0.92, 0.165 - 0.06 * row, AMBER, 0.8)

    def _gauge(self, readings: Readings) -> Iterator[Shape]:
        left = -1.3
        width = 0.76
        z = 1.56
        mark = left + width * float(_squeeze(1.0))
        frame = self._at(np.array([left, left + width, mark, mark]), z + np.array([-0.04, -0.04, -0.06, 0.06]))
        yield through("gauge", Kind.LINES, frame, 0.008 * UNIT_M, WHITE)
        yield self._text("gauge", "1.0", mark, z - 0.1, WHITE, 0.7)
        if readings.latent is None:
            yield self._text("gauge", "deviation: none yet", left + width / 2, z + 0.12)
            return
        deviation = float(np.linalg.norm(readings.latent))
        yield self._text("gauge", f"deviation {deviation:.2f}", left + width / 2, z + 0.12, _alarm(deviation), 1.2)
        length = max(width * float(_squeeze(deviation)), 0.005)
        bar = self._at(np.array([left, left + length]), z)
        yield through("gauge", Kind.LINES, bar, 0.035 * UNIT_M, _alarm(deviation))

    def _latent(self, readings: Readings) -> Iterator[Shape]:
        center = self._at(-0.92, 0.8)
        radius = 0.45 * UNIT_M

        def placed(points: Array) -> Array:
            distance = np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-9)
            return center + points[:, [0, 2, 1]] * radius * _squeeze(distance) / distance

        yield self._text("latent", "latent space", -0.92, 0.33)
        yield Shape("latent", Kind.BALL, (2 * radius * float(_squeeze(1.0)),) * 3, (*GREEN[:3], 0.15), center)
        if readings.nominal is not None:
            yield through("latent", Kind.BALLS, placed(readings.nominal), 0.012 * UNIT_M, GREEN)
        if self._trail:
            trail = placed(np.array(self._trail))
            color = _alarm(float(np.linalg.norm(self._trail[-1])))
            yield Shape("latent", Kind.BALL, (0.05 * UNIT_M,) * 3, color, trail[-1])
            if len(trail) > 1:
                fading = _mix(DIM, WHITE, np.linspace(0, 1, len(trail)))
                yield through("latent", Kind.CURVE, trail, 0.008 * UNIT_M, WHITE, fading)

    def _gains(self, readings: Readings) -> Iterator[Shape]:
        """Three bars for each joint, and its temperature. A full bar is a factor of 1.6, or 0.15 rad."""
        rows = np.linspace(1.38, -0.03, len(self._names))
        x = 1.04
        bar = min(0.25 * 1.41 / len(rows), 0.02)
        size = min(1.0, 24 / len(rows))
        for name, z in zip(self._names, rows, strict=True):
            yield self._text("gains", name.removesuffix("_joint"), 0.66, z, GRAY, size)
        if (motors := readings.temperatures) is not None:
            for degrees, heat, z in zip(motors.degrees[0], motors.heat[0], rows, strict=True):
                color = GRAY if heat <= 0 else AMBER if heat < 0.5 else RED
                yield self._text("temperatures", f"{degrees:.0f} C", 1.31, z, color, size)
        yield through("gains", Kind.LINES, self._at(x, np.array([-0.06, 1.41])), 0.004 * UNIT_M, GRAY)
        if readings.adjustment is None:
            yield self._text("gains", "gain changes: none", 0.92, 1.47, GRAY, 0.85)
            return
        kp, kd, offset = readings.adjustment
        for index, (text, lengths, color) in enumerate(
            [
                (f"kp x{kp[np.abs(np.log(kp)).argmax()]:.2f}", np.log(kp) / np.log(1.6), AMBER),
                (f"kd x{kd[np.abs(np.log(kd)).argmax()]:.2f}", np.log(kd) / np.log(1.6), BLUE),
                (f"{offset[np.abs(offset).argmax()]:+.3f} rad", offset / 0.15, VIOLET),
            ]
        ):
            yield self._text("gains", text, 0.62 + 0.29 * index, 1.47, color, 0.85)
            ends = self._at(np.c_[np.full(len(rows), x), x + 0.19 * lengths + 0.002], rows[:, None] + (1 - index) * bar)
            yield through("gains", Kind.LINES, ends.reshape(-1, 3), bar * UNIT_M, color)
