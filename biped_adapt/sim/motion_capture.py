"""A tracker that measures the poses of the base and of the end effector, late and with noise."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from biped_adapt.core import poses
from biped_adapt.core.arrays import Array
from biped_adapt.robot.arm import ArmKinematics
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import Capture
from biped_adapt.sim.plant import Truth

PERIOD_S = 0.01
DELAY_S = 0.01
# Standard deviations on each axis.
NOISE_M = 0.001
NOISE_RAD = 0.002


class MotionCapture:
    def __init__(self, profile: Profile, seeds: Sequence[int]) -> None:
        self._arm = ArmKinematics(profile) if profile.arms else None
        self._rngs = [np.random.default_rng([seed, 2]) for seed in seeds]
        self._on_the_way: deque[Capture] = deque()
        self._frame = -1

    def step(self, times: Array, truth: Truth) -> list[Capture]:
        """Takes the samples of these (K,) times. Returns the measurements that have arrived by the last."""
        for sample, time in enumerate(times.tolist()):
            frame = int(time / PERIOD_S + 1e-4)
            if frame != self._frame:
                self._frame = frame
                self._on_the_way.append(self._capture(time, truth, sample))

        arrived = []
        while self._on_the_way and self._on_the_way[0].time + DELAY_S <= times[-1] + 1e-6:
            arrived.append(self._on_the_way.popleft())
        return arrived

    def _capture(self, time: float, truth: Truth, sample: int) -> Capture:
        noise = np.array([rng.standard_normal((2, 6)) for rng in self._rngs]) * np.repeat([NOISE_M, NOISE_RAD], 3)
        base_noise, hand_noise = noise.swapaxes(0, 1)

        true_base_w = poses.pose(truth.base_position_w[:, sample], truth.orientation[:, sample])
        base_w = poses.shifted(true_base_w, base_noise)
        hand_w = None if self._arm is None else poses.shifted(truth.hand_w(self._arm, sample), hand_noise)
        return Capture(time, base_w[:, :3], base_w[:, 3:], hand_w)
