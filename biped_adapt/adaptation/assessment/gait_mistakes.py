"""Two mistakes in a robot's setup that the sensors alone do not show, but a comparison with the simulated gait does.

- A gait clock that is not the policy's: the joints swing as in simulation, but all at another phase.
- A joint's encoder that counts the wrong way: that joint swings as the mirror image of the simulated one.
"""

import numpy as np

from biped_adapt.adaptation.history import History, block_steps
from biped_adapt.core.arrays import Array
from biped_adapt.robot.profile import Profile

_STARTING_STRIDES = 1.5  # of a walk, before it is judged
_LEAST_SWING_RAD = 0.02  # RMS, of the simulated gait: less cannot be judged

_WRONG_PHASE_RAD = 0.7  # a mismatch makes a gait lag by up to 0.6
_LEAST_COHERENCE = 0.8  # of the joints' swings with the simulated ones, whatever the lag
_LEAST_SWING_SHARE = 0.5  # of the simulated swing, that the measured one must have

_MIRRORED_RATIO = 0.3  # a joint's distance from the mirror image of its gait, over its distance from that gait
_LEAST_ERROR_SHARE = 0.5  # of all joints' squared error, that a mirrored joint has. A limp moves other joints too

_CONFIRMATION_S = 0.3  # for which a mistake must show before it is reported
_REPORT_S = 3.0  # for which it is still reported after it last showed


class GaitMistakes:
    """Once a block it judges the last stride. A *swing* is a joint's angle less its mean over that stride."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._block = block_steps(profile)
        self._names = np.array([*(f"sensor: {name}" for name in profile.joint_names), "phase"])

    def reset(self, batch: int) -> None:
        channels = 2 * len(self._profile.joint_names) + 1  # measured angles, expected angles, and the phase
        self._last_stride = History(batch, self._profile.stride_steps, channels)
        self._steps = 0
        self._showing_s = np.zeros((batch, len(self._names)))
        self._report_left_s = np.zeros((batch, len(self._names)))
        self.reported = np.full(batch, "")
        """(B,) the name of each robot's mistake, or empty."""

    def step(self, position: Array, expected: Array, phase: Array) -> None:
        """From the (B, J) measured and expected joint angles, and the (B,) phase of the gait clock."""
        self._last_stride.push(np.concatenate([position, expected, phase[:, None]], axis=1))
        self._steps += 1
        if self._steps < _STARTING_STRIDES * self._profile.stride_steps or self._steps % self._block != 0:
            return

        angles = self._last_stride.window[..., :-1]
        phases = self._last_stride.window[..., -1:]
        swing, expected_swing = np.split(angles - angles.mean(axis=1, keepdims=True), 2, axis=-1)
        has_wrong_phase = _is_out_of_phase(swing, expected_swing, phases) & self._profile.file.policy.clocked
        self._report(np.column_stack([_is_mirrored(swing, expected_swing), has_wrong_phase]))

    def _report(self, is_showing: Array) -> None:
        """`is_showing` is (B, J + 1), in the order of the names."""
        block_s = self._block * self._profile.period
        self._showing_s = np.where(is_showing, self._showing_s + block_s, 0.0)
        self._report_left_s = np.where(self._showing_s > _CONFIRMATION_S, _REPORT_S, self._report_left_s - block_s)
        latest = self._names[self._report_left_s.argmax(axis=1)]
        self.reported = np.where(self._report_left_s.max(axis=1) > 0, latest, "")


def _is_out_of_phase(swing: Array, expected_swing: Array, phases: Array) -> Array:
    """(B,), from (B, T, J) swings. It compares the joints' first harmonics, as vectors of complex amplitudes."""
    clock = np.exp(1j * phases)
    harmonic = (swing * clock).mean(axis=1)
    expected_harmonic = (expected_swing * clock).mean(axis=1)
    correlation = (harmonic * expected_harmonic.conj()).sum(axis=1)
    size = np.linalg.norm(harmonic, axis=-1)
    expected_size = np.linalg.norm(expected_harmonic, axis=-1)

    is_walking = (expected_size > _LEAST_SWING_RAD) & (size > _LEAST_SWING_SHARE * expected_size)
    is_coherent = np.abs(correlation) > _LEAST_COHERENCE * size * expected_size
    return is_walking & is_coherent & (np.abs(np.angle(correlation)) > _WRONG_PHASE_RAD)


def _is_mirrored(swing: Array, expected_swing: Array) -> Array:
    """(B, J), from (B, T, J) swings. The errors are mean squares."""
    should_swing = np.square(expected_swing).mean(axis=1) > _LEAST_SWING_RAD**2
    error = np.square(swing - expected_swing).mean(axis=1)
    error_if_mirrored = np.square(swing + expected_swing).mean(axis=1)
    is_alone = error > _LEAST_ERROR_SHARE * error.sum(axis=1, keepdims=True)
    return should_swing & (error_if_mirrored < _MIRRORED_RATIO**2 * error) & is_alone
