"""What the behavior encoder makes of a recording, and of simulated robots that are given the same commands."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from biped_adapt.adaptation.behavior import BehaviorAdapter, BehaviorParameters
from biped_adapt.adaptation.encoder import BehaviorEncoder
from biped_adapt.adaptation.gait import GaitFeatures
from biped_adapt.adaptation.history import block_steps
from biped_adapt.control.estimator import StateEstimator
from biped_adapt.evaluation.rollout import Episode, rollout
from biped_adapt.pipeline import Pipeline
from biped_adapt.recording.reader import Bag
from biped_adapt.robot.errors import FileError
from biped_adapt.robot.models import Models
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import Array
from biped_adapt.sim.scenario import Scenario
from biped_adapt.twin.walk import SHORTEST_S, walking_steps


@dataclass(frozen=True)
class Encodings:
    """One for each block of walking."""

    latent: Array  # (N, Z)
    deviation: Array  # (N,)


def encode_recording(bag: Bag, profile: Profile, models: Models) -> tuple[Encodings, Array]:
    """And the commands that the policy was given, as a script."""
    estimator, encoder, block = StateEstimator(profile), BehaviorEncoder(profile, models), block_steps(profile)
    settled, walked, last, found, script = GaitFeatures(profile).command_steps, 0, 0, [], []
    for index, step in enumerate(walking_steps(bag, profile)):
        walked = walked + 1 if 0 < (step.stamp - last) * 1e-9 < 2.5 * profile.period else 0
        state = estimator.step(step.sensors)
        if step.told is None:
            continue
        if step.adjustment is not None and np.abs(step.adjustment.vector()).max() > 0.01:
            raise FileError(bag.path, "was walked with adapted gains; record with --adapt off")
        last = step.stamp
        encoder.step(state, step.told)
        script.append([index * profile.period, *step.told.command[0]])
        if walked >= settled and walked % block == 0:
            found.append(encoder.encode())
    if len(found) * block * profile.period < SHORTEST_S / 2:
        raise FileError(bag.path, "has too little of policy/command, which the policy publishes in a walk")
    return Encodings(np.vstack([e.latent for e in found]), np.hstack([e.deviation for e in found])), np.array(script)


def encode_simulation(
    profile: Profile, models: Models, scenarios: Sequence[Scenario], scripts: Sequence[Array], duration_s: float
) -> Encodings:
    observer = BehaviorAdapter(profile, models, BehaviorParameters(enabled=False))
    episodes = [Episode(scenario, scripts[row % len(scripts)], row) for row, scenario in enumerate(scenarios)]
    trace = rollout(Pipeline(profile, observer), episodes, duration_s, lambda *_: vars(observer.encoding))
    ticks = slice(GaitFeatures(profile).command_steps, None, block_steps(profile))
    up = trace["up"][:, ticks]
    return Encodings(trace["latent"][:, ticks][up], trace["deviation"][:, ticks][up])
