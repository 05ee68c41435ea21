"""Scripts of velocity commands: rows of (start, vx, vy, yaw rate)."""

from collections.abc import Sequence

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.core.bounded import slew
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import AXES

COMMAND_SLEW = 1.0  # per second, on each axis
_SMALL_SHARE = 0.25  # of a script's rows


def scripted_commands(scripts: Sequence[Array], period: float, steps: int) -> Array:
    """The slew-limited command at each step, (B, T, 3)."""
    times = np.arange(steps) * period + 1e-9
    commands = np.array([np.vstack([np.zeros(len(AXES)), s[:, 1:]])[np.searchsorted(s[:, 0], times)] for s in scripts])
    previous = np.zeros_like(commands[:, 0])
    for step in range(steps):
        previous = commands[:, step] = slew(previous, commands[:, step], COMMAND_SLEW * period)
    return commands


def draw_command(rng: np.random.Generator, profile: Profile, reach: float = 0.7) -> Array:
    """A command within `reach` of the profile's range. Gentle ones are likelier, as in use."""
    if rng.random() < 0.08:
        return np.zeros(len(AXES))
    command = rng.uniform(profile.command_min, profile.command_max) * reach
    if rng.random() < 0.75:
        command *= [0.6 if command[0] < 0 else 1.0, 0.4, 0.7]
    return command


def with_small_commands(rng: np.random.Generator, profile: Profile, script: Array) -> Array:
    """The same script, with some rows that stand, creep or turn on the spot, as a navigation stack asks."""
    script = script.copy()
    for row in script[rng.random(len(script)) < _SMALL_SHARE]:
        speed = rng.uniform(0.05, 0.25)
        bearing = rng.uniform(-np.pi, np.pi)
        creep = speed * np.array([np.cos(bearing), np.sin(bearing), 0])
        turn = np.array([0, 0, rng.uniform(-0.4, 0.4)])
        kinds = [np.zeros(len(AXES)), creep, turn, creep + turn]
        row[1:] = np.clip(kinds[rng.integers(len(kinds))], profile.command_min, profile.command_max)
    return script


def draw_script(rng: np.random.Generator, profile: Profile, duration_s: float, reach: float = 0.7) -> Array:
    """Rows of (start, vx, vy, yaw rate), each held for a few seconds."""
    starts = np.cumsum([rng.uniform(0.5, 1.5), *rng.uniform(2.0, 6.0, int(duration_s / 2))])
    return np.reshape([[start, *draw_command(rng, profile, reach)] for start in starts if start < duration_s], (-1, 4))
