"""The axes of mismatch: a scenario's keys as single numbers, so that each can have a range and a margin.

A *setting* gives a value to some of the axes. A key that is a vector, such as `com_shift_m`, is several axes.
"""

import cmath
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from biped_adapt.core.userfile import parse
from biped_adapt.sim.scenario import Scenario


@dataclass(frozen=True)
class Axis:
    nominal: float | None  # None where the robot's description decides
    plausible: tuple[float, float]  # the lowest and highest value of hardware that is meant to walk

    @property
    def is_non_negative(self) -> bool:
        """Whether no robot can be below zero on it, as with a delay."""
        return self.plausible[0] == 0


_FACTOR = Axis(1, (0.5, 1.5))
_SHIFT_M = Axis(0, (-0.1, 0.1))
_TILT_DEG = Axis(0, (-6, 6))
_PULL_FRACTION = Axis(0, (-0.1, 0.1))

AXES = {
    "ground_friction": Axis(None, (0.1, 2.0)),
    "link_mass_scale": _FACTOR,
    "link_inertia_scale": Axis(1, (0.5, 2.0)),
    "payload_fraction": Axis(0, (0, 0.5)),
    "com_shift_x_m": _SHIFT_M,
    "com_shift_y_m": _SHIFT_M,
    "com_shift_z_m": _SHIFT_M,
    "motor_strength": _FACTOR,
    "left_leg_strength": _FACTOR,
    "right_leg_strength": _FACTOR,
    "armature_scale": Axis(1, (0.25, 4.0)),
    "joint_friction_fraction": Axis(0, (0, 0.05)),
    "joint_damping_s": Axis(0, (0, 0.03)),
    "backlash_rad": Axis(0, (0, 0.05)),
    "delay_s": Axis(0, (0, 0.06)),
    "loop_delay_s": Axis(0, (0, 0.01)),
    "torque_lag_s": Axis(0, (0, 0.03)),
    "encoder_offset_rad": Axis(0, (0, 0.1)),
    "imu_roll_deg": _TILT_DEG,
    "imu_pitch_deg": _TILT_DEG,
    "sensor_noise_scale": Axis(1, (0, 10)),
    "sensor_filter_s": Axis(0, (0, 0.03)),
    "pull_x_fraction": _PULL_FRACTION,
    "pull_y_fraction": _PULL_FRACTION,
    "slope_deg": Axis(0, (-15, 15)),
    "ground_roughness_m": Axis(0, (0, 0.08)),
    "push_speed_m_s": Axis(0, (0, 1.5)),
}
MAP_AXES = {
    "map_height_m": Axis(0, (-0.3, 0.3)),
    "map_shift_x_m": Axis(0, (-0.3, 0.3)),
    "map_shift_y_m": Axis(0, (-0.3, 0.3)),
    "map_drift_m": Axis(0, (0, 0.3)),
    "map_roll_deg": _TILT_DEG,
    "map_pitch_deg": _TILT_DEG,
    "map_yaw_deg": Axis(0, (-15, 15)),
    "map_delay_s": Axis(0, (0, 0.5)),
    "map_period_s": Axis(0.02, (0.02, 0.5)),
    "map_noise_m": Axis(0, (0, 0.3)),
    "map_outlier_fraction": Axis(0, (0, 0.2)),
    "map_hole_fraction": Axis(0, (0, 0.4)),
}
"""The flaws of an elevation map. They matter only to a policy that reads a height scan."""
AXES |= MAP_AXES

ALIASES = {"friction": "ground_friction", "mass": "link_mass_scale", "delay": "delay_s"}
LEG_STRENGTHS = ("left_leg_strength", "right_leg_strength")

# The axes of the scenario's keys that are vectors.
COM_SHIFTS = ("com_shift_x_m", "com_shift_y_m", "com_shift_z_m")
IMU_TILTS = ("imu_roll_deg", "imu_pitch_deg")
_MAP_VECTORS = {
    "map_shift_m": ("map_shift_x_m", "map_shift_y_m"),
    "map_tilt_deg": ("map_roll_deg", "map_pitch_deg"),
}


def to_scenario(setting: Mapping[str, float]) -> Scenario:
    """Axes that the setting leaves out are nominal."""
    keys: dict[str, Any] = {name: value for name, value in setting.items() if name in Scenario.model_fields}

    pull = complex(setting.get("pull_x_fraction", 0), setting.get("pull_y_fraction", 0))
    keys["pull_fraction"] = abs(pull)
    keys["pull_direction_deg"] = math.degrees(cmath.phase(pull))

    keys["com_shift_m"] = [setting.get(name, 0) for name in COM_SHIFTS]
    keys["imu_tilt_deg"] = [setting.get(name, 0) for name in IMU_TILTS]
    for key, names in _MAP_VECTORS.items():
        if any(name in setting for name in names):
            keys[key] = [setting.get(name, 0) for name in names]
    return parse(Scenario, keys)


def from_scenario(scenario: Scenario) -> dict[str, float]:
    """The scenario's value on each axis that it sets. Of a twin, the undetermined axes are left out."""
    given = scenario.model_fields_set
    setting = {name: getattr(scenario, name) for name in AXES if name in given}

    if "com_shift_m" in given:
        setting.update(zip(COM_SHIFTS, scenario.com_shift_m, strict=True))
    if "imu_tilt_deg" in given:
        setting.update(zip(IMU_TILTS, scenario.imu_tilt_deg, strict=True))
    if "pull_fraction" in given:
        pull = scenario.pull_fraction * cmath.exp(1j * math.radians(scenario.pull_direction_deg))
        setting["pull_x_fraction"] = pull.real
        setting["pull_y_fraction"] = pull.imag
    if "joint_encoder_offset_rad" in given:
        largest_rad = max((abs(offset) for offset in scenario.joint_encoder_offset_rad.values()), default=0)
        setting["encoder_offset_rad"] = scenario.encoder_offset_rad + largest_rad
    for key, names in _MAP_VECTORS.items():
        vector = getattr(scenario, key)
        if vector is not None:
            setting.update(zip(names, vector, strict=True))

    undetermined = scenario.identified.undetermined if scenario.identified else []
    return {name: value for name, value in setting.items() if value is not None and name not in undetermined}
