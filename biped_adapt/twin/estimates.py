"""The calibration's belief, in the names and units of a scenario."""

import numpy as np

from biped_adapt.calibration.belief import Belief
from biped_adapt.calibration.calibrator import Calibrator
from biped_adapt.calibration.quantities import Quantity
from biped_adapt.core.arrays import Array
from biped_adapt.sim.plant import SAMPLE_PERIOD_S
from biped_adapt.sim.scenario import MAX_DELAY_S, NOMINAL, Estimate
from biped_adapt.sim.world import build_model

_VAGUE = 0.5  # an axis whose spread is still this share of the prior's is undetermined
_LIGHTEST_BASE = 0.2  # as a share of its described mass
_STRENGTHS = 0.02, 10.0
_BOUNDS = {  # of what a scenario can hold, by the start of an axis's name
    "payload_fraction": (-0.5, 2.0),
    **dict.fromkeys(("left_leg_strength", "right_leg_strength", "joint_strength"), _STRENGTHS),
    **dict.fromkeys(("delay_s", "loop_delay_s", "torque_lag_s"), (0.0, MAX_DELAY_S)),
    **dict.fromkeys(("joint_friction_fraction", "joint_damping_s", "joint_flex_rad"), (0.0, 0.5)),
    "joint_friction_nm": (0.0, np.inf),
}


class TwinAxes:
    """Each axis is a `Quantity` with the floor of uncertainty that the calibration gives its like."""

    def __init__(self, calibrator: Calibrator, belief: Belief) -> None:
        self._quantities = calibrator.quantities
        self._belief = belief
        self._body = calibrator.estimator.body
        self._causes = calibrator.estimator.causes
        self._prior = Belief(self._causes, 1)
        self._each = np.eye(self._causes.size)
        self.estimates: dict[str, Estimate] = {}
        self.undetermined: list[str] = []
        self._add_load()
        self._add_motors()
        self._add_sensors()
        pull = self._quantities.table["pull_n"]
        self._add(["pull_x_fraction", "pull_y_fraction"], _scaled(pull, 1 / self._body.weight))

    def add_delay(self, name: str, causes: tuple[str, ...]) -> None:
        """The sum of those causes."""
        slopes = sum(self._each[self._causes[cause]] for cause in causes)
        self._add([name], Quantity(np.asarray(slopes), self._quantities.table["delay_s"].floor))

    def _add_load(self) -> None:
        """A scenario adds the mass p M to the base's m, and shifts both by c, which adds the moment (m + p M) c."""
        body = self._body
        table = self._quantities.table
        base = build_model(body.profile, NOMINAL, SAMPLE_PERIOD_S).body(body.profile.file.base_link)
        load = table["load_kg"]
        moment = table["load_moment_kg_m"]
        self._add(
            ["payload_fraction"], _scaled(load, 1 / body.mass), least=(_LIGHTEST_BASE - 1) * base.mass[0] / body.mass
        )
        mass = base.mass[0] + self.estimates["payload_fraction"].value * body.mass
        lever = body.center_b - base.ipos
        slopes = (moment.slopes + np.outer(lever, load.slopes)) / mass
        shift = slopes @ self._belief.mean[0]
        floor = np.hypot(moment.floor, (lever - shift) * load.floor) / mass  # a wrong mass misplaces a known moment
        self._add([f"com_shift_{axis}_m" for axis in "xyz"], Quantity(slopes, floor))

    def _add_motors(self) -> None:
        table = self._quantities.table
        legs = self._body.legs
        causes = self._causes
        strength = table["strength"]
        friction = table["friction_nm"]
        limit = self._body.profile.torque_limit
        by_leg = Quantity(legs @ strength.slopes / legs.sum(axis=1, keepdims=True), float(np.mean(strength.floor)), 1.0)
        self._add(["left_leg_strength", "right_leg_strength"], by_leg)
        self._add(self._by_joint("joint_strength"), strength)
        shared = Quantity(self._each[causes["friction"]], float(np.mean(friction.floor / limit)))
        self._add(["joint_friction_fraction"], shared)
        own = Quantity(self._each[causes["joint_friction"]] * limit[:, None], friction.floor)
        self._add(self._by_joint("joint_friction_nm"), own)
        self._add(
            ["joint_damping_s"], Quantity(self._each[causes["damping"]], float(np.mean(table["damping_s"].floor)))
        )

    def _add_sensors(self) -> None:
        table = self._quantities.table
        pose = self._body.profile.default_pose
        self._add(self._by_joint("joint_encoder_offset_rad"), table["zero_rad"])
        self._add(["joint_flex_rad"], table["flex_rad"])
        # The calibration has the tilt about the base's axes, and a scenario about the IMU's own.
        to_imu = self._body.kinematics.imu(pose, 0 * pose).rotation_b.T[:2, :2]
        tilt = table["tilt_rad"]
        in_imu = Quantity(to_imu @ tilt.slopes, tilt.floor, floor_by_zeros=tilt.floor_by_zeros)
        self._add(["imu_roll_deg", "imu_pitch_deg"], _scaled(in_imu, np.degrees(1.0)))
        self._add([f"gyro_bias_{axis}_rad_s" for axis in "xyz"], table["gyro_bias_rad_s"])

    def _by_joint(self, key: str) -> list[str]:
        return [f"{key}/{name}" for name in self._body.profile.joint_names]

    def _add(self, names: list[str], quantity: Quantity, least: float = -np.inf) -> None:
        reading = self._quantities.read_one(quantity, self._belief)
        vague = self._belief.spread(quantity.slopes)[0] > _VAGUE * self._prior.spread(quantity.slopes)[0]
        points: Array = np.vstack([reading.value, *reading.interval]).T
        for name, (value, low, high) in zip(names, points.clip(least, None), strict=True):
            value, low, high = np.clip([value, low, high], *_BOUNDS.get(name.split("/")[0], (-np.inf, np.inf)))
            self.estimates[name] = Estimate(value=value, interval=(low, high))
        self.undetermined += [name for name, is_vague in zip(names, vague, strict=True) if is_vague]


def _scaled(quantity: Quantity, factor: float) -> Quantity:
    """Of one whose nominal value is zero."""
    return Quantity(factor * quantity.slopes, factor * quantity.floor, 0.0, factor * quantity.floor_by_zeros)
