"""Scripts of velocity commands: rows of (start, vx, vy, yaw rate)."""

from collections.abc import Sequence

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.core.bounded import slew
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import AXES

COMMAND_SLEW = 1.0  # per second, on each axis
_ZERO_SHARE = 0.08  # of the random commands
_GENTLE_SHARE = 0.75  # of the others, that are scaled down in all but forward speed
_SMALL_SHARE = 0.25  # of a script's rows, that `with_small_commands` replaces


def scripted_commands(scripts: Sequence[Array], period: float, steps: int) -> Array:
    """The slew-limited command at each step, (B, T, 3)."""
    times = np.arange(steps) * period + 1e-9
    commands = np.array([_commands_at(script, times) for script in scripts])

    previous = np.zeros_like(commands[:, 0])
    for step in range(steps):
        previous = slew(previous, commands[:, step], COMMAND_SLEW * period)
        commands[:, step] = previous
    return commands


def _commands_at(script: Array, times: Array) -> Array:
    """(T, 3) of the row that has last started, and zero before the first."""
    commands = np.vstack([np.zeros(len(AXES)), script[:, 1:]])
    return commands[np.searchsorted(script[:, 0], times)]


def draw_command(rng: np.random.Generator, profile: Profile, reach: float = 0.7) -> Array:
    """A command within `reach` of the profile's range. Gentle ones are likelier, as in use."""
    if rng.random() < _ZERO_SHARE:
        return np.zeros(len(AXES))

    command = rng.uniform(profile.command_min, profile.command_max) * reach
    if rng.random() < _GENTLE_SHARE:
        is_backward = command[0] < 0
        command *= [0.6 if is_backward else 1.0, 0.4, 0.7]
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
    first_start_s = rng.uniform(0.5, 1.5)
    durations_s = rng.uniform(2.0, 6.0, int(duration_s / 2))
    starts = np.cumsum([first_start_s, *durations_s])
    rows = [[start, *draw_command(rng, profile, reach)] for start in starts if start < duration_s]
    return np.reshape(rows, (-1, 4))
