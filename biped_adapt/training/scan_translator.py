"""Trains the translator of `perception/translator.py`, on pairs of corrected and true scans."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from biped_adapt.core.arrays import Array
from biped_adapt.evaluation.episode import Episode
from biped_adapt.evaluation.exploration import Exploration
from biped_adapt.evaluation.rollout import Trace, rollout
from biped_adapt.evaluation.seeing import true_scan
from biped_adapt.perception.scanner import Scanner
from biped_adapt.perception.translator import CHANNELS, NETWORK, UNIT_M
from biped_adapt.pipeline import Pipeline, Step
from biped_adapt.robot.scan_grid import ScanGrid
from biped_adapt.sim.distribution import with_random_ground, with_random_stairs
from biped_adapt.sim.plant import Plant, Truth
from biped_adapt.sim.scenario import NOMINAL
from biped_adapt.sim.scripts import draw_script
from biped_adapt.training.networks import Table, export, fit, tensor
from biped_adapt.training.recipe import Recipe, join

_WALKS = 144
_WALK_S = 8.0
_STEPS = 2000
_BATCH = 48
_STAGE = 8  # among the seeds of `prepare`
_EVERY = 4  # steps, since neighbors are nearly the same
_STAIRS_SHARE = 0.85  # the others walk on slopes and bumps
_NOISY_SHARE, _NOISE_M = 0.4, (0.02, 0.2)  # more than among robots, since those maps have the most to teach
_WIDTH, _DILATIONS = 16, (1, 2, 3, 1)  # together they see 7 points to each side
_HUBER_M = 0.02  # beyond which an error counts by its size, so that an unsure edge is placed and not blurred
_HELD_OUT_SHARE = 0.15


@dataclass(frozen=True)
class Pairs(Table):
    inputs: Tensor  # (M, CHANNELS x N)
    freedom: Tensor  # (M, N) by how much a point may be changed, m
    lacking: Tensor  # (M, N) the true scan less the corrected one, m


class _Network(nn.Module):
    def __init__(self, shape: tuple[int, int]) -> None:
        super().__init__()
        self._shape = shape
        self.first = nn.Conv2d(CHANNELS, _WIDTH, 1)
        self.last = nn.Conv2d(_WIDTH, 1, 1)
        self.hidden = nn.ModuleList(nn.Conv2d(_WIDTH, _WIDTH, 3, padding=each, dilation=each) for each in _DILATIONS)
        nn.init.zeros_(self.last.weight)

    def forward(self, inputs: Tensor) -> Tensor:
        features = self.first(inputs.reshape(-1, CHANNELS, *self._shape))
        for layer in self.hidden:
            features = features + layer(features).relu()
        return self.last(features).flatten(1)

    def errors_m(self, pairs: Pairs) -> Tensor:
        return torch.clamp(UNIT_M * self(pairs.inputs), -pairs.freedom, pairs.freedom) - pairs.lacking


def _episode(rng: np.random.Generator, job: Exploration) -> Episode:
    ground = with_random_stairs if rng.random() < _STAIRS_SHARE else with_random_ground
    scenario = ground(rng, NOMINAL)
    if rng.random() < _NOISY_SHARE:
        scenario = scenario.model_copy(update={"map_noise_m": rng.uniform(*_NOISE_M)})
    script = draw_script(rng, job.profile, job.duration_s)
    script[:, 1] = rng.uniform(0.4, 0.9, len(script)) * job.profile.command_max[0]  # so that it gets to the stairs
    return Episode(scenario, script, int(rng.integers(2**31)))


def walk_with_scans(job: Exploration) -> Trace:
    """The columns of `Pairs`. A scan is made for the step after, so it is paired with that step's truth."""
    rng = np.random.default_rng(job.seed)
    scanner = Scanner(job.profile)

    def probe(step: Step, truth: Truth, plant: Plant) -> dict[str, Array]:
        true = scanner.grid.to_image(true_scan(scanner.grid, plant, truth))
        if pipeline.scan is None:  # the first step has no map yet
            return {"true": true, "scan": true, "freedom": true, "inputs": np.stack([true] * CHANNELS, axis=1)}
        return {"true": true} | vars(scanner.draft())

    pipeline = Pipeline(job.profile, scanner=scanner)
    trace = rollout(pipeline, [_episode(rng, job) for _ in range(job.robots)], job.duration_s, probe)
    made = np.s_[:, 1:-1:_EVERY]
    shown = np.s_[:, 2::_EVERY]
    up = trace["up"][shown]
    columns = {"inputs": trace["inputs"][made], "freedom": trace["freedom"][made]}
    columns["lacking"] = trace["true"][shown] - trace["scan"][made]
    return {name: column[up].reshape(up.sum(), -1) for name, column in columns.items()}


def train_translator(recipe: Recipe, folder: Path) -> None:
    """Writes it into the folder, unless it does not beat the geometric correction on walks that it has not seen."""
    columns = join(
        recipe.walk(_STAGE, _WALKS, Exploration(recipe.profile, _WALK_S, command_jitter=0.0), walk_with_scans)
    )
    pairs = Pairs(**{name: tensor(column) for name, column in columns.items()})
    held_out, fitted = torch.arange(len(pairs)).tensor_split([max(1, round(_HELD_OUT_SHARE * len(pairs)))])
    network = _Network(ScanGrid(recipe.profile).shape)

    def loss() -> Tensor:
        errors_m = network.errors_m(pairs[fitted[torch.randint(len(fitted), (_BATCH,))]])
        return nn.functional.smooth_l1_loss(errors_m, torch.zeros_like(errors_m), beta=_HUBER_M) / UNIT_M

    fit(network, loss, recipe.amount(_STEPS), rate=6e-3)
    unseen = pairs[held_out]
    before_m, after_m = (errors.square().mean(1).sqrt().mean() for errors in (unseen.lacking, network.errors_m(unseen)))
    recipe.announce(
        f"the scan's error is {1000 * before_m:.0f} mm without the translator, and {1000 * after_m:.0f} with"
    )
    if after_m < before_m:
        export(network, folder / f"{NETWORK}.onnx", {"draft": pairs.inputs.shape[1]}, ["change"])
