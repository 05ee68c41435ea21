"""Measures the sensors' white noise. A twin needs it, and the calibration does not estimate it."""

from collections.abc import Sequence

import numpy as np

from biped_adapt.robot.signals import Sensors
from biped_adapt.sim.scenario import Estimate
from biped_adapt.sim.sensors import ACCELEROMETER_NOISE, GYRO_NOISE, POSITION_NOISE, VELOCITY_NOISE

_SIMULATED_NOISE = {
    "position": POSITION_NOISE,
    "velocity": VELOCITY_NOISE,
    "gyro": GYRO_NOISE,
    "specific_force": ACCELEROMETER_NOISE,
}
# The median size of the third difference of white noise of unit standard deviation. That difference has a variance of
# 1 + 9 + 9 + 1, and half of a normal distribution lies within 0.6745 standard deviations.
_MEDIAN_THIRD_DIFFERENCE = 0.6745 * 20**0.5
_QUIET_QUANTILE = 0.25  # among a sensor's channels. Motion can only add to the differences, so the quiet ones count
_SAMPLING_ERROR = 0.05  # relative, for a few seconds of samples


def noise_scale(periods: Sequence[Sensors]) -> Estimate | None:
    """The noise as a factor on the simulator's. None if the periods have too few samples to tell.

    Third differences keep the noise and little of the motion. Each kind of sensor gives a factor. The estimate is
    their median, and its interval spans them all.
    """
    scales = []
    for name, simulated in _SIMULATED_NOISE.items():
        differences = np.concatenate([np.diff(getattr(period, name)[0], 3, axis=0) for period in periods])
        if not len(differences):
            return None
        by_channel = np.median(np.abs(differences), axis=0)
        scales.append(np.quantile(by_channel, _QUIET_QUANTILE) / (_MEDIAN_THIRD_DIFFERENCE * simulated))

    low = (1 - _SAMPLING_ERROR) * min(scales)
    high = (1 + _SAMPLING_ERROR) * max(scales)
    return Estimate(value=float(np.median(scales)), interval=(low, high))
