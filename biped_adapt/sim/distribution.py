"""The training distribution: random mixtures of mismatch, and random ground."""

from typing import Any

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.robot.profile import Profile
from biped_adapt.sim.scenario import Flight, Landscape, Scenario

NOMINAL_SHARE = 0.08  # of the robots, that have no mismatch
LATE_SHARE = 0.2  # of the others, whose mismatch starts in mid-run
_EFFECTS = 12  # the kinds of mismatch that `draw_scenario` names
_WEAK_SHARE = 0.75  # of the motors that differ. The others are too strong
_CARRYING_SHARE = 0.4  # of the robots with free arms, that have a load in hand
_HAND_LOAD_KG_PER_NM = 0.07  # the heaviest load, by the torque limit of the arm's strongest motor

# For slopes, bumps, steps and soft ground: the chance of each, and its largest size in degrees, m, m and s.
_GROUND_CHANCES = np.array([0.65, 0.3, 0.2, 0.25])
_GROUND_SIZES = np.array([8.0, 0.04, 0.03, 0.07])
_FIRM_GROUND_S = 0.02  # MuJoCo's own contact time constant

# Ranges for stairs.
_FIRST_FLIGHT_M = (0.6, 1.8)  # from the start
_LANDINGS_M = (0.8, 2.5)  # between two flights
_RISES_M = (0.04, 0.2)
_TREADS_M = (0.27, 0.45)
_MOST_STEPS = 7  # in a flight
_STAIRS_UNTIL_M = 7.0  # no flight starts beyond this


def _draw_in_ball(rng: np.random.Generator, radius: float) -> list[float]:
    direction = rng.standard_normal(3)
    return list(direction / np.linalg.norm(direction) * radius * rng.random() ** (1 / 3))


def _draw_on_circle(rng: np.random.Generator, radius: float) -> list[float]:
    angle = rng.uniform(-np.pi, np.pi)
    return [radius * np.cos(angle), radius * np.sin(angle)]


def _draw_strength(rng: np.random.Generator, size: float) -> float:
    """A factor on the torque, which is off by 30% at a size of 1."""
    sign = -1 if rng.random() < _WEAK_SHARE else 1
    return 1 + 0.3 * size * sign


def _draw_sizes(rng: np.random.Generator) -> Array:
    """From 0 to 1 for each effect. One to four are large. Of the others, half are small and half are absent."""
    small = rng.uniform(0, 0.2, _EFFECTS)
    sizes = np.where(rng.random(_EFFECTS) < 0.5, small, 0.0)
    large = rng.choice(_EFFECTS, size=rng.integers(1, 5), replace=False)
    sizes[large] = rng.uniform(0.5, 1.0, len(large))
    return sizes


def draw_scenario(
    rng: np.random.Generator, profile: Profile, duration_s: float = 0.0, severity: float = 1.0
) -> Scenario:
    """A few large effects among small ones, or none. Given a duration, some start in mid-run.

    The ground is level and firm, unless `with_random_ground` changes it. Backlash, torque lag and pushes are never
    drawn: they test what adaptation has not seen. So does a `severity` above 1, which multiplies each effect.
    """
    if rng.random() < NOMINAL_SHARE:
        return Scenario()

    sizes = severity * _draw_sizes(rng)
    payload, com, motors, leg, joint, delay, friction, damping, encoder, imu, ground, pull = sizes

    # Both factors together leave a leg within 35% of its strength.
    overall = _draw_strength(rng, motors)
    one_leg = np.clip(_draw_strength(rng, leg), (1 - 0.35 * severity) / overall, (1 + 0.35 * severity) / overall)

    # Each factor is the effect's largest value at a severity of 1, in the unit of its key.
    keys: dict[str, Any] = {
        "payload_fraction": 0.22 * payload,
        "payload_offset_m": _draw_in_ball(rng, 0.1),
        "com_shift_m": [*_draw_on_circle(rng, 0.045 * com), 0.04 * com * rng.uniform(-1, 1)],
        "motor_strength": overall,
        rng.choice(["left_leg_strength", "right_leg_strength"]): one_leg,
        "joint_strength": {name: 1 + 0.3 * joint * rng.uniform(-1, 1) for name in profile.joint_names},
        "delay_s": 0.02 * delay,
        "joint_friction_fraction": 0.016 * friction,
        "joint_damping_s": 0.012 * damping,
        "encoder_offset_rad": 0.045 * encoder,
        "imu_tilt_deg": _draw_on_circle(rng, 3.2 * imu),
        "ground_friction": None if ground < 0.5 else rng.uniform(0.35, 1.2),
        "pull_fraction": 0.042 * pull,
        "pull_direction_deg": rng.uniform(-180, 180),
    }
    if rng.random() < LATE_SHARE:
        keys["onset_s"] = duration_s * rng.uniform(0.3, 0.6)
    if profile.arms and rng.random() < _CARRYING_SHARE:
        keys["hand_payload_kg"] = _draw_hand_loads(rng, profile, severity)
    return Scenario(**keys)


def _draw_hand_loads(rng: np.random.Generator, profile: Profile, severity: float) -> dict[str, float]:
    """Kilograms by side: the same in each hand, or a load in one."""
    strongest_nm = profile.torque_limit[profile.in_arm].max()
    load_kg = rng.random() * severity * _HAND_LOAD_KG_PER_NM * strongest_nm

    sides = list(profile.arms)
    if rng.random() < 0.5:
        return dict.fromkeys(sides, load_kg)
    return {sides[rng.integers(len(sides))]: load_kg}


def with_random_stairs(rng: np.random.Generator, scenario: Scenario, severity: float = 1.0) -> Scenario:
    """The same robot before a few flights that lead up or down, for a policy that sees."""
    rise_scale = float(np.clip(severity, 0.5, 1.2))
    flights = []
    from_m = rng.uniform(*_FIRST_FLIGHT_M)
    while from_m < _STAIRS_UNTIL_M:
        rise_m = rise_scale * rng.uniform(*_RISES_M) * rng.choice([-1, 1])
        steps = int(rng.integers(1, _MOST_STEPS + 1))
        flight = Flight(from_m=from_m, steps=steps, rise_m=rise_m, tread_m=rng.uniform(*_TREADS_M))
        flights.append(flight)
        from_m = flight.last_edge_m + rng.uniform(*_LANDINGS_M)
    return scenario.model_copy(update={"stairs": tuple(flights)})


def with_random_ground(rng: np.random.Generator, scenario: Scenario, severity: float = 1.0) -> Scenario:
    """The same robot on one or more of slopes, bumps, steps and soft ground. `severity` multiplies each.

    The more of them come together, the smaller each is.
    """
    present = np.zeros(len(_GROUND_CHANCES), bool)
    while not present.any():
        present = rng.random(len(present)) < _GROUND_CHANCES
    sizes = severity * _GROUND_SIZES * rng.uniform(0.5, 1.0, len(present)) / present.sum() ** 0.25
    slope_deg, roughness_m, step_m, softening_s = np.where(present, sizes, 0.0).tolist()

    landscape = Landscape(seed=int(rng.integers(2**31)), slope_deg=slope_deg, roughness_m=roughness_m, step_m=step_m)
    ground = {
        "slope_deg": 0.0,
        "ground_roughness_m": 0.0,
        "terrain": (),
        "landscape": landscape if slope_deg or roughness_m or step_m else None,
        "ground_softness_s": _FIRM_GROUND_S + softening_s if softening_s else None,
    }
    return scenario.model_copy(update=ground)
