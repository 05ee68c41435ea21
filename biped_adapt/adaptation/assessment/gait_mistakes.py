"""Two mistakes that the sensors alone do not show, but a comparison with the simulated gait does."""

import numpy as np

from biped_adapt.adaptation.history import History, block_steps
from biped_adapt.core.arrays import Array
from biped_adapt.robot.profile import Profile

_OUT_OF_STEP_RAD = 0.7  # a mismatch makes a gait lag by up to 0.6
_ALIKE = 0.8  # coherence of the joints' waves with the simulated ones, whatever the lag
_SWING_RAD = 0.02  # the least that can be judged
_MIRRORED = 0.3  # how far a joint may be from the mirror image of its gait, as a share of how far it is from that gait
_SURE_S = 0.3
_REGAIN_S = 3.0


class GaitMistakes:
    """A gait clock that is not the policy's, and an encoder that counts the wrong way."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._block = block_steps(profile)
        self._names = np.array([*(f"sensor: {name}" for name in profile.joint_names), "phase"])

    def reset(self, batch: int) -> None:
        self._recent = History(batch, self._profile.stride_steps, 2 * len(self._names) - 1)
        self._steps = 0
        self._shown_s, self._remaining_s = np.zeros((2, batch, len(self._names)))
        self.shown = np.full(batch, "")
        """The name of each robot's mistake, or empty."""

    def step(self, position: Array, expected: Array, phase: Array) -> None:
        """From (B, J) measured and expected joint angles."""
        self._recent.push(np.concatenate([position, expected, phase[:, None]], axis=1))
        self._steps = self._steps + 1
        period = self._block * self._profile.period
        if self._steps < 1.5 * self._profile.stride_steps or self._steps % self._block:
            return
        angles = self._recent.window[..., :-1]
        clock = np.exp(1j * self._recent.window[..., -1:])
        seen, usual = np.split(angles - angles.mean(axis=1, keepdims=True), 2, axis=-1)
        waves = [(joints * clock).mean(axis=1) for joints in (seen, usual)]
        shared = (waves[0] * waves[1].conj()).sum(axis=1)
        (size, usual_size) = np.linalg.norm(waves, axis=-1)
        alike = (usual_size > _SWING_RAD) & (size > 0.5 * usual_size) & (np.abs(shared) > _ALIKE * size * usual_size)
        lagging = alike & (np.abs(np.angle(shared)) > _OUT_OF_STEP_RAD) & self._profile.file.policy.clocked

        swing, against, along = (np.square(part).mean(axis=1) for part in (usual, seen + usual, seen - usual))
        alone = along > 0.5 * along.sum(axis=1, keepdims=True)  # a limp can mirror a joint too, but it moves others
        mirrored = (swing > _SWING_RAD**2) & (against < _MIRRORED**2 * along) & alone
        self._shown_s = (self._shown_s + period) * np.c_[mirrored, lagging]
        self._remaining_s = np.where(self._shown_s > _SURE_S, _REGAIN_S, self._remaining_s - period)
        self.shown = np.where(self._remaining_s.max(axis=1) > 0, self._names[self._remaining_s.argmax(axis=1)], "")
