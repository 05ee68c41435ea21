from dataclasses import replace

import numpy as np

from biped_adapt.evaluation.rollout import rollout
from biped_adapt.evaluation.tasks.velocity import trials as walking
from biped_adapt.pipeline import Pipeline

from . import HEIGHT_M, TASK, HeightLoop


class Integrator:
    def __init__(self, profile, gains):
        self._period = profile.period
        self._kp, self._ki = gains

    def reset(self, batch):
        self._total = np.zeros((batch, 1))

    def step(self, state, told, gains, assessment):
        error = HEIGHT_M - state.base_position_w[:, 2:]
        self._total = self._total + self._ki * error * self._period
        return np.clip(self._kp * error + self._total, -0.04, 0.04)


class Jitter:
    def __init__(self, profile, rng):
        self._rng = rng
        self._loop = HeightLoop(profile)

    def reset(self, batch):
        self._loop.reset(batch)
        self._lift = np.zeros((batch, 1))

    def step(self, state, told, gains, assessment):
        self.reading = self._loop.step(state, told, assessment, None)
        shape = self._lift.shape
        self._lift = np.where(self._rng.random(shape) < 0.05, self._rng.normal(0, 0.015, shape), self._lift)
        return self._lift


def explore(job):
    def probe(step, *_):
        reading = {name: getattr(jitter.reading, name) for name in ("response", "command", "context")}
        return reading | {"adjustment": step.adjustment.vector()}

    rng = np.random.default_rng(job.seed)
    jitter = Jitter(job.profile, rng)
    episodes = TRIALS.draw_episodes(rng, job.profile, job.robots, job.duration_s, 1.0)
    return rollout(Pipeline(job.profile, None, jitter, TASK), episodes, job.duration_s, probe)


TRIALS = replace(walking.TRIALS, explore=explore, pi=Integrator, pi_start=(0.1, 1.0), pi_walk_s=(3.0, 1.0))
