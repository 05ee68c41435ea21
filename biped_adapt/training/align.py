"""Aligns the behavior encoder with a robot's own sensors, from recordings of that robot walking well.

A small head is put on the encoder's latent. A classifier tries to tell the recordings from simulated nominal
walks, and its reversed gradient trains the head, along with matching their means and covariances. Simulated
mismatch is laid over the recordings and must come through unchanged, or the head would hide every fault.
That mismatch is left uncalibrated, since too little would be left of it otherwise.
"""

import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, smooth_l1_loss

from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.robot.models import MANIFEST, Models, write_manifest
from biped_adapt.robot.profile import Profile
from biped_adapt.sim.distribution import draw_scenario
from biped_adapt.sim.scenario import NOMINAL
from biped_adapt.sim.scripts import draw_script
from biped_adapt.training.networks import export, fit, mlp, reverse_gradient, seed_torch, tensor
from biped_adapt.twin.encodings import Encodings, encode_simulation

LARGEST_DEVIATION = 2.0  # a median beyond which the cause is no sensor
_HELD_OUT, _STRETCH = 4, 40  # every fourth stretch of that many windows
_NOMINAL_WALKS = 4
_MISMATCHED_WALKS = 24
_LONGEST_S = 40.0
_MISMATCHED_S = 10.0
_CLEAR_MISMATCH = 2.0


@dataclass(frozen=True)
class Outcome:
    """Shares of windows with a deviation over 1."""

    alarms_before: float
    alarms_after: float
    detected: float  # of simulated mismatch that is clear without the recording's sensors


def _whitening(encodings: Encodings) -> Array:
    """W for which the deviation is |latent W|. The stored encoder does not give it away, so it is solved for."""
    latent = encodings.latent.astype(float)
    size = encodings.latent.shape[1]
    rows, columns = np.triu_indices(size)
    products = latent[:, rows] * latent[:, columns] / encodings.deviation[:, None] ** 2
    form = np.zeros((size, size))
    form[rows, columns] = np.linalg.lstsq(products, np.ones(len(latent)), rcond=None)[0]
    strengths, axes = np.linalg.eigh((form + form.T) / 2)
    return axes * np.sqrt(np.maximum(strengths, 1e-4 * strengths.max()))


