"""The two sets of simulated sensors. `docs/sensors.md` says where the realistic ranges come from."""

from dataclasses import dataclass, fields, replace

import numpy as np

from biped_adapt.sim.scenario import OrientationFilter, SensorEffects


@dataclass(frozen=True)
class SensorFlaws:
    """One robot's `SensorEffects`, with a value for every key. The defaults are the clean set."""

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


def _realistic(rng: np.random.Generator) -> SensorFlaws:
    return SensorFlaws(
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


def draw_sensor_flaws(effects: SensorEffects, rng: np.random.Generator) -> SensorFlaws:
    """All flaws are drawn, so that naming one in the scenario leaves the others as they were."""
    realistic = _realistic(rng)
    flaws = realistic if effects.sensors == "realistic" else SensorFlaws()

    given = effects.given(field.name for field in fields(SensorFlaws))
    if "orientation_gain_per_s" in given:  # only that filter has a gain
        given.setdefault("orientation_filter", "complementary")
    return replace(flaws, **given)
