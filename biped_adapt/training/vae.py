"""The augmented VAE: a latent space that describes how the robot walks, not how that is measured."""

from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, smooth_l1_loss

from biped_adapt.training.networks import export, fit, mlp, reverse_gradient
from biped_adapt.training.strides import DOMAINS, IMU_SIGNALS, SPIN_SIGNALS, Strides

LATENT = 32  # dimensions, Z
_BATCH = 96
_INITIAL_LOG_VARIANCE = -4  # so that at first the sampling noise does not drown the latent
_COVARIANCE_FLOOR = 0.02  # as a share of the mean variance. Without it, unused directions would rule the deviation
_NORMAL_QUANTILE = 0.99  # at which the deviation and the novelty are 1.0

# The weights of the loss's terms, against 1 for the reconstruction.
_KL_WEIGHT = 0.002
_DESCRIPTOR_WEIGHT = 0.5
_CLASSIFIER_WEIGHT = 0.05
_INVARIANCE_WEIGHT = 8


def _descriptors(strides: Strides) -> Tensor:
    """(N, D): how the true posture, lean and each joint's swing differ from the expected, and the velocity error."""
    posture_and_lean = strides.true[:, 0, :-SPIN_SIGNALS]
    swing = strides.true[:, 1:, :-IMU_SIGNALS].norm(dim=1)
    return torch.cat([posture_and_lean, swing, strides.velocity_error], dim=1)


class GaitVAE(torch.nn.Module):
    """A variational autoencoder of strides, after the idea of Chen, Du, Zhou et al. (2026). Its loss is a sum of:

        reconstruction    of the plain stride, from the latent of the stride in any domain
        KL divergence     from a unit Gaussian
        descriptors       of the true gait, which a head predicts from the latent
        classifier        of the domain, whose reversed gradient removes the domain from the latent
        invariance        the latent's variance among the domains, over its variance among the strides

    The last three are the augmentation. With the posterior's mean z, the exported network gives

        latent = z - center        deviation = |latent whitening|        novelty = RMS reconstruction error / usual one

    where the center and the whitening are those of nominal walking. So the deviation is a Mahalanobis distance.
    """

    def __init__(self, strides: Strides) -> None:
        super().__init__()
        self.width = strides.measured.shape[-1]

        # The geometric mean of a coefficient's own spread and its signal's: small harmonics count, but for less.
        signals = strides.true.shape[-1]
        coefficient_spread = strides.measured.flatten(0, 1).std(0).reshape(-1, signals)
        signal_spread = coefficient_spread.square().mean(0).sqrt()
        self._spread = (coefficient_spread * signal_spread).sqrt().flatten() + 1e-3

        self.linear = torch.nn.Linear(self.width, LATENT, bias=False)
        self.encoder = mlp(self.width, 96, 2 * LATENT, output_gain=0.1)
        self.decoder = mlp(LATENT, 128, self.width)
        self.heads = mlp(LATENT, 64, _descriptors(strides[:1]).shape[1])  # type: ignore[index]
        self.classifier = mlp(LATENT, 32, len(DOMAINS))

        # `calibrate` sets these.
        self._center = torch.zeros(LATENT)
        self._whitening = torch.eye(LATENT)
        self._usual_error = torch.ones(())

    def posterior(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """The latent's mean and log variance, each (..., Z)."""
        scaled = features / self._spread
        encoded = self.encoder(scaled)
        mean = self.linear(scaled) + encoded[..., :LATENT]
        return mean, encoded[..., LATENT:] + _INITIAL_LOG_VARIANCE

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The latent, the deviation and the novelty."""
        mean, _ = self.posterior(features)
        latent = mean - self._center
        error = (self.decoder(mean) - features / self._spread).square().mean(-1).sqrt()
        deviation = (latent @ self._whitening).square().sum(-1).sqrt()
        return latent, deviation, error / self._usual_error

    def loss(self, strides: Strides, descriptors: Tensor, augmented: bool) -> Tensor:
        plain = strides.measured[:, :1]
        views = strides.measured if augmented else plain
        mean, log_variance = self.posterior(views)
        latent = mean + torch.randn_like(mean) * (0.5 * log_variance).exp()

        reconstruction_loss = smooth_l1_loss(self.decoder(latent), (plain / self._spread).expand_as(views))
        divergence = 0.5 * (mean.square() + log_variance.exp() - log_variance).mean()  # but for a constant
        loss = reconstruction_loss + _KL_WEIGHT * divergence
        if not augmented:
            return loss

        descriptor_loss = smooth_l1_loss(self.heads(latent), descriptors[:, None].expand(-1, len(DOMAINS), -1))
        loss = loss + _DESCRIPTOR_WEIGHT * descriptor_loss

        domains = torch.arange(len(DOMAINS)).repeat(len(strides))
        classifier_loss = cross_entropy(self.classifier(reverse_gradient(mean)).flatten(0, 1), domains)
        loss = loss + _CLASSIFIER_WEIGHT * classifier_loss

        # Every domain shows the same strides, so their moments can be matched stride by stride.
        among_domains = mean.var(dim=1)
        among_strides = mean[:, 0].var(dim=0) + 1e-3
        return loss + _INVARIANCE_WEIGHT * (among_domains / among_strides).mean()

    def calibrate(self, nominal: Strides, everything: Strides, domains: int) -> None:
        """Makes 1.0 the 99th percentile: of the deviation in nominal walking, and of the novelty in all walking."""
        means = self.posterior(nominal.measured[:, :domains])[0].flatten(0, 1)
        covariance = torch.cov(means.T)
        covariance += _COVARIANCE_FLOOR * covariance.diag().mean() * torch.eye(LATENT)
        self._center = means.mean(0)
        self._whitening = torch.linalg.inv(torch.linalg.cholesky(covariance)).T

        _, deviation, _ = self(nominal.measured[:, 0])
        self._whitening = self._whitening / deviation.quantile(_NORMAL_QUANTILE)
        _, _, novelty = self(everything.measured[:, 0])
        self._usual_error = self._usual_error * novelty.quantile(_NORMAL_QUANTILE)

    def latents(self, strides: Strides) -> Tensor:
        """(N, domains, Z)"""
        return torch.cat([self(chunk)[0] for chunk in strides.measured.split(2048)])

    def save(self, folder: Path) -> None:
        export(self, folder / "encoder.onnx", {"stride": self.width}, ["latent", "deviation", "novelty"])


def train_vae(strides: Strides, nominal: Strides, steps: int, augmented: bool = True) -> GaitVAE:
    """`nominal` must be walks that the expected gait was not fitted to, or the threshold is too tight."""
    strides = strides[strides.falling == 0]
    model = GaitVAE(strides)
    descriptors = _descriptors(strides)
    descriptors = (descriptors - descriptors.mean(0)) / (descriptors.std(0) + 1e-3)

    def loss() -> Tensor:
        rows = torch.randint(len(strides), (_BATCH,))
        return model.loss(strides[rows], descriptors[rows], augmented)

    fit(model, loss, steps, rate=3e-3)
    domains = len(DOMAINS) if augmented else 1
    model.calibrate(nominal[nominal.falling == 0], strides, domains)
    return model
