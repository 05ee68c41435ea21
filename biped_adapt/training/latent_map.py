"""Finds the directions of the latent space along which mismatched robots differ most."""

import numpy as np

from biped_adapt.adaptation.assessment.assessor import Assessor
from biped_adapt.adaptation.assessment.latent_map import LatentMap
from biped_adapt.calibration.calibrator import Calibrator
from biped_adapt.evaluation.episode import Episode
from biped_adapt.evaluation.rollout import rollout
from biped_adapt.pipeline import Pipeline
from biped_adapt.robot.models import Models
from biped_adapt.robot.profile import Profile
from biped_adapt.sim.distribution import draw_scenario
from biped_adapt.sim.scenario import NOMINAL
from biped_adapt.sim.scripts import draw_script

_WALK_S = 10.0
_POINTS = 150  # of nominal walking, which the map shows as a cloud
_RANDOM_STREAM = 4  # keeps these walks apart from others that are drawn from the same seed


def chart_latent_space(
    profile: Profile, models: Models, seed: int, robots: int = 24, severity: float = 1.0
) -> LatentMap:
    """Walks that many mismatched robots, and a third as many nominal ones."""
    rng = np.random.default_rng([seed, _RANDOM_STREAM])
    nominal_robots = max(1, robots // 3)
    scenarios = [NOMINAL] * nominal_robots + [draw_scenario(rng, profile, severity=severity) for _ in range(robots)]
    episodes = [Episode(scenario, draw_script(rng, profile, _WALK_S), row) for row, scenario in enumerate(scenarios)]
    assessor = Assessor(profile, models)
    pipeline = Pipeline(profile, calibrator=Calibrator(profile), assessor=assessor)
    trace = rollout(pipeline, episodes, _WALK_S, lambda *_: vars(assessor.encoding))

    settled = slice(2 * profile.stride_steps, None)
    up = trace["up"][:, settled]
    latent = trace["latent"][:, settled][up]
    deviation = trace["deviation"][:, settled][up]
    _, _, directions = np.linalg.svd(latent, full_matrices=False)
    axes = directions[:3].T  # (Z, 3)

    nominal_rows = rng.choice(up[:nominal_robots].sum(), _POINTS)  # the nominal robots' rows come first
    axes = axes / (latent[nominal_rows] @ axes).std(axis=0)  # so that nominal walking is a round cloud
    empty_map = LatentMap(axes, np.empty((0, 3)))
    return LatentMap(axes, empty_map.place(latent[nominal_rows], deviation[nominal_rows]))
