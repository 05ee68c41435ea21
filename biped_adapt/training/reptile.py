"""Meta-trains the `osram` baseline's model with Reptile."""

from itertools import pairwise

import numpy as np

from biped_adapt.adaptation.history import stride_weights, windows
from biped_adapt.evaluation.osram import BATCH, HIDDEN, Layers, Learner, transitions
from biped_adapt.evaluation.rollout import Trace
from biped_adapt.robot.profile import Profile

_INNER_STEPS = 5
_INNER_RATE = 1e-3


def train_reptile(trace: Trace, profile: Profile, seed: int, steps: int) -> Layers:
    """Each walk is a task. The outer step anneals from 1: the published 1e-4 hardly moves the weights."""
    rng = np.random.default_rng([seed, 5])
    weights = stride_weights(profile)
    survived = trace["up"][:, -1]
    responses = weights @ windows(trace["estimate"][survived], len(weights))
    inputs, targets = transitions(responses, trace["command"][survived])
    layers = [
        (rng.normal(0, fan_in**-0.5, (fan_in, fan_out)).astype(np.float32), np.zeros(fan_out, np.float32))
        for fan_in, fan_out in pairwise([inputs.shape[-1], *HIDDEN, targets.shape[-1]])
    ]
    for outer_rate in np.geomspace(1.0, 0.03, steps).tolist():
        task = rng.integers(len(inputs))
        learner = Learner(layers, _INNER_RATE)
        for rows in rng.integers(inputs.shape[1], size=(_INNER_STEPS, BATCH)):
            learner.learn(inputs[task, rows], targets[task, rows])
        for layer, tuned in zip(layers, learner.layers, strict=True):
            for part, goal in zip(layer, tuned, strict=True):
                part += outer_rate * (goal - part)
    return layers
