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
_POINTS = 150


def chart_latent_space(
    profile: Profile, models: Models, seed: int, robots: int = 24, severity: float = 1.0
) -> LatentMap:
    """Walks that many mismatched robots, and a third as many nominal ones."""
    rng = np.random.default_rng([seed, 4])
    healthy = max(1, robots // 3)
    scenarios = [NOMINAL] * healthy + [draw_scenario(rng, profile, severity=severity) for _ in range(robots)]
    episodes = [Episode(scenario, draw_script(rng, profile, _WALK_S), row) for row, scenario in enumerate(scenarios)]
    observer = Assessor(profile, models)
    pipeline = Pipeline(profile, calibrator=Calibrator(profile), assessor=observer)
    trace = rollout(pipeline, episodes, _WALK_S, lambda *_: vars(observer.encoding))
    latent, deviation, up = (trace[name][:, 2 * profile.stride_steps :] for name in ("latent", "deviation", "up"))
    axes = np.linalg.svd(latent[up], full_matrices=False)[2][:3].T
    shown = rng.choice(up[:healthy].sum(), _POINTS)
    latent = latent[up][shown]
    deviation = deviation[up][shown]
    axes = axes / (latent @ axes).std(axis=0)  # so that nominal walking is a round cloud
    return LatentMap(axes, LatentMap(axes, np.empty((0, 3))).place(latent, deviation))
