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


def write_profile(original: Profile, policy: Path, path: Path) -> None:
    """The original's adaptation models are of another policy, so it names none."""
    keys: dict[str, Any] = {"version": original.file.version} | original.file.model_dump(
        mode="json", exclude_unset=True, exclude={"models"}
    )
    keys["description"] = os.path.relpath(original.description_path, path.resolve().parent)
    keys["policy"] |= {"file": os.path.relpath(policy.resolve(), path.resolve().parent), "new_column": 1}
    text = yaml.safe_dump(keys, sort_keys=False, default_flow_style=None, allow_unicode=True, width=140)
    heading = "# From `biped-adapt finetune`. With policy.new_column at 0, this is the original. Keys: docs/files.md\n"
    with replacing(path) as scratch:
        scratch.write_text(heading + text, "utf-8")


def compare(profiles: list[Profile], twin: Scenario, seed: int) -> list[tuple[float, int]]:
    """Each one's mean velocity error and falls, on the same random commands."""
    rng = np.random.default_rng([seed, 6])
    results = []
    episodes = [Episode(twin, draw_script(rng, profiles[0], _WALK_S), row) for row in range(_WALKS)]
    for profile in profiles:
        errors = velocity_errors(rollout(Pipeline(profile), episodes, _WALK_S), profile, 2.0, _WALK_S - profile.stride)
        stayed = errors[np.isfinite(errors)]
        results.append((float(stayed.mean()) if len(stayed) else np.inf, len(errors) - len(stayed)))
    return results
