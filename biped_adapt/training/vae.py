"""The augmented VAE: a latent space that describes how the robot walks, not how that is measured."""

from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, smooth_l1_loss

from biped_adapt.training.networks import export, fit, mlp, reverse_gradient
from biped_adapt.training.strides import DOMAINS, Strides

LATENT = 32
_KL_WEIGHT = 0.002


def _descriptors(strides: Strides) -> Tensor:
    """True posture and lean, the change in each joint's swing, and the velocity error."""
    return torch.cat([strides.true[:, 0, :-3], strides.true[:, 1:, :-5].norm(dim=1), strides.velocity_error], dim=1)


class GaitVAE(torch.nn.Module):
    def __init__(self, strides: Strides) -> None:
        super().__init__()
        self.width = strides.measured.shape[-1]
        channels = strides.true.shape[-1]
        # Between one scale per channel and one per feature: small harmonics count, but for less.
        spread = strides.measured.flatten(0, 1).std(0).reshape(-1, channels)
        self._spread = (spread * spread.square().mean(0).sqrt()).sqrt().flatten() + 1e-3
        self.linear = torch.nn.Linear(self.width, LATENT, bias=False)
        self.encoder = mlp(self.width, 96, 2 * LATENT, output_gain=0.1)
        self.decoder = mlp(LATENT, 128, self.width)
        self.heads = mlp(LATENT, 64, _descriptors(strides[:1]).shape[1])  # type: ignore[index]
        self.classifier = mlp(LATENT, 32, len(DOMAINS))
        self._center = torch.zeros(LATENT)
        self._whitening = torch.eye(LATENT)
        self._usual_error = torch.ones(())

    def posterior(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Mean and log variance."""
        scaled = features / self._spread
        hidden = self.encoder(scaled)
        return self.linear(scaled) + hidden[..., :LATENT], hidden[..., LATENT:] - 4

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        mean = self.posterior(features)[0]
        latent = mean - self._center
        error = (self.decoder(mean) - features / self._spread).square().mean(-1).sqrt()
        return latent, (latent @ self._whitening).square().sum(-1).sqrt(), error / self._usual_error

    def loss(self, strides: Strides, descriptors: Tensor, augmented: bool) -> Tensor:
        views = strides.measured if augmented else strides.measured[:, :1]
        mean, log_variance = self.posterior(views)
        latent = mean + torch.randn_like(mean) * (0.5 * log_variance).exp()
        plain = (strides.measured[:, :1] / self._spread).expand_as(views)
        loss = smooth_l1_loss(self.decoder(latent), plain)
        loss = loss + _KL_WEIGHT * 0.5 * (mean.square() + log_variance.exp() - log_variance).mean()
        if not augmented:
            return loss
        loss = loss + 0.5 * smooth_l1_loss(self.heads(latent), descriptors[:, None].expand(-1, len(DOMAINS), -1))
        domains = torch.arange(len(DOMAINS)).repeat(len(strides))
        loss = loss + 0.05 * cross_entropy(self.classifier(reverse_gradient(mean)).flatten(0, 1), domains)
        # Every domain shows the same strides, so their moments can be matched stride by stride.
        return loss + 8 * (mean.var(dim=1) / mean[:, 0].var(dim=0).add(1e-3)).mean()

    def calibrate(self, nominal: Strides, everything: Strides, domains: int) -> None:
        """Make 1.0 the 99th percentile: of the deviation in nominal walking, of the novelty in all."""
        mean = self.posterior(nominal.measured[:, :domains])[0].flatten(0, 1)
        covariance = torch.cov(mean.T)
        covariance += 0.02 * covariance.diag().mean() * torch.eye(LATENT)
        self._center = mean.mean(0)
        self._whitening = torch.linalg.inv(torch.linalg.cholesky(covariance)).T
        self._whitening = self._whitening / self(nominal.measured[:, 0])[1].quantile(0.99)
        self._usual_error = self._usual_error * self(everything.measured[:, 0])[2].quantile(0.99)

    def latents(self, strides: Strides) -> Tensor:
        """(N, domains, Z)"""
        return torch.cat([self(part)[0] for part in strides.measured.split(2048)])

    def save(self, folder: Path) -> None:
        export(self, folder / "encoder.onnx", {"stride": self.width}, ["latent", "deviation", "novelty"])


def train_vae(strides: Strides, nominal: Strides, steps: int, augmented: bool = True) -> GaitVAE:
    """`nominal` must be walks that the expected gait was not fitted to, or the threshold is too tight."""
    strides = strides[strides.falling == 0]
    model = GaitVAE(strides)
    descriptors = _descriptors(strides)
    descriptors = (descriptors - descriptors.mean(0)) / (descriptors.std(0) + 1e-3)

    def loss() -> Tensor:
        rows = torch.randint(len(strides), (96,))
        return model.loss(strides[rows], descriptors[rows], augmented)

    fit(model, loss, steps, rate=3e-3)
    model.calibrate(nominal[nominal.falling == 0], strides, len(DOMAINS) if augmented else 1)
    return model
