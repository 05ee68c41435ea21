"""Fits a scenario to a walk: the robot's digital twin."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from biped_adapt.robot.errors import BipedAdaptError
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import Array
from biped_adapt.robot.userfile import parse
from biped_adapt.sim.actuator_network import ActuatorNetwork
from biped_adapt.sim.plant import SAMPLE_PERIOD_S
from biped_adapt.sim.scenario import NOMINAL, Estimate, Identified, Scenario
from biped_adapt.sim.world import build_model
from biped_adapt.twin import signal_path
from biped_adapt.twin.axes import to_scenario
from biped_adapt.twin.fit import Fit, fit
from biped_adapt.twin.moments import Moments
from biped_adapt.twin.physics import Physics
from biped_adapt.twin.unknowns import Unknowns, Values, network_weights
from biped_adapt.twin.walk import Walk

_SHARP_S, _SMOOTH_STRIDES = 0.08, 0.22  # two windows over which the signals are smoothed
_RATTLE_RAD = 0.002  # RMS play; a fit finds under 0.001 where there is none
_NINETY = 1.645  # standard deviations
_VAGUE = 0.5  # an axis whose spread is still this share of the prior's is undetermined
_NEVER_NEGATIVE = ("joint_friction_fraction", "joint_damping_s")
NEVER_FITTED = ("ground_friction", "link_mass_scale", "link_inertia_scale", "armature_scale")


def _axes(values: Values, physics: Physics, profile: Profile) -> dict[str, float]:
    strengths = physics.strengths(values)
    left, right = (np.exp(np.log(strengths[leg]).mean()) for leg in physics.legs)
    named = {
        "payload_fraction": values["payload"][0] + values["heft"][0],
        **{f"com_shift_{axis}_m": shift for axis, shift in zip("xyz", values["com"], strict=True)},
        "left_leg_strength": left,
        "right_leg_strength": right,
        "joint_friction_fraction": values["friction"][0],
        "joint_damping_s": values["damping"][0],
        **{f"imu_{axis}_deg": tilt for axis, tilt in zip(("roll", "pitch"), np.degrees(values["tilt"]), strict=True)},
        **{f"pull_{axis}_fraction": pull for axis, pull in zip("xy", values["pull"], strict=True)},
    }
    for key, by_joint in (("joint_strength", strengths), ("joint_encoder_offset_rad", values["offset"])):
        named |= {f"{key}/{name}": value for name, value in zip(profile.joint_names, by_joint, strict=True)}
    return named


def _estimates(found: Fit, axes: Callable[[Array], dict[str, float]]) -> tuple[dict[str, Estimate], list[str]]:
    center = axes(found.vector)
    values = np.array(list(center.values()))
    slopes = (
        np.array([list(axes(found.vector + 1e-4 * step).values()) - values for step in np.eye(len(found.vector))])
        / 1e-4
    )
    spreads, priors = np.sqrt((slopes * (found.covariance @ slopes)).sum(axis=0)), np.linalg.norm(slopes, axis=0)
    estimates = {}
    for name, value, spread in zip(center, values, spreads, strict=True):
        points = np.maximum(value + _NINETY * spread * np.array([0, -1, 1]), 0 if name in _NEVER_NEGATIVE else -np.inf)
        estimates[name] = Estimate(value=points[0], interval=(points[1], points[2]))
    return estimates, [name for name, share in zip(center, spreads / priors, strict=True) if share > _VAGUE]


def _scenario_keys(axes: dict[str, float], physics: Physics, profile: Profile) -> dict[str, Any]:
    legs = np.prod(np.where(physics.legs, [[axes["left_leg_strength"]], [axes["right_leg_strength"]]], 1.0), axis=0)
    names = profile.joint_names
    return to_scenario(axes).model_dump(exclude_unset=True) | {
        "joint_strength": {name: axes[f"joint_strength/{name}"] / leg for name, leg in zip(names, legs, strict=True)},
        "joint_encoder_offset_rad": {name: axes[f"joint_encoder_offset_rad/{name}"] for name in names},
    }


def _views(walk: Walk, profile: Profile) -> list[Physics]:
    """A sharp view of the walk, and a smooth one unless the steps are too quick for it."""
    model = build_model(profile, NOMINAL, SAMPLE_PERIOD_S)
    views = [Physics(profile, model, Moments(walk, profile, _SHARP_S))]
    with suppress(BipedAdaptError):
        views.append(Physics(profile, model, Moments(walk, profile, _SMOOTH_STRIDES * profile.stride)))
    return views


def _fit_afresh(physics: Physics, joints: int, network: bool) -> Fit:
    plain, whole = Unknowns(joints, network=False), Unknowns(joints, network)
    found = fit(physics, plain, np.zeros(len(plain.spread)), 7)
    if not network:
        return found
    return fit(physics, whole, np.pad(found.vector, (0, len(whole.spread) - len(plain.spread))), 8)


def identify(walk: Walk, profile: Profile, network: bool = False) -> Scenario:
    """The sharp view shows a lag best, but a motor that rattles in its play misleads it. Then the smooth one counts.

    The two views agree only as far as the twin has the robot's form. Their difference widens the intervals.
    The fit takes the sensors at their word, so their flaws are in the twin already, and it gets clean ones.
    """
    (physics, *others), joints = _views(walk, profile), len(profile.joint_names)
    unknowns, found, keys = Unknowns(joints, network), _fit_afresh(physics, joints, network), {}
    for smooth in others:
        rattles = physics.play(unknowns.values(found.vector)) > _RATTLE_RAD
        second = _fit_afresh(smooth, joints, network) if rattles else fit(smooth, unknowns, found.vector, 3)
        best, difference = second if rattles else found, second.vector - found.vector
        found = Fit(best.vector, best.covariance + np.outer(difference, difference))
    if network:
        hidden, output, lag = (part.tolist() for part in network_weights(unknowns.values(found.vector)))
        keys["actuator_network"] = ActuatorNetwork(hidden=hidden, output=output, lag=lag)
    estimates, undetermined = _estimates(found, lambda vector: _axes(unknowns.values(vector), physics, profile))
    delay = signal_path.delay(walk, profile.torque_limit)
    estimates = {**delay, "sensor_noise_scale": signal_path.noise_scale(walk), **estimates}
    undetermined += [*([] if delay else ["delay_s"]), *NEVER_FITTED]
    origin = Identified(walked_s=walk.sensors.dt.sum(), estimates=estimates, undetermined=undetermined)
    axes = {name: estimate.value for name, estimate in estimates.items()}
    return parse(Scenario, _scenario_keys(axes, physics, profile) | keys | {"sensors": "clean", "identified": origin})
