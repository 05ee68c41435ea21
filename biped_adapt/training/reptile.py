"""Meta-trains the `osram` baseline's model with Reptile."""

from itertools import pairwise

import numpy as np

from biped_adapt.adaptation.history import stride_weights, windows
from biped_adapt.evaluation.osram import BATCH, HIDDEN, Layers, Learner, transitions
from biped_adapt.evaluation.rollout import Trace
from biped_adapt.robot.profile import Profile

_INNER_STEPS = 5  # as published
_INNER_RATE = 1e-3
_FIRST_OUTER_RATE = 1.0  # the published 1e-4 hardly moves the weights
_LAST_OUTER_RATE = 0.03
_RANDOM_STREAM = 5  # keeps these draws apart from others that are made from the same seed


def train_reptile(trace: Trace, profile: Profile, seed: int, steps: int) -> Layers:
    """Follows Huang, Moore and Chen (arXiv 2609.28878). Each walk that stayed up is a task.

    An outer step tunes a copy of the weights on one walk, and then moves toward that copy:

        weights += outer rate (tuned weights - weights)
    """
    rng = np.random.default_rng([seed, _RANDOM_STREAM])
    averaging = stride_weights(profile)
    stayed_up = trace["up"][:, -1]
    responses = averaging @ windows(trace["estimate"][stayed_up], len(averaging))
    inputs, targets = transitions(responses, trace["command"][stayed_up])

    layers = _random_layers(rng, [inputs.shape[-1], *HIDDEN, targets.shape[-1]])
    for outer_rate in np.geomspace(_FIRST_OUTER_RATE, _LAST_OUTER_RATE, steps).tolist():
        walk = rng.integers(len(inputs))
        learner = Learner(layers, _INNER_RATE)
        for rows in rng.integers(inputs.shape[1], size=(_INNER_STEPS, BATCH)):
            learner.learn(inputs[walk, rows], targets[walk, rows])

        for layer, tuned_layer in zip(layers, learner.layers, strict=True):
            for weights, tuned_weights in zip(layer, tuned_layer, strict=True):
                weights += outer_rate * (tuned_weights - weights)
    return layers


def _random_layers(rng: np.random.Generator, widths: list[int]) -> Layers:
    layers = []
    for fan_in, fan_out in pairwise(widths):
        matrix = rng.normal(0, fan_in**-0.5, (fan_in, fan_out)).astype(np.float32)
        layers.append((matrix, np.zeros(fan_out, np.float32)))
    return layers
