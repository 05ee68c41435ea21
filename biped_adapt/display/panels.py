"""The texts and gauges around the robot.

They stand in an upright plane through the robot, which faces `AZIMUTH`. In that plane x runs to the viewer's right,
from -1.4 to 1.4, and z up, from 0 to 1.8. Their size is the same for every robot, so that one camera suits all.

    deviation gauge     mode, guards, faults     velocities
    latent space              (robot)            gain changes, temperatures
    findings
"""

import textwrap
from collections.abc import Iterator, Sequence

import numpy as np

from biped_adapt.adaptation.thresholds import FALL_CHANCE
from biped_adapt.core.arrays import Array
from biped_adapt.display.colors import (
    AMBER,
    BLUE,
    DEVIATION_THRESHOLD,
    DIM,
    GRAY,
    GREEN,
    RED,
    VIOLET,
    WHITE,
    Color,
    blend,
    deviation_color,
    translucent,
)
from biped_adapt.display.readings import Readings, deviation_of
from biped_adapt.display.shapes import Kind, Shape, from_points, label

AZIMUTH = -0.8  # rad from x toward y
UNIT_M = 1.35  # the length of one unit of the plane's coordinates

# In those units.
LEFT_X = -0.92  # the middle of the left column
RIGHT_X = 0.92
TOP_Z = 1.74
LINE_SPACING = 0.075
_SMALL_LINE_SPACING = 0.06
_LETTER_HEIGHT = 0.06
SMALL = 0.8  # the size of small text, as a factor on that

_GUARD_COLORS = {
    "adapting": GREEN,
    "not running": RED,
    "observing": GRAY,
    "waiting": GRAY,
    "standing": GRAY,
    "no models": GRAY,
}
_CALIBRATION_COLORS = {"correcting": GREEN, "holding": AMBER, "not running": RED}
_MODE_COLORS = {"walk": GREEN, "fault": RED}

_MOST_HEADLINES = 4
_HEADLINE_LETTERS = 44
_FULL_SCALE_DEVIATION = 10.0  # at the end of the gauge
_FULL_BAR_GAIN_FACTOR = 1.6
_FULL_BAR_OFFSET_RAD = 0.15
_FULL_SIZE_JOINT_ROWS = 24  # the text shrinks for a robot with more joints
_RED_HEAT = 0.5


def _point(x: Array | float, z: Array | float) -> Array:
    """(..., 3) points of the plane, in the scene's frame."""
    return UNIT_M * np.stack(np.broadcast_arrays(-np.sin(AZIMUTH) * x, np.cos(AZIMUTH) * x, z), axis=-1)


def text(group: str, words: str, x: float, z: float, color: Color = GRAY, size: float = 1.0) -> Shape:
    """A line of text that is centered on (x, z)."""
    return label(group, words, _point(x, z), size * _LETTER_HEIGHT * UNIT_M, color)


def _on_log_scale(deviation: Array | float) -> Array:
    """From 0 to 1. The scale has room for both the threshold and a bad limp."""
    return np.minimum(np.log1p(deviation) / np.log1p(_FULL_SCALE_DEVIATION), 1.0)


def state(readings: Readings) -> Iterator[Shape]:
    """The mode, each adapter's guard, the risk of a fall, and any fault or warning."""
    yield text("state", f"mode: {readings.mode}", 0, TOP_Z, _MODE_COLORS.get(readings.mode, WHITE), size=1.4)
    for row, (adapter, guard) in enumerate(readings.guards.items()):
        is_pi_loop = adapter == "reference" and readings.tracker == "pi"
        name = "PI loop" if is_pi_loop else adapter
        yield text("state", f"{name}: {guard}", 0, 1.645 - LINE_SPACING * row, _GUARD_COLORS.get(guard, AMBER))
    if readings.fall_risk is not None:
        yield text("state", f"fall risk: {readings.fall_risk:.0%}", 0, 1.495, _risk_color(readings.fall_risk))

    lines = []
    for message, color in ((readings.fault_text, RED), (readings.warning, AMBER)):
        lines += [(line, color) for line in textwrap.wrap(message, width=32, max_lines=4)]
    for row, (line, color) in enumerate(lines):
        yield text("state", line, 0, 1.41 - _SMALL_LINE_SPACING * row, color, SMALL)


def _risk_color(risk: float) -> Color:
    if risk < FALL_CHANCE.start:
        return GREEN
    if risk < FALL_CHANCE.full:
        return AMBER
    return RED


def findings(readings: Readings) -> Iterator[Shape]:
    """The calibration's state, and the headlines of its worst findings."""
    color = _CALIBRATION_COLORS.get(readings.calibration, GRAY)
    yield text("findings", f"calibration: {readings.calibration}", LEFT_X, 0.235, color)

    lines = [textwrap.shorten(headline, _HEADLINE_LETTERS, placeholder="...") for headline, _ in readings.findings]
    if len(lines) > _MOST_HEADLINES:
        shown = _MOST_HEADLINES - 1
        lines = [*lines[:shown], f"and {len(lines) - shown} more"]
    for row, line in enumerate(filter(None, lines)):
        yield text("findings", line, LEFT_X, 0.165 - _SMALL_LINE_SPACING * row, AMBER, SMALL)


