"""The scenario's keys as single numbers, for ranges and margins."""

import cmath
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from biped_adapt.core.userfile import parse
from biped_adapt.sim.scenario import Scenario


@dataclass(frozen=True)
class Axis:
    nominal: float | None  # None where the description decides
    plausible: tuple[float, float]  # for hardware that is meant to walk

    @property
    def floored(self) -> bool:
        """Whether no robot can be below zero on it."""
        return self.plausible[0] == 0


_FACTOR = Axis(1, (0.5, 1.5))
_SHIFT = Axis(0, (-0.1, 0.1))
_TILT = Axis(0, (-6, 6))
_PULL = Axis(0, (-0.1, 0.1))
AXES = {
    "ground_friction": Axis(None, (0.1, 2.0)),
    "link_mass_scale": _FACTOR,
    "link_inertia_scale": Axis(1, (0.5, 2.0)),
    "payload_fraction": Axis(0, (0, 0.5)),
    **{f"com_shift_{axis}_m": _SHIFT for axis in "xyz"},
    **dict.fromkeys(("motor_strength", "left_leg_strength", "right_leg_strength"), _FACTOR),
    "armature_scale": Axis(1, (0.25, 4.0)),
    "joint_friction_fraction": Axis(0, (0, 0.05)),
    "joint_damping_s": Axis(0, (0, 0.03)),
    "backlash_rad": Axis(0, (0, 0.05)),
    "delay_s": Axis(0, (0, 0.06)),
    "loop_delay_s": Axis(0, (0, 0.01)),
    "torque_lag_s": Axis(0, (0, 0.03)),
    "encoder_offset_rad": Axis(0, (0, 0.1)),
    **{f"imu_{axis}_deg": _TILT for axis in ("roll", "pitch")},
    "sensor_noise_scale": Axis(1, (0, 10)),
    "sensor_filter_s": Axis(0, (0, 0.03)),
    **{f"pull_{axis}_fraction": _PULL for axis in "xy"},
    "slope_deg": Axis(0, (-15, 15)),
    "ground_roughness_m": Axis(0, (0, 0.08)),
    "push_speed_m_s": Axis(0, (0, 1.5)),
}
MAP_AXES = {
    "map_height_m": Axis(0, (-0.3, 0.3)),
    **{f"map_shift_{axis}_m": Axis(0, (-0.3, 0.3)) for axis in "xy"},
    "map_drift_m": Axis(0, (0, 0.3)),
    **{f"map_{axis}_deg": _TILT for axis in ("roll", "pitch")},
    "map_yaw_deg": Axis(0, (-15, 15)),
    "map_delay_s": Axis(0, (0, 0.5)),
    "map_period_s": Axis(0.02, (0.02, 0.5)),
    "map_noise_m": Axis(0, (0, 0.3)),
    "map_outlier_fraction": Axis(0, (0, 0.2)),
    "map_hole_fraction": Axis(0, (0, 0.4)),
}
"""They matter only to a policy that sees."""
AXES |= MAP_AXES
_PAIRS = {"map_shift_m": ("map_shift_x_m", "map_shift_y_m"), "map_tilt_deg": ("map_roll_deg", "map_pitch_deg")}
ALIASES = {"friction": "ground_friction", "mass": "link_mass_scale", "delay": "delay_s"}


def to_scenario(setting: Mapping[str, float]) -> Scenario:
    """Axes that are left out are nominal."""
    keys: dict[str, Any] = {name: value for name, value in setting.items() if name in Scenario.model_fields}
    pull = complex(setting.get("pull_x_fraction", 0), setting.get("pull_y_fraction", 0))
    keys |= {"pull_fraction": abs(pull), "pull_direction_deg": math.degrees(cmath.phase(pull))}
    keys["com_shift_m"] = [setting.get(f"com_shift_{axis}_m", 0) for axis in "xyz"]
    keys["imu_tilt_deg"] = [setting.get(f"imu_{axis}_deg", 0) for axis in ("roll", "pitch")]
    for key, names in _PAIRS.items():
        if setting.keys() & names:
            keys[key] = [setting.get(name, 0) for name in names]
    return parse(Scenario, keys)


def from_scenario(scenario: Scenario) -> dict[str, float]:
    """Where a scenario is on each axis that it sets. A twin leaves out what it could not determine."""
    pull = scenario.pull_fraction * cmath.exp(1j * math.radians(scenario.pull_direction_deg))
    setting = {name: getattr(scenario, name) for name in AXES if name in scenario.model_fields_set}
    offsets = [abs(offset) for offset in scenario.joint_encoder_offset_rad.values()]
    for key, values in {
        "com_shift_m": {f"com_shift_{a}_m": shift for a, shift in zip("xyz", scenario.com_shift_m, strict=True)},
        "imu_tilt_deg": dict(zip(("imu_roll_deg", "imu_pitch_deg"), scenario.imu_tilt_deg, strict=True)),
        "pull_fraction": {"pull_x_fraction": pull.real, "pull_y_fraction": pull.imag},
        "joint_encoder_offset_rad": {"encoder_offset_rad": scenario.encoder_offset_rad + max(offsets, default=0)},
    }.items():
        setting |= values if key in scenario.model_fields_set else {}
    for key, names in _PAIRS.items():
        if (pair := getattr(scenario, key)) is not None:
            setting |= zip(names, pair, strict=True)
    unknown = scenario.identified.undetermined if scenario.identified else []
    return {name: value for name, value in setting.items() if value is not None and name not in unknown}
