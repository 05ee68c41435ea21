"""Makes a scenario of what the calibration has measured in a walk: the robot's digital twin."""

from copy import copy
from itertools import compress
from typing import Any

import numpy as np

from biped_adapt.calibration.belief import Belief
from biped_adapt.calibration.body import Body
from biped_adapt.core.userfile import parse
from biped_adapt.sim.plant import SAMPLE_PERIOD_S
from biped_adapt.sim.scenario import Estimate, Identified, Scenario
from biped_adapt.twin.actuator_fit import fit_network
from biped_adapt.twin.axes import LEG_STRENGTHS, to_scenario
from biped_adapt.twin.estimates import TwinEstimates, scenario_key
from biped_adapt.twin.sensor_noise import noise_scale
from biped_adapt.twin.walk import Walk

NEVER_FITTED = ("ground_friction", "link_mass_scale", "link_inertia_scale", "armature_scale")

# A difference is clear from this many widths of the 90% interval, which is 2.5 standard deviations.
# Among so many axes, smaller ones happen by chance.
_CLEAR_WIDTHS = 0.75
_SHORTEST_LAG_S = 0.003  # a shorter one goes into the delay, which is several times cheaper to simulate
_CLEARLY_NEGATIVE_DAMPING_S = -0.005  # a robot with no lag reads up to 4 ms low
_JOINT_STRENGTH_BOUNDS = (0.01, 10.0)  # of a joint's factor on its leg's strength


def identify(walk: Walk, network: bool = False) -> Scenario:
    """The twin of the robot that made the walk. With `network`, an actuator network is fitted too.

    The twin has every estimate, clear or not, because causes that look alike are only right together. The estimates
    include what the sensors do to the walk, as far as that was measured, so the twin gets clean sensors.
    """
    keys = dict[str, Any]()
    belief = _with_physical_delays(walk)
    if network:
        keys["actuator_network"], belief = fit_network(walk, belief)

    found = TwinEstimates(walk.calibrator, belief)
    lag_s = belief.mean[0, walk.calibrator.estimator.causes["lag"].start]
    _add_delays(found, walk, lag_s, network)

    noise = noise_scale(walk.samples)
    if noise is None:
        found.undetermined.append("sensor_noise_scale")
    else:
        found.estimates["sensor_noise_scale"] = noise

    keys |= _scenario_keys(found.estimates, walk.calibrator.estimator.body)
    keys["sensors"] = "clean"
    keys["identified"] = Identified(
        walked_s=walk.walked_s, estimates=found.estimates, undetermined=[*found.undetermined, *NEVER_FITTED]
    )
    return parse(Scenario, keys)


def _with_physical_delays(walk: Walk) -> Belief:
    """A copy of the calibration's belief, with the delay attributed to the part of the robot that has it.

    If the whole PD torque is late by t, that looks like targets that are late by t, plus a damping of -t kp. This is
    the case wherever the host closes the PD loop. Elsewhere, a damping that is clearly negative shows a motor's lag.
    """
    estimator = walk.calibrator.estimator
    belief = copy(estimator.belief)
    belief.mean = belief.mean.copy()
    mean = belief.mean[0]
    delay = estimator.causes["delay"].start
    lag = estimator.causes["lag"].start
    damping = estimator.causes["damping"].start
    delay_s = max(mean[delay], 0.0)

    if walk.host_closes_loop:
        # Without gains the calibration has compared the torque itself, and seen no false damping.
        commands = (command for _, command in filter(None, walk.periods))
        if any(command.kp.any() for command in commands):
            mean[damping] += delay_s
    elif mean[damping] < _CLEARLY_NEGATIVE_DAMPING_S:
        lag_s = min(delay_s, -mean[damping])
        mean[delay] -= lag_s
        mean[lag] += lag_s
        mean[damping] += lag_s
    return belief


def _add_delays(found: TwinEstimates, walk: Walk, lag_s: float, has_network: bool) -> None:
    """The motors' lag goes into the actuator network if there is one, else into its own axis, or into the delay."""
    has_clear_lag = lag_s > _SHORTEST_LAG_S
    delay_axis = "loop_delay_s" if walk.host_closes_loop else "delay_s"
    if not walk.commanded:
        found.undetermined.append("delay_s")
    elif has_network or has_clear_lag:
        found.add_delay(delay_axis, ("delay",))
    else:
        found.add_delay(delay_axis, ("delay", "lag"))

    if has_clear_lag and not has_network:
        found.add_delay("torque_lag_s", ("lag",))


def _scenario_keys(estimates: dict[str, Estimate], body: Body) -> dict[str, Any]:
    """The estimates' values, as the keys of a scenario file."""
    values = {axis: estimate.value for axis, estimate in estimates.items()}
    for delay in values.keys() & {"delay_s", "loop_delay_s"}:  # the simulator delays by whole samples
        values[delay] = round(values[delay] / SAMPLE_PERIOD_S) * SAMPLE_PERIOD_S
    keys = to_scenario(values).model_dump(exclude_unset=True)

    def by_joint(key: str) -> dict[str, float]:
        return {joint: values[f"{key}/{joint}"] for joint in body.profile.joint_names}

    # A joint's estimate includes its leg's strength, which a scenario multiplies it by.
    leg_strengths = np.where(body.legs, [[values[leg]] for leg in LEG_STRENGTHS], 1.0).prod(axis=0)
    keys["joint_strength"] = {}
    for (joint, strength), leg_strength in zip(by_joint("joint_strength").items(), leg_strengths, strict=True):
        keys["joint_strength"][joint] = float(np.clip(strength / leg_strength, *_JOINT_STRENGTH_BOUNDS))

    keys["joint_friction_nm"] = {joint: nm for joint, nm in by_joint("joint_friction_nm").items() if nm > 0}
    keys["joint_encoder_offset_rad"] = by_joint("joint_encoder_offset_rad")
    keys["gyro_bias_rad_s"] = [values[f"gyro_bias_{axis}_rad_s"] for axis in "xyz"]
    return keys


def differences(found: Identified, body: Body) -> dict[str, Estimate]:
    """The estimates that clearly differ from the description. In a weak leg, a joint is compared with its leg."""
    expected = {axis: _nominal_value(axis) for axis in found.estimates}
    for leg, in_leg in zip(LEG_STRENGTHS, body.legs, strict=True):
        if _clearly_differs(found.estimates[leg], 1.0):
            for joint in compress(body.profile.joint_names, in_leg):
                expected[f"joint_strength/{joint}"] = found.estimates[leg].value

    return {
        axis: estimate
        for axis, estimate in found.estimates.items()
        if _clearly_differs(estimate, expected[axis]) and axis not in found.undetermined
    }


def _nominal_value(axis: str) -> float:
    is_factor = scenario_key(axis).endswith(("_strength", "_scale"))
    return 1.0 if is_factor else 0.0


def _clearly_differs(estimate: Estimate, expected: float) -> bool:
    low, high = estimate.interval
    return abs(estimate.value - expected) > _CLEAR_WIDTHS * (high - low)
