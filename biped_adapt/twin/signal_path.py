"""What shows in the signals themselves: the delay between command and motor, and the sensors' noise."""

import numpy as np

from biped_adapt.robot.signals import Array
from biped_adapt.sim.scenario import MAX_DELAY_S, Estimate
from biped_adapt.sim.sensors import ACCELEROMETER_NOISE, GYRO_NOISE, POSITION_NOISE, VELOCITY_NOISE
from biped_adapt.twin.walk import Walk

_PARTS = 10
_MEDIAN_OF_NORMAL = 0.6745  # of its absolute value


def delay(walk: Walk, torque_limit: Array) -> dict[str, Estimate]:
    """The shift of the commands that best explains the reported effort: of the targets, or else of the torque."""
    if walk.commands is None:
        return {}
    position, velocity, effort, kp, kd = walk.commands.swapaxes(0, 1)
    sensors, longest = walk.sensors, round(MAX_DELAY_S / walk.period)
    impedance, now = bool(np.nan_to_num(kp).any()), slice(longest + 1, None)
    rest = (effort + kd * (velocity - np.roll(sensors.velocity[0], 1, 0)) - kp * np.roll(sensors.position[0], 1, 0))[
        now
    ]
    misfits = []
    for shift in range(longest + 1):
        then = slice(longest + 1 - shift, len(effort) - shift)
        torque = kp[now] * position[then] + rest if impedance else effort[then]
        error = np.abs(np.clip(torque, -torque_limit, torque_limit) - sensors.effort[0, now]) / torque_limit
        misfits.append([part.mean() for part in np.array_split(np.nan_to_num(error), _PARTS)])
    best, each = np.sum(misfits, axis=1).argmin(), np.argmin(misfits, axis=0)
    low, high = min(best, np.quantile(each, 0.1)) - 0.5, max(best, np.quantile(each, 0.9)) + 0.5
    span = (max(low, 0) * walk.period, min(high * walk.period, MAX_DELAY_S))
    return {
        "delay_s" if impedance else "loop_delay_s": Estimate(value=min(best * walk.period, MAX_DELAY_S), interval=span)
    }


def noise_scale(walk: Walk) -> Estimate:
    """Third differences leave the noise and little of the motion. Motion can only add, so the quiet channels count."""
    sensors, usual = walk.sensors, (POSITION_NOISE, VELOCITY_NOISE, GYRO_NOISE, ACCELEROMETER_NOISE)
    scales = [
        np.quantile(np.median(np.abs(np.diff(signal[0], 3, axis=0)), axis=0), 0.25)
        / (_MEDIAN_OF_NORMAL * 20**0.5 * size)
        for signal, size in zip(
            (sensors.position, sensors.velocity, sensors.gyro, sensors.specific_force), usual, strict=True
        )
    ]
    return Estimate(value=float(np.median(scales)), interval=(0.98 * min(scales), 1.02 * max(scales)))
