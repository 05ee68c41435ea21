"""The mismatch as the quantities that an owner knows, each with an honest uncertainty.

The belief's own spread shrinks for as long as the robot walks. But some errors come back with every stride, such as an
accelerometer's offset, which looks exactly like a tilt. Each quantity has a `floor` for those, set so that its
intervals hold the truth on the training distribution.
"""

from dataclasses import dataclass

import numpy as np

from biped_adapt.calibration.belief import Belief
from biped_adapt.calibration.body import Body
from biped_adapt.calibration.causes import Causes
from biped_adapt.core.arrays import Array

NINETY_PERCENT = 1.645  # standard deviations to either side


@dataclass(frozen=True)
class Quantity:
    """K values, each `nominal + slopes . mismatch`."""

    slopes: Array  # (K, P)
    floor: Array | float  # the standard deviation that no evidence lowers
    nominal: float = 0.0
    floor_by_zeros: float = 0.0  # times the RMS of the joints' zeros: on a badly zeroed robot, they hide in each other


@dataclass(frozen=True)
class Reading:
    value: Array  # (B, K)
    spread: Array  # (B, K) its standard deviation

    @property
    def interval(self) -> tuple[Array, Array]:
        """It holds the truth nine times in ten."""
        return self.value - NINETY_PERCENT * self.spread, self.value + NINETY_PERCENT * self.spread


Readings = dict[str, Reading]


class Quantities:
    """`table` has them by name. Friction, damping and the load are what the robot has more than its description.

    Each floor is in the unit that ends its quantity's name.
    """

    def __init__(self, body: Body, causes: Causes) -> None:
        self._zeros = causes["zero"]
        profile = body.profile
        unit_rows = np.eye(causes.size)
        friction_floor = 0.0007 * profile.torque_limit + 0.05 * body.friction
        damping_floor = 0.0025 + 0.03 * profile.kd / np.maximum(profile.kp, 1.0)
        moment_floor = body.mass * 0.0015 * np.array([1, 1, 3])

        self.table = {
            # By joint.
            "strength": Quantity(causes.strength, floor=0.025, nominal=1.0),
            "friction_nm": Quantity(causes.friction * profile.torque_limit[:, None], floor=friction_floor),
            "damping_s": Quantity(causes.damping, floor=damping_floor),
            "zero_rad": Quantity(unit_rows[causes["zero"]], floor=0.003, floor_by_zeros=0.45),
            # About or along x, y and z.
            "tilt_rad": Quantity(unit_rows[causes["tilt"]], floor=0.009, floor_by_zeros=0.7),
            "gyro_bias_rad_s": Quantity(unit_rows[causes["gyro_bias"]], floor=np.array([0.005, 0.005, 0.007])),
            "load_moment_kg_m": Quantity(body.mass * causes.center_moment, floor=moment_floor),
            # One for each of the robot's hands.
            "hand_load_kg": Quantity(body.mass * unit_rows[causes["grip_load"]], floor=0.002 * body.mass),
            # One each.
            "load_kg": Quantity(body.mass * causes.added_mass[None], floor=0.025 * body.mass),
            "delay_s": Quantity(unit_rows[causes["delay"]] + unit_rows[causes["lag"]], floor=0.0008),
            "flex_rad": Quantity(unit_rows[causes["flex"]], floor=0.005),
            # Of the surroundings, which are never undone.
            "pull_n": Quantity(body.weight * unit_rows[causes["pull"]], floor=0.003 * body.weight),
            "lift_n": Quantity(body.weight * unit_rows[causes["lift"]], floor=0.01 * body.weight),
            "slope_rad": Quantity(unit_rows[causes["slope"]], floor=0.005),
        }

    def read(self, belief: Belief) -> Readings:
        return {name: self.read_one(quantity, belief) for name, quantity in self.table.items()}

    def read_one(self, quantity: Quantity, belief: Belief) -> Reading:
        rms_zero = np.sqrt(np.square(belief.mean[:, self._zeros]).mean(axis=1, keepdims=True))
        floor = np.hypot(quantity.floor, quantity.floor_by_zeros * rms_zero)
        value = quantity.nominal + belief.mean @ quantity.slopes.T
        return Reading(value, np.hypot(belief.spread(quantity.slopes), floor))
