"""Training must give a gain network that helps. It is judged on a toy robot, whose true gait is known exactly."""

import numpy as np
import pytest
import torch

from biped_adapt.core.onnx_model import open_session
from biped_adapt.sim.mismatch import OUTSIDE_AXES
from biped_adapt.training.gain_network import train_gain_network
from biped_adapt.training.networks import seed_torch
from biped_adapt.training.strides import IMU_SIGNALS, Strides

JOINTS = 2
COEFFICIENTS = 7  # of a stride's Fourier series
CONTEXT = 39
STRIDES = 2000
STEPS = 60


def draw_mismatch(robots):
    """Motors that are too weak or too strong, and encoders that are off. No constant adjustment helps with that."""
    log_strength = 0.15 * torch.randn(robots, JOINTS)
    zero_error_rad = 0.03 * torch.randn(robots, JOINTS)
    return torch.cat([log_strength, zero_error_rad, torch.zeros(robots, OUTSIDE_AXES)], dim=1)


def gait_error(mismatch, adjustment):
    """(N, 2, J) rad: an encoder's error shifts a joint's mean angle, and a motor's strength changes its swing."""
    log_strength, zero_error_rad = mismatch[:, : 2 * JOINTS].split(JOINTS, dim=1)
    log_kp, _, offset_rad = adjustment.split(JOINTS, dim=1)
    return torch.stack([offset_rad - zero_error_rad, 0.2 * (log_strength + log_kp)], dim=1)


def encode(error):
    """Stands for the encoder, which sees the gait through noise, and never the mismatch."""
    return error.flatten(1) / 0.03 + 0.05 * torch.randn(len(error), 2 * JOINTS)


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    """Trained on strides with random adjustments, and loaded from its file as a robot loads it."""
    seed_torch(0)
    mismatch = draw_mismatch(STRIDES)
    adjustment = torch.randn(STRIDES, 3 * JOINTS) * torch.tensor([0.1, 0.1, 0.025]).repeat_interleave(JOINTS)
    error = gait_error(mismatch, adjustment)
    true = torch.zeros(STRIDES, COEFFICIENTS, JOINTS + IMU_SIGNALS)
    true[:, :2, :JOINTS] = error
    unused = torch.zeros(STRIDES, 0)
    strides = Strides(
        measured=unused,
        true=true,
        velocity_error=torch.zeros(STRIDES, 3),
        command=unused,
        context=0.2 * torch.randn(STRIDES, CONTEXT),
        mismatch=mismatch,
        adjustment=adjustment,
        falling=torch.zeros(STRIDES),
        signs=unused,
    )
    folder = tmp_path_factory.mktemp("gain_network")
    train_gain_network(strides, encode(error)[:, None], STEPS).save(folder)
    return open_session(folder / "gain_adapter.onnx")


def error_after_adapting(network, mismatch):
    """(N, 2, J): the gait's error once the adjustment has followed the network's goal for a while."""
    adjustment = torch.zeros(len(mismatch), 3 * JOINTS)
    context = np.zeros((len(mismatch), CONTEXT), np.float32)
    for _ in range(20):
        latent = encode(gait_error(mismatch, adjustment))
        (goal,) = network.run(None, {"latent": latent.numpy(), "adjustment": adjustment.numpy(), "context": context})
        adjustment += 0.3 * (torch.from_numpy(goal) - adjustment)
    return gait_error(mismatch, adjustment)


def rms_by_cause(error):
    """(2,) of the error that the encoders cause, and of that which the motors cause."""
    return error.square().mean(dim=(0, 2)).sqrt()


def test_the_gain_network_restores_the_gait_of_robots_that_it_has_not_seen(network):
    seed_torch(1)
    mismatch = draw_mismatch(200)
    before = rms_by_cause(gait_error(mismatch, torch.zeros(200, 3 * JOINTS)))
    after = rms_by_cause(error_after_adapting(network, mismatch))

    left_by_offsets, left_by_gains = (after / before).tolist()
    assert left_by_offsets < 0.4
    assert left_by_gains < 0.4


def test_the_gain_network_leaves_a_healthy_robot_alone(network):
    seed_torch(2)
    healthy = torch.zeros_like(draw_mismatch(50))
    assert rms_by_cause(error_after_adapting(network, healthy)).max() < 0.005  # a sixth of a mismatched robot's
