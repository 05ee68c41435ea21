"""A fine-tuned policy's profile, and how it does in the twin."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from biped_adapt.core.storage import replacing
from biped_adapt.evaluation.episode import Episode
from biped_adapt.evaluation.metrics import velocity_errors
from biped_adapt.evaluation.rollout import rollout
from biped_adapt.pipeline import Pipeline
from biped_adapt.robot.profile import Profile
from biped_adapt.sim.scenario import Scenario
from biped_adapt.sim.scripts import draw_script

_WALKS = 8
_WALK_S = 15.0
_SETTLING_S = 2.0  # at the start of a walk, which is not scored
_RANDOM_STREAM = 6  # keeps these commands apart from others that are drawn from the same seed
_HEADING = "# From `biped-adapt finetune`. With policy.new_column at 0, this is the original. Keys: docs/files.md\n"


def write_profile(original: Profile, policy: Path, path: Path) -> None:
    """Writes the original profile with the tuned `policy`. It names no models, since those were of the old policy."""
    keys: dict[str, Any] = {"version": original.file.version}
    keys |= original.file.model_dump(mode="json", exclude_unset=True, exclude={"models"})

    folder = path.resolve().parent
    keys["description"] = os.path.relpath(original.description_path, folder)
    keys["policy"]["file"] = os.path.relpath(policy.resolve(), folder)
    keys["policy"]["new_column"] = 1

    text = yaml.safe_dump(keys, sort_keys=False, default_flow_style=None, allow_unicode=True, width=140)
    with replacing(path) as scratch:
        scratch.write_text(_HEADING + text, "utf-8")


def compare(profiles: list[Profile], twin: Scenario, seed: int) -> list[tuple[float, int]]:
    """Each profile's mean velocity error in m/s and its number of falls, on the same random commands."""
    rng = np.random.default_rng([seed, _RANDOM_STREAM])
    episodes = [Episode(twin, draw_script(rng, profiles[0], _WALK_S), row) for row in range(_WALKS)]

    results = []
    for profile in profiles:
        trace = rollout(Pipeline(profile), episodes, _WALK_S)
        errors = velocity_errors(trace, profile, _SETTLING_S, _WALK_S - profile.stride)
        without_falls = errors[np.isfinite(errors)]
        mean_error = float(without_falls.mean()) if len(without_falls) else np.inf
        results.append((mean_error, len(errors) - len(without_falls)))
    return results
