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
from biped_adapt.training.recipe import Recipe, Stage, join

_WALKS = 144
_WALK_S = 8.0
_STEPS_APART = 4  # between the scans that are kept, since neighbors are nearly the same
_STAIRS_SHARE = 0.85  # of the walks. The others are on slopes and bumps
_NOISY_SHARE = 0.4  # of the maps: more than among robots, since those maps have the most to teach
_NOISE_RANGE_M = (0.02, 0.2)
_SPEED_SHARES = (0.4, 0.9)  # of the highest forward command, so that the robot gets to the stairs

_WIDTH = 16  # channels of the hidden layers
_DILATIONS = (1, 2, 3, 1)  # together they see 7 points to each side

_TRAINING_STEPS = 2000
_BATCH = 48
_HUBER_M = 0.02  # beyond which an error counts by its size, so that an unsure edge is placed and not blurred
_HELD_OUT_SHARE = 0.15


@dataclass(frozen=True)
class Pairs(Table):
    """M scans of N points."""

    inputs: Tensor  # (M, CHANNELS x N)
    freedom: Tensor  # (M, N) by how much a point may be changed, m
    target: Tensor  # (M, N) the true scan minus the corrected one, m


class _Network(nn.Module):
    """Residual dilated convolutions over the scan's grid. They give a change of each height, in units of `UNIT_M`."""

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
        """(M, N) what is left of the scans' errors, when the change is limited as it is on the robot."""
        change_m = torch.clamp(UNIT_M * self(pairs.inputs), -pairs.freedom, pairs.freedom)
        return change_m - pairs.target


def _draw_episode(rng: np.random.Generator, job: Exploration) -> Episode:
    ground = with_random_stairs if rng.random() < _STAIRS_SHARE else with_random_ground
    scenario = ground(rng, NOMINAL)
    if rng.random() < _NOISY_SHARE:
        scenario = scenario.model_copy(update={"map_noise_m": rng.uniform(*_NOISE_RANGE_M)})

    script = draw_script(rng, job.profile, job.duration_s)
    script[:, 1] = rng.uniform(*_SPEED_SHARES, len(script)) * job.profile.command_max[0]
    return Episode(scenario, script, int(rng.integers(2**31)))


def walk_with_scans(job: Exploration) -> Trace:
    """The columns of `Pairs`. A scan is made for the step after, so it is paired with that step's truth."""
    rng = np.random.default_rng(job.seed)
    scanner = Scanner(job.profile)
    pipeline = Pipeline(job.profile, scanner=scanner)

    def probe(step: Step, truth: Truth, plant: Plant) -> dict[str, Array]:
        true = scanner.grid.to_image(true_scan(scanner.grid, plant, truth))
        if pipeline.scan is None:  # the first step has no map yet
            return {"true": true, "scan": true, "freedom": true, "inputs": np.stack([true] * CHANNELS, axis=1)}
        return {"true": true} | vars(scanner.draft())

    episodes = [_draw_episode(rng, job) for _ in range(job.robots)]
    trace = rollout(pipeline, episodes, job.duration_s, probe)

    when_made = np.s_[:, 1:-1:_STEPS_APART]
    when_used = np.s_[:, 2::_STEPS_APART]
    columns = {
        "inputs": trace["inputs"][when_made],
        "freedom": trace["freedom"][when_made],
        "target": trace["true"][when_used] - trace["scan"][when_made],
    }
    up = trace["up"][when_used]
    return {name: column[up].reshape(up.sum(), -1) for name, column in columns.items()}


def _mean_rms(errors: Tensor) -> Tensor:
    return errors.square().mean(1).sqrt().mean()


def train_translator(recipe: Recipe, folder: Path) -> None:
    """Writes it into the folder, but only if it beats the geometric correction on walks that it has not seen."""
    template = Exploration(recipe.profile, _WALK_S, command_jitter=0.0)
    columns = join(recipe.walk(Stage.SCANS, _WALKS, template, walk_with_scans))
    pairs = Pairs(**{name: tensor(column) for name, column in columns.items()})
    held_out_count = max(1, round(_HELD_OUT_SHARE * len(pairs)))
    held_out_rows, training_rows = torch.arange(len(pairs)).tensor_split([held_out_count])
    network = _Network(ScanGrid(recipe.profile).shape)

    def loss() -> Tensor:
        rows = training_rows[torch.randint(len(training_rows), (_BATCH,))]
        errors_m = network.errors_m(pairs[rows])
        return nn.functional.smooth_l1_loss(errors_m, torch.zeros_like(errors_m), beta=_HUBER_M) / UNIT_M

    fit(network, loss, recipe.amount(_TRAINING_STEPS), rate=6e-3)

    held_out = pairs[held_out_rows]
    before_m = _mean_rms(held_out.target)
    after_m = _mean_rms(network.errors_m(held_out))
    recipe.announce(
        f"the scan's error is {1000 * before_m:.0f} mm without the translator, and {1000 * after_m:.0f} with"
    )
    if after_m < before_m:
        export(network, folder / f"{NETWORK}.onnx", {"draft": pairs.inputs.shape[1]}, ["change"])
