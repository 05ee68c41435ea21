"""Velocity tracking in simulation: its scripts and its random walks."""

from functools import partial
from itertools import pairwise
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, Field, NonNegativeFloat

from biped_adapt.evaluation.episode import Episode
from biped_adapt.evaluation.exploration import explore
from biped_adapt.evaluation.trials import Trials
from biped_adapt.robot.profile import Profile
from biped_adapt.sim.distribution import draw_scenario
from biped_adapt.sim.postures import draw_posture
from biped_adapt.sim.scripts import draw_script
from biped_adapt.tasks.velocity.baselines import PILoop

_Rows = list[tuple[NonNegativeFloat, float, float, float]]


def _in_order(rows: _Rows) -> _Rows:
    if any(later[0] <= earlier[0] for earlier, later in pairwise(rows)):
        raise ValueError("the start times must increase")
    return rows


def _draw_episodes(
    rng: np.random.Generator, profile: Profile, robots: int, duration_s: float, severity: float
) -> list[Episode]:
    episodes = []
    for row in range(robots):
        scenario = draw_scenario(rng, profile, severity=severity)
        script = draw_script(rng, profile, duration_s)
        episodes.append(Episode(scenario, script, row, posture=draw_posture(rng, profile, duration_s)))
    return episodes


TRIALS = Trials(
    suite="core",
    key="scripts",
    script=Annotated[_Rows, Field(min_length=1), AfterValidator(_in_order)],
    rows=lambda script, _: np.array(script),
    draw_episodes=_draw_episodes,
    draw_gentle=partial(draw_script, reach=0.5),
    explore=explore,
    pi=PILoop,
)
