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
from biped_adapt.twin.axes import to_scenario
from biped_adapt.twin.estimates import TwinAxes
from biped_adapt.twin.sensor_noise import noise_scale
from biped_adapt.twin.walk import Walk

NEVER_FITTED = ("ground_friction", "link_mass_scale", "link_inertia_scale", "armature_scale")
_LEGS = "left_leg_strength", "right_leg_strength"
_CLEAR_WIDTHS = 0.75  # of an interval, or 2.5 standard deviations. Among so many axes, less happens by chance
_CLEAR_LAG_S = 0.003  # a shorter one goes into the delay, which is several times cheaper to simulate
_CLEARLY_UNDAMPED_S = 0.005  # a robot with no lag reads up to 4 ms low


def differences(found: Identified, body: Body) -> dict[str, Estimate]:
    """The estimates that are clearly not the description's. A joint's strength must also differ from its leg's."""

    def differs(axis: str, usual: float) -> bool:
        estimate = found.estimates[axis]
        return abs(estimate.value - usual) > _CLEAR_WIDTHS * (estimate.interval[1] - estimate.interval[0])

    usual = {axis: 1.0 if axis.split("/")[0].endswith(("_strength", "_scale")) else 0.0 for axis in found.estimates}
    for leg, joints in zip(_LEGS, body.legs, strict=True):
        if differs(leg, 1.0):
            names = compress(body.profile.joint_names, joints)
            usual |= {f"joint_strength/{name}": found.estimates[leg].value for name in names}
    clear = (axis for axis in found.estimates if differs(axis, usual[axis]) and axis not in found.undetermined)
    return {axis: found.estimates[axis] for axis in clear}


def identify(walk: Walk, network: bool = False) -> Scenario:
    """The twin has every estimate, clear or not: causes that look alike are only right together.

    What the sensors do to the walk is in those estimates as far as it was measured, so the twin gets clean ones.
    """
    estimator = walk.calibrator.estimator
    keys = dict[str, Any]()
    belief = _with_physical_delays(walk)
    if network:
        keys["actuator_network"], belief = fit_network(walk, belief)
    axes = TwinAxes(walk.calibrator, belief)
    lags = belief.mean[0, estimator.causes["lag"].start] > _CLEAR_LAG_S
    if walk.commanded:
        name = "loop_delay_s" if walk.host_closes_loop else "delay_s"
        axes.add_delay(name, ("delay",) if network or lags else ("delay", "lag"))
    else:
        axes.undetermined.append("delay_s")
    if lags and not network:
        axes.add_delay("torque_lag_s", ("lag",))
    estimates = axes.estimates
    undetermined = axes.undetermined
    if (noise := noise_scale(walk.samples)) is not None:
        estimates["sensor_noise_scale"] = noise
    else:
        undetermined.append("sensor_noise_scale")
    origin = Identified(walked_s=walk.walked_s, estimates=estimates, undetermined=[*undetermined, *NEVER_FITTED])
    keys |= _scenario_keys(estimates, estimator.body)
    return parse(Scenario, keys | {"sensors": "clean", "identified": origin})


def _with_physical_delays(walk: Walk) -> Belief:
    """A whole torque that is late by t looks like targets that are late by t, and a damping of -t kp.

    That is so wherever the host closes the PD loop. Elsewhere a damping that is clearly negative shows a motor's lag.
    """
    estimator = walk.calibrator.estimator
    belief = copy(estimator.belief)
    belief.mean = belief.mean.copy()
    mean = belief.mean[0]
    (delay, lag, damping) = (estimator.causes[name].start for name in ("delay", "lag", "damping"))
    late_s = max(mean[delay], 0.0)
    if walk.host_closes_loop:
        if any(period[1].kp.any() for period in walk.periods if period):  # or else the torque itself was compared
            mean[damping] += late_s
    elif mean[damping] < -_CLEARLY_UNDAMPED_S:
        mean[[delay, lag, damping]] += min(late_s, -mean[damping]) * np.array([-1, 1, 1])
    return belief


def _scenario_keys(estimates: dict[str, Estimate], body: Body) -> dict[str, Any]:
    axes = {name: estimate.value for name, estimate in estimates.items()}
    names = body.profile.joint_names
    for delay in axes.keys() & {"delay_s", "loop_delay_s"}:  # the simulator delays by whole samples
        axes[delay] = round(axes[delay] / SAMPLE_PERIOD_S) * SAMPLE_PERIOD_S
    legs = np.where(body.legs, [[axes[leg]] for leg in _LEGS], 1.0).prod(axis=0)
    return to_scenario(axes).model_dump(exclude_unset=True) | {
        "joint_strength": {
            name: float(np.clip(axes[f"joint_strength/{name}"] / leg, 0.01, 10.0))
            for name, leg in zip(names, legs, strict=True)
        },
        "joint_friction_nm": {name: nm for name in names if (nm := axes[f"joint_friction_nm/{name}"]) > 0},
        "joint_encoder_offset_rad": {name: axes[f"joint_encoder_offset_rad/{name}"] for name in names},
        "gyro_bias_rad_s": [axes[f"gyro_bias_{axis}_rad_s"] for axis in "xyz"],
    }
