"""The calibration's belief, in the names and units of a scenario."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from biped_adapt.calibration.belief import Belief
from biped_adapt.calibration.calibrator import Calibrator
from biped_adapt.calibration.quantities import Quantity
from biped_adapt.sim.plant import SAMPLE_PERIOD_S
from biped_adapt.sim.scenario import MAX_DELAY_S, NOMINAL, Estimate
from biped_adapt.sim.world import build_model
from biped_adapt.twin.axes import COM_SHIFTS, IMU_TILTS, LEG_STRENGTHS

_UNDETERMINED_SHARE = 0.5  # an axis is undetermined if its standard deviation is still this share of the prior's
_LIGHTEST_BASE_SHARE = 0.2  # of its described mass, which limits a negative payload

# The values that a scenario accepts, by key.
_STRENGTH_BOUNDS = (0.02, 10.0)
_DELAY_BOUNDS_S = (0.0, MAX_DELAY_S)
_BOUNDS = {
    "payload_fraction": (-0.5, 2.0),
    "left_leg_strength": _STRENGTH_BOUNDS,
    "right_leg_strength": _STRENGTH_BOUNDS,
    "joint_strength": _STRENGTH_BOUNDS,
    "delay_s": _DELAY_BOUNDS_S,
    "loop_delay_s": _DELAY_BOUNDS_S,
    "torque_lag_s": _DELAY_BOUNDS_S,
    "joint_friction_fraction": (0.0, 0.5),
    "joint_damping_s": (0.0, 0.5),
    "joint_flex_rad": (0.0, 0.5),
    "joint_friction_nm": (0.0, np.inf),
}


def scenario_key(axis: str) -> str:
    """An estimate for one joint is named `key/joint`. Any other name comes back as it is."""
    return axis.split("/")[0]


class TwinEstimates:
    """Reads each axis of a twin from a belief, with its 90% interval.

    An axis is a `Quantity`, which is linear in the calibration's causes: value = nominal + slopes . mismatch.
    Its floor, the uncertainty that no evidence lowers, is that of the calibration's corresponding quantity.
    """

    def __init__(self, calibrator: Calibrator, belief: Belief) -> None:
        self._quantities = calibrator.quantities
        self._belief = belief
        self._body = calibrator.estimator.body
        self._causes = calibrator.estimator.causes
        self._prior = Belief(self._causes, 1)
        self._unit_slopes = np.eye(self._causes.size)  # row i has the slopes of cause i alone
        self.estimates: dict[str, Estimate] = {}
        self.undetermined: list[str] = []

        self._add_load()
        self._add_strengths()
        self._add_friction_and_damping()
        self._add_sensors()
        self._add_pull()

    def add_delay(self, name: str, causes: tuple[str, ...]) -> None:
        """Adds the axis `name`, as the sum of those causes."""
        slopes = sum(self._unit_slopes[self._causes[cause]] for cause in causes)
        self._add([name], Quantity(np.asarray(slopes), self._quantities.table["delay_s"].floor))

    def _add_load(self) -> None:
        """The calibration has an added mass, and its moment about the robot's center of mass. A scenario has p and c.

        It adds p times the robot's mass M to the base's mass m, and shifts both by c from the base's center. So

            c = (moment + lever p M) / (m + p M)

        where the lever goes from the base's center of mass to the robot's.
        """
        body = self._body
        base = build_model(body.profile, NOMINAL, SAMPLE_PERIOD_S).body(body.profile.file.base_link)
        load = self._quantities.table["load_kg"]
        moment = self._quantities.table["load_moment_kg_m"]

        least_payload = (_LIGHTEST_BASE_SHARE - 1) * base.mass[0] / body.mass
        self._add(["payload_fraction"], _scaled(load, 1 / body.mass), least=least_payload)

        loaded_base_kg = base.mass[0] + self.estimates["payload_fraction"].value * body.mass
        lever_m = body.center_b - base.ipos
        slopes = (moment.slopes + np.outer(lever_m, load.slopes)) / loaded_base_kg
        shift_m = slopes @ self._belief.mean[0]
        # Even a moment that is known gives a wrong shift if the mass is wrong.
        floor = np.hypot(moment.floor, (lever_m - shift_m) * load.floor) / loaded_base_kg
        self._add(COM_SHIFTS, Quantity(slopes, floor))

    def _add_strengths(self) -> None:
        """A leg's strength is the mean of its joints'. A joint's includes its leg's."""
        strength = self._quantities.table["strength"]
        legs = self._body.legs
        leg_slopes = legs @ strength.slopes / legs.sum(axis=1, keepdims=True)
        self._add(LEG_STRENGTHS, Quantity(leg_slopes, float(np.mean(strength.floor)), nominal=1.0))
        self._add(self._by_joint("joint_strength"), strength)

    def _add_friction_and_damping(self) -> None:
        """All joints share a friction that is a fraction of their torque limit, and each has its own on top."""
        table = self._quantities.table
        torque_limit = self._body.profile.torque_limit
        friction_floor_nm = table["friction_nm"].floor

        shared_slopes = self._unit_slopes[self._causes["friction"]]
        shared_floor = float(np.mean(friction_floor_nm / torque_limit))
        self._add(["joint_friction_fraction"], Quantity(shared_slopes, shared_floor))

        own_slopes = self._unit_slopes[self._causes["joint_friction"]] * torque_limit[:, None]
        self._add(self._by_joint("joint_friction_nm"), Quantity(own_slopes, friction_floor_nm))

        damping_slopes = self._unit_slopes[self._causes["damping"]]
        damping_floor_s = float(np.mean(table["damping_s"].floor))
        self._add(["joint_damping_s"], Quantity(damping_slopes, damping_floor_s))

    def _add_sensors(self) -> None:
        table = self._quantities.table
        self._add(self._by_joint("joint_encoder_offset_rad"), table["zero_rad"])
        self._add(["joint_flex_rad"], table["flex_rad"])

        # The calibration has the tilt about the base's axes, and a scenario about the IMU's own.
        pose = self._body.profile.default_pose
        base_to_imu = self._body.kinematics.imu(pose, 0 * pose).rotation_b.T[:2, :2]
        tilt_b = table["tilt_rad"]
        tilt_in_imu = Quantity(base_to_imu @ tilt_b.slopes, tilt_b.floor, floor_by_zeros=tilt_b.floor_by_zeros)
        self._add(IMU_TILTS, _scaled(tilt_in_imu, np.degrees(1.0)))

        self._add([f"gyro_bias_{axis}_rad_s" for axis in "xyz"], table["gyro_bias_rad_s"])

    def _add_pull(self) -> None:
        pull_n = self._quantities.table["pull_n"]
        self._add(["pull_x_fraction", "pull_y_fraction"], _scaled(pull_n, 1 / self._body.weight))

    def _by_joint(self, key: str) -> list[str]:
        return [f"{key}/{name}" for name in self._body.profile.joint_names]

    def _add(self, names: Sequence[str], quantity: Quantity, least: float = -np.inf) -> None:
        """Adds an axis for each of the quantity's values, clipped to `least` and to what a scenario accepts."""
        reading = self._quantities.read_one(quantity, self._belief)
        rows = np.vstack([reading.value, *reading.interval]).T.clip(least, None)
        for name, row in zip(names, rows, strict=True):
            bounds = _BOUNDS.get(scenario_key(name), (-np.inf, np.inf))
            value, low, high = np.clip(row, *bounds)
            self.estimates[name] = Estimate(value=value, interval=(low, high))

        spread = self._belief.spread(quantity.slopes)[0]
        prior_spread = self._prior.spread(quantity.slopes)[0]
        self.undetermined.extend(compress(names, spread > _UNDETERMINED_SHARE * prior_spread))


def _scaled(quantity: Quantity, factor: float) -> Quantity:
    """The quantity in another unit. Its nominal value must be zero."""
    return Quantity(factor * quantity.slopes, factor * quantity.floor, 0.0, factor * quantity.floor_by_zeros)
