"""The sensors' noise, which the calibration has no need of, and a twin does."""

from collections.abc import Sequence

import numpy as np

from biped_adapt.robot.signals import Sensors
from biped_adapt.sim.scenario import Estimate
from biped_adapt.sim.sensors import ACCELEROMETER_NOISE, GYRO_NOISE, POSITION_NOISE, VELOCITY_NOISE

_USUAL = {
    "position": POSITION_NOISE,
    "velocity": VELOCITY_NOISE,
    "gyro": GYRO_NOISE,
    "specific_force": ACCELEROMETER_NOISE,
}
_MEDIAN_THIRD_DIFFERENCE = 0.6745 * 20**0.5  # the absolute value's, for white noise of unit spread
_SAMPLING_ERROR = 0.05  # as a share, for a few seconds of samples


def noise_scale(periods: Sequence[Sensors]) -> Estimate | None:
    """As a factor on the simulator's noise. None if a period has too few samples to tell.

    Third differences leave the noise and little of the motion. Motion can only add, so the quiet channels count.
    """
    scales = []
    for name, usual in _USUAL.items():
        differences = np.concatenate([np.diff(getattr(period, name)[0], 3, axis=0) for period in periods])
        if not len(differences):
            return None
        scales.append(np.quantile(np.median(np.abs(differences), axis=0), 0.25) / (_MEDIAN_THIRD_DIFFERENCE * usual))
    interval = (1 - _SAMPLING_ERROR) * min(scales), (1 + _SAMPLING_ERROR) * max(scales)
    return Estimate(value=float(np.median(scales)), interval=interval)