def deviation_gauge(readings: Readings) -> Iterator[Shape]:
    left = -1.3
    width = 0.76
    z = 1.56
    middle = left + width / 2

    # A baseline, and a tick at the threshold.
    tick = left + width * float(_on_log_scale(DEVIATION_THRESHOLD))
    scale = _point(np.array([left, left + width, tick, tick]), z + np.array([-0.04, -0.04, -0.06, 0.06]))
    yield from_points("gauge", Kind.LINES, scale, 0.008 * UNIT_M, WHITE)
    yield text("gauge", f"{DEVIATION_THRESHOLD:.1f}", tick, z - 0.1, WHITE, size=0.7)
    if readings.latent is None:
        yield text("gauge", "deviation: none yet", middle, z + 0.12)
        return

    deviation = deviation_of(readings.latent)
    color = deviation_color(deviation)
    yield text("gauge", f"deviation {deviation:.2f}", middle, z + 0.12, color, size=1.2)
    length = max(width * float(_on_log_scale(deviation)), 0.005)
    yield from_points("gauge", Kind.LINES, _point(np.array([left, left + length]), z), 0.035 * UNIT_M, color)


def latent_space(readings: Readings, trail: Sequence[Array]) -> Iterator[Shape]:
    """The gait's latest points in the latent map, among those of healthy walking. The ball is the threshold."""
    center = _point(LEFT_X, 0.8)
    full_radius_m = 0.45 * UNIT_M

    def in_scene(points: Array) -> Array:
        """Each of (N, 3) keeps its direction, and its distance is put on the gauge's scale. The second axis is up."""
        distance = np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-9)
        return center + points[:, [0, 2, 1]] * full_radius_m * _on_log_scale(distance) / distance

    yield text("latent", "latent space", LEFT_X, 0.33)
    threshold_diameter_m = 2 * full_radius_m * float(_on_log_scale(DEVIATION_THRESHOLD))
    yield Shape("latent", Kind.BALL, (threshold_diameter_m,) * 3, translucent(GREEN, 0.15), center)
    if readings.nominal is not None:
        yield from_points("latent", Kind.BALLS, in_scene(readings.nominal), 0.012 * UNIT_M, GREEN)
    if not trail:
        return

    points = in_scene(np.array(trail))
    yield Shape("latent", Kind.BALL, (0.05 * UNIT_M,) * 3, deviation_color(deviation_of(trail[-1])), points[-1])
    if len(points) > 1:
        fading = blend(DIM, WHITE, np.linspace(0, 1, len(points)))
        yield from_points("latent", Kind.CURVE, points, 0.008 * UNIT_M, WHITE, fading)


def joint_table(readings: Readings, names: Sequence[str]) -> Iterator[Shape]:
    """A row for each joint: its name, bars for the changes of kp, kd and its target, and its temperature."""
    rows_z = np.linspace(1.38, -0.03, len(names))
    text_size = min(1.0, _FULL_SIZE_JOINT_ROWS / len(names))
    for name, z in zip(names, rows_z, strict=True):
        yield text("gains", name.removesuffix("_joint"), 0.66, z, GRAY, text_size)

    motors = readings.temperatures
    if motors is not None:
        for degrees, heat, z in zip(motors.degrees[0], motors.heat[0], rows_z, strict=True):
            yield text("temperatures", f"{degrees:.0f} C", 1.31, z, _heat_color(heat), text_size)
    yield from _gain_bars(readings.adjustment, rows_z)


def _heat_color(heat: float) -> Color:
    if heat <= 0:
        return GRAY
    if heat < _RED_HEAT:
        return AMBER
    return RED


def _gain_bars(adjustment: Array | None, rows_z: Array) -> Iterator[Shape]:
    """Three bars in each row, from an upright axis. The headings give the largest change of each kind."""
    axis_x = 1.04
    axis_top_z = 1.41
    heading_z = 1.47
    heading_size = 0.85
    full_length = 0.19
    thickness = min(0.25 * axis_top_z / len(rows_z), 0.02)

    yield from_points("gains", Kind.LINES, _point(axis_x, np.array([-0.06, axis_top_z])), 0.004 * UNIT_M, GRAY)
    if adjustment is None:
        yield text("gains", "gain changes: none", RIGHT_X, heading_z, GRAY, heading_size)
        return

    kp_factor, kd_factor, offset_rad = adjustment
    kp_lengths = np.log(kp_factor) / np.log(_FULL_BAR_GAIN_FACTOR)
    kd_lengths = np.log(kd_factor) / np.log(_FULL_BAR_GAIN_FACTOR)
    offset_lengths = offset_rad / _FULL_BAR_OFFSET_RAD
    kinds = [
        (f"kp x{kp_factor[np.abs(kp_lengths).argmax()]:.2f}", kp_lengths, AMBER),
        (f"kd x{kd_factor[np.abs(kd_lengths).argmax()]:.2f}", kd_lengths, BLUE),
        (f"{offset_rad[np.abs(offset_lengths).argmax()]:+.3f} rad", offset_lengths, VIOLET),
    ]
    for index, (heading, lengths, color) in enumerate(kinds):
        yield text("gains", heading, 0.62 + 0.29 * index, heading_z, color, heading_size)
        starts_x = np.full(len(rows_z), axis_x)
        ends_x = axis_x + full_length * lengths + 0.002  # so that a bar of no change still has a length
        bars_z = rows_z[:, None] + (1 - index) * thickness
        bars = _point(np.c_[starts_x, ends_x], bars_z)
        yield from_points("gains", Kind.LINES, bars.reshape(-1, 3), thickness * UNIT_M, color)