class _Head(torch.nn.Module):
    """Works in whitened coordinates. What it takes away is bounded, so a large deviation always shows."""

    def __init__(self, whitening: Array, center: Tensor) -> None:
        super().__init__()
        self.whitening = tensor(whitening)
        self._coloring = tensor(np.linalg.inv(whitening))
        size = len(whitening)
        self.shift = torch.nn.Parameter(center @ self.whitening)
        self.linear = mlp(size, size, output_gain=0.01)
        self.classifier = mlp(size, 32, 1)
        self.threshold = torch.ones(())

    def align(self, white: Tensor) -> Tensor:
        centered = white - self.shift
        change = self.linear(centered)
        return centered + change / (1 + centered.square().sum(-1, keepdim=True) ** 2 / 4)

    def forward(self, latent: Tensor, novelty: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        white = self.align(latent @ self.whitening)
        return white @ self._coloring, white.square().sum(-1).sqrt() / self.threshold, novelty * 1


def _train(head: _Head, recorded: Tensor, nominal: Tensor, faults: Tensor, steps: int) -> None:
    mean = nominal.mean(0)
    covariance = torch.cov(nominal.T)
    domains = torch.cat([torch.ones(128), torch.zeros(128)])

    def some(rows: Tensor) -> Tensor:
        return rows[torch.randint(len(rows), (128,))]

    def loss() -> Tensor:
        aligned = head.align(recorded)
        plain = some(recorded)
        fault = some(faults)
        moments = (aligned.mean(0) - mean).square().sum() + (
            torch.cov(aligned.T) - covariance
        ).square().sum() / covariance.trace()
        guesses = head.classifier(5 * torch.cat([reverse_gradient(some(aligned)), some(nominal)]))[:, 0]
        kept = smooth_l1_loss(head.align(plain + fault), head.align(plain).detach() + fault, reduction="sum") / 128
        return 3 * moments + 0.05 * binary_cross_entropy_with_logits(guesses, domains) + 0.2 * kept

    fit(head, loss, steps, rate=3e-3, decay=0.3)


def _append(head: _Head, encoder: Path) -> None:
    model = onnx.load(str(encoder))
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "head.onnx"
        export(head, path, {"raw_latent": len(head.whitening), "raw_novelty": 0}, ["latent", "deviation", "novelty"])
        tail = onnx.load(str(path))
    prefix = f"unaligned{len(model.graph.node)}/"
    joints = [(f"{prefix}latent", "raw_latent"), (f"{prefix}novelty", "raw_novelty")]
    merged = onnx.compose.merge_models(
        onnx.compose.add_prefix(model, prefix), tail, joints, outputs=["latent", "deviation", "novelty"]
    )
    onnx.save(merged, str(encoder))


def align(
    profile: Profile,
    models: Models,
    walks: Sequence[tuple[Encodings, Array]],
    folder: Path,
    command: str,
    seed: int,
    steps: int = 600,
) -> Outcome:
    """Writes a copy of `models` with the aligned encoder into the new `folder`. It has no verdict yet."""
    seed_torch(seed)
    latent, before = (np.concatenate([vars(walk)[name] for walk, _ in walks]) for name in ("latent", "deviation"))
    if (median := np.median(before)) > LARGEST_DEVIATION:
        raise BipedAdaptError(
            f"the recorded gait is far from the simulated one (deviation {median:.1f}), and aligning would hide that; "
            "`biped-adapt identify` looks for the cause"
        )
    rng = np.random.default_rng(seed)
    scripts = [script for _, script in walks]
    nominal = encode_simulation(
        profile, models, [NOMINAL] * _NOMINAL_WALKS, scripts, min(scripts[0][-1, 0], _LONGEST_S)
    )
    scenarios = [draw_scenario(rng, profile) for _ in range(_MISMATCHED_WALKS)]
    drawn = [draw_script(rng, profile, _MISMATCHED_S) for _ in scenarios]
    faulty = encode_simulation(profile, models, scenarios, drawn, _MISMATCHED_S, calibrated=False)
    whitening = _whitening(
        Encodings(*(np.concatenate(pair) for pair in zip(vars(nominal).values(), vars(faulty).values(), strict=True)))
    )
    held_out = np.arange(len(latent)) // _STRETCH % _HELD_OUT == _HELD_OUT - 1
    recorded = tensor(latent @ whitening)
    faults = tensor(faulty.latent[faulty.deviation > _CLEAR_MISMATCH] @ whitening)
    head = _Head(whitening, tensor(latent[~held_out].mean(axis=0)))
    _train(head, recorded[~held_out], tensor(nominal.latent @ whitening), faults, steps)

    unseen = head.align(recorded[held_out]).norm(dim=1)
    head.threshold = unseen.quantile(0.99).clamp(min=1.0)
    overlaid = head.align(recorded[torch.randint(len(recorded), (len(faults),))] + faults).norm(dim=1)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".aligning-", dir=folder.parent) as scratch:
        copy = Path(shutil.copytree(models.folder, Path(scratch) / "models", copy_function=shutil.copyfile))
        _append(head, copy / "encoder.onnx")
        (copy / MANIFEST).unlink()
        manifest = models.manifest
        fingerprint = np.array(manifest.policy_fingerprint)
        history = f"{manifest.command}; {command}"
        write_manifest(copy, profile, fingerprint, history, seed, manifest.calibration, manifest.replaces)
        copy.replace(folder)
    after = head.align(recorded).norm(dim=1)
    return Outcome(
        float((before > 1).mean()), *(float((part > head.threshold).float().mean()) for part in (after, overlaid))
    )
