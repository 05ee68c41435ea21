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

LARGEST_DEVIATION = 2.0  # a recording's median deviation beyond which the cause is no sensor
_CLEAR_MISMATCH = 2.0  # the deviation from which a simulated window is one that must still be detected

_NOMINAL_WALKS = 4
_LONGEST_S = 40.0  # of a nominal walk, which otherwise lasts as long as the first recording
_MISMATCHED_WALKS = 24
_MISMATCHED_S = 10.0

# Neighboring windows overlap, so whole segments are held out of the training. They then set the threshold.
_SEGMENT_WINDOWS = 40
_HELD_OUT_EVERY = 4

_BATCH = 128
_CLASSIFIER_INPUT_SCALE = 5  # a nominal latent is shorter than one, over all of its whitened dimensions
# The weights of the loss's terms.
_MOMENT_WEIGHT = 3
_CLASSIFIER_WEIGHT = 0.05
_MISMATCH_WEIGHT = 0.2


@dataclass(frozen=True)
class Outcome:
    """Shares of windows with a deviation over 1."""

    alarms_before: float
    alarms_after: float
    detected: float  # of clear simulated mismatch, when it is laid over the recordings


def _whitening(encodings: Encodings) -> Array:
    """W (Z, Z) for which the deviation is |latent W|. The stored encoder does not expose it, so it is solved for.

    deviation^2 = latent W W' latent' is linear in the entries of W W', which least squares therefore finds.
    """
    latent = encodings.latent.astype(float)
    size = latent.shape[1]
    rows, columns = np.triu_indices(size)
    products = latent[:, rows] * latent[:, columns] / encodings.deviation[:, None] ** 2
    upper_triangle = np.zeros((size, size))
    upper_triangle[rows, columns] = np.linalg.lstsq(products, np.ones(len(latent)), rcond=None)[0]

    eigenvalues, eigenvectors = np.linalg.eigh((upper_triangle + upper_triangle.T) / 2)
    eigenvalues = np.maximum(eigenvalues, 1e-4 * eigenvalues.max())  # so that W has an inverse
    return eigenvectors * np.sqrt(eigenvalues)


