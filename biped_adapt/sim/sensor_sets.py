"""The two sets of simulated sensors. `docs/sensors.md` says where the realistic ranges come from."""

from dataclasses import dataclass, fields, replace

import numpy as np

from biped_adapt.sim.scenario import OrientationFilter, SensorEffects


@dataclass(frozen=True)
class Fitted:
    """One robot's `SensorEffects`, with nothing left open. The defaults are the clean set."""

    orientation_filter: OrientationFilter = "exact"
    orientation_gain_per_s: float = 0.3
    accelerometer_vibration_m_s2: float = 0.0
    accelerometer_scale_error: float = 0.0
    accelerometer_offset_m_s2: float = 0.0
    gyro_vibration_rad_s: float = 0.0
    gyro_offset_rad_s: float = 0.0
    imu_delay_s: float = 0.0
    imu_half_rate: bool = False
    stamp_jitter_s: float = 0.0
    encoder_step_rad: float = 0.0
    joint_flex_rad: float = 0.0
    reports_torque: bool = True
    torque_error_fraction: float = 0.0
    torque_noise_fraction: float = 0.0


def _realistic(rng: np.random.Generator) -> Fitted:
    return Fitted(
        orientation_filter="complementary" if rng.random() < 0.6 else "vqf",
        orientation_gain_per_s=10 ** rng.uniform(-1, 0),
        accelerometer_vibration_m_s2=rng.uniform(1, 3),
        accelerometer_scale_error=0.03,
        accelerometer_offset_m_s2=0.15,
        gyro_vibration_rad_s=rng.uniform(0.03, 0.1),
        gyro_offset_rad_s=0.006,
        imu_delay_s=rng.uniform(0, 0.008),
        imu_half_rate=rng.random() < 0.3,
        stamp_jitter_s=rng.uniform(0, 0.002),
        encoder_step_rad=rng.uniform(0, 0.0015),
        joint_flex_rad=rng.uniform(0, 0.04),
        reports_torque=rng.random() < 0.8,
        torque_error_fraction=0.25,
        torque_noise_fraction=rng.uniform(0.002, 0.01),
    )


def fit_sensors(effects: SensorEffects, rng: np.random.Generator) -> Fitted:
    """Naming one effect leaves the draw of the others as it was."""
    drawn = _realistic(rng)
    named = {field.name: value for field in fields(Fitted) if (value := getattr(effects, field.name)) is not None}
    if "orientation_gain_per_s" in named:
        named.setdefault("orientation_filter", "complementary")
    return replace(drawn if effects.sensors == "realistic" else Fitted(), **named)