class _Head(torch.nn.Module):
    """Corrects the whitened latent z by a shift, and by a linear map that fades out with distance:

        aligned = x + linear(x) / (1 + |x|^4 / 4)        x = z - shift

    What it takes away is bounded, so a large deviation always shows.
    """

    def __init__(self, whitening: Array, center: Tensor) -> None:
        super().__init__()
        size = len(whitening)
        self.whitening = tensor(whitening)
        self._unwhitening = tensor(np.linalg.inv(whitening))
        self.shift = torch.nn.Parameter(center @ self.whitening)
        self.linear = mlp(size, size, output_gain=0.01)
        self.classifier = mlp(size, 32, 1)
        self.threshold = torch.ones(())
        """The length of an aligned latent that counts as a deviation of 1."""

    def align(self, whitened: Tensor) -> Tensor:
        centered = whitened - self.shift
        change = self.linear(centered)
        return centered + change / (1 + centered.square().sum(-1, keepdim=True) ** 2 / 4)

    def forward(self, latent: Tensor, novelty: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The encoder's three outputs. The novelty is unchanged, and the product makes it an output of its own."""
        aligned = self.align(latent @ self.whitening)
        return aligned @ self._unwhitening, aligned.square().sum(-1).sqrt() / self.threshold, novelty * 1

    def alarm_share(self, whitened: Tensor) -> float:
        """The share of those latents that have a deviation over 1 once they are aligned."""
        return float((self.align(whitened).norm(dim=1) > self.threshold).float().mean())


def _sample(rows: Tensor, count: int = _BATCH) -> Tensor:
    return rows[torch.randint(len(rows), (count,))]


def _train(head: _Head, recorded: Tensor, nominal: Tensor, mismatched: Tensor, steps: int) -> None:
    """All three are whitened latents, (N, Z). The last two are simulated."""
    nominal_mean = nominal.mean(0)
    nominal_covariance = torch.cov(nominal.T)
    is_recorded = torch.cat([torch.ones(_BATCH), torch.zeros(_BATCH)])

    def loss() -> Tensor:
        aligned = head.align(recorded)
        healthy = _sample(recorded)
        mismatch = _sample(mismatched)

        mean_loss = (aligned.mean(0) - nominal_mean).square().sum()
        covariance_loss = (torch.cov(aligned.T) - nominal_covariance).square().sum() / nominal_covariance.trace()
        moment_loss = mean_loss + covariance_loss

        both_domains = torch.cat([reverse_gradient(_sample(aligned)), _sample(nominal)])
        log_odds = head.classifier(_CLASSIFIER_INPUT_SCALE * both_domains)[:, 0]
        classifier_loss = binary_cross_entropy_with_logits(log_odds, is_recorded)

        overlaid = head.align(healthy + mismatch)
        unchanged = head.align(healthy).detach() + mismatch
        mismatch_loss = smooth_l1_loss(overlaid, unchanged, reduction="sum") / _BATCH
        return _MOMENT_WEIGHT * moment_loss + _CLASSIFIER_WEIGHT * classifier_loss + _MISMATCH_WEIGHT * mismatch_loss

    fit(head, loss, steps, rate=3e-3, decay=0.3)


def _append_to_encoder(head: _Head, path: Path) -> None:
    """Rewrites the encoder's ONNX file, so that its outputs pass through the head."""
    outputs = ["latent", "deviation", "novelty"]
    with tempfile.TemporaryDirectory() as scratch:
        head_path = Path(scratch) / "head.onnx"
        export(head, head_path, {"raw_latent": len(head.whitening), "raw_novelty": 0}, outputs)
        exported_head = onnx.load(str(head_path))

    encoder = onnx.load(str(path))
    prefix = f"unaligned{len(encoder.graph.node)}/"  # a new one each time, since an encoder may be aligned again
    connections = [(f"{prefix}latent", "raw_latent"), (f"{prefix}novelty", "raw_novelty")]
    renamed_encoder = onnx.compose.add_prefix(encoder, prefix)
    onnx.save(onnx.compose.merge_models(renamed_encoder, exported_head, connections, outputs=outputs), str(path))


def _simulate(profile: Profile, models: Models, scripts: list[Array], seed: int) -> tuple[Encodings, Encodings]:
    """Nominal robots under the recorded commands, and uncalibrated mismatched ones under random commands."""
    duration_s = min(scripts[0][-1, 0], _LONGEST_S)
    nominal = encode_simulation(profile, models, [NOMINAL] * _NOMINAL_WALKS, scripts, duration_s)

    rng = np.random.default_rng(seed)
    scenarios = [draw_scenario(rng, profile) for _ in range(_MISMATCHED_WALKS)]
    random_scripts = [draw_script(rng, profile, _MISMATCHED_S) for _ in scenarios]
    mismatched = encode_simulation(profile, models, scenarios, random_scripts, _MISMATCHED_S, calibrated=False)
    return nominal, mismatched


def _write_models(head: _Head, profile: Profile, models: Models, folder: Path, command: str, seed: int) -> None:
    """The folder appears only once it is complete."""
    manifest = models.manifest
    fingerprint = np.array(manifest.policy_fingerprint)
    history = f"{manifest.command}; {command}"

    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".aligning-", dir=folder.parent) as scratch:
        copy = Path(shutil.copytree(models.folder, Path(scratch) / "models", copy_function=shutil.copyfile))
        _append_to_encoder(head, copy / "encoder.onnx")
        (copy / MANIFEST).unlink()
        write_manifest(copy, profile, fingerprint, history, seed, manifest.calibration, manifest.replaces)
        copy.replace(folder)


def align(
    profile: Profile,
    models: Models,
    walks: Sequence[tuple[Encodings, Array]],
    folder: Path,
    command: str,
    seed: int,
    steps: int = 600,
) -> Outcome:
    """Writes a copy of `models` with the aligned encoder into the new `folder`. It has no verdict yet.

    `walks` are results of `encode_recording`, and `command` is the command line to note in the manifest.
    """
    seed_torch(seed)
    recordings = Encodings.concatenate([encodings for encodings, _ in walks])
    median = np.median(recordings.deviation)
    if median > LARGEST_DEVIATION:
        raise BipedAdaptError(
            f"the recorded gait is far from the simulated one (deviation {median:.1f}), and aligning would hide that; "
            "`biped-adapt identify` looks for the cause"
        )

    nominal, mismatched = _simulate(profile, models, [script for _, script in walks], seed)
    whitening = _whitening(Encodings.concatenate([nominal, mismatched]))
    recorded = tensor(recordings.latent @ whitening)
    clear_mismatch = tensor(mismatched.latent[mismatched.deviation > _CLEAR_MISMATCH] @ whitening)

    segment = np.arange(len(recorded)) // _SEGMENT_WINDOWS
    held_out = segment % _HELD_OUT_EVERY == _HELD_OUT_EVERY - 1
    head = _Head(whitening, center=tensor(recordings.latent[~held_out].mean(axis=0)))
    _train(head, recorded[~held_out], tensor(nominal.latent @ whitening), clear_mismatch, steps)
    # As in the encoder, 1.0 is the 99th percentile of healthy walking. The threshold is only ever raised.
    head.threshold = head.align(recorded[held_out]).norm(dim=1).quantile(0.99).clamp(min=1.0)

    overlaid = _sample(recorded, len(clear_mismatch)) + clear_mismatch
    _write_models(head, profile, models, folder, command, seed)
    return Outcome(
        alarms_before=float((recordings.deviation > 1).mean()),
        alarms_after=head.alarm_share(recorded),
        detected=head.alarm_share(overlaid),
    )
