"""What a user's own control loop gains from the class `Adapter`, by how much of it the loop uses."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from biped_adapt import Adapter
from biped_adapt.evaluation.episode import Episode
from biped_adapt.evaluation.harm import draw_walks
from biped_adapt.evaluation.metrics import velocity_errors
from biped_adapt.evaluation.rollout import has_collapsed, simulated_robots
from biped_adapt.policy.policy import Policy
from biped_adapt.robot.profile import Profile, load_profile
from biped_adapt.robot.signals import MotorCommand, RobotState
from biped_adapt.sim.scripts import scripted_commands
from figures.measure import kept
from figures.pages import table

_ROBOTS = "unitree_g1", "booster_t1"
_DRAWS = 24
_WALK_S = 8.0
_SCORED_S = 3.0, 7.0
_SEEN = "position", "velocity", "orientation", "gyro"  # by the policy, in the order of `RobotState.of_posture`


class _Loop(NamedTuple):
    adapt: str
    is_corrected: bool  # whether the policy gets the corrected sensors, and the motors the feed-forward torque
    passes_targets: bool


_LOOPS = {
    "no calibration": _Loop("off", is_corrected=False, passes_targets=True),
    "raw sensors, no `effort`, no `targets`": _Loop("calibration", is_corrected=False, passes_targets=False),
    "corrected sensors and `effort`, no `targets`": _Loop("calibration", is_corrected=True, passes_targets=False),
    "corrected sensors and `effort`, with `targets`": _Loop("calibration", is_corrected=True, passes_targets=True),
}


def _velocity_error(profile: Profile, adapter: Adapter, loop: _Loop, walk: Episode) -> float:
    """In m/s, or NaN if the robot fell."""
    plant, sensors = simulated_robots(profile, [walk])
    policy = Policy(profile)
    wanted = scripted_commands([walk.script], profile.period, round(_WALK_S / profile.period))
    adapter.reset()

    truth = plant.observe()
    sent = None
    velocities = []
    for command in wanted[0]:
        samples = sensors.measure(truth)
        raw = {name: getattr(samples, name)[0] for name in (*_SEEN, "effort")}
        adapted = adapter.step(**raw, acceleration=samples.specific_force[0], command=command, targets=sent)
        if has_collapsed(plant)[0]:
            return np.nan

        seen = [getattr(adapted, name) if loop.is_corrected else raw[name][-1] for name in _SEEN]
        state = RobotState.of_posture(*(signal[None] for signal in seen))
        state = replace(state, linear_velocity_b=adapted.linear_velocity[None])
        targets = policy.step(state, adapted.command[None], None)[0] + adapted.offset
        sent = targets[0] if loop.passes_targets else None

        zeros = np.zeros_like(targets)
        effort = adapted.effort[None] if loop.is_corrected else zeros
        motors = MotorCommand(targets, zeros, effort, adapted.kp[None], adapted.kd[None])
        velocities.append(truth.planar_velocity())
        truth = plant.step(motors, round(profile.period / plant.sample_period))

    trace = {"velocity": np.stack(velocities, axis=1), "wanted": wanted, "up": np.ones((1, 1), bool)}
    return float(velocity_errors(trace, profile, *_SCORED_S)[0])


def _errors_by_loop(robot: str) -> list[list[float]]:
    profile = load_profile(robot)
    walks = draw_walks(profile, _DRAWS, seed=0, severity=1.0, duration_s=_WALK_S)
    errors = []
    for loop in _LOOPS.values():
        adapter = Adapter(robot, loop.adapt)
        errors.append([_velocity_error(profile, adapter, loop, walk) for walk in walks])
    return errors


def own_loop() -> str:
    head = ["Loop"]
    rows = [[label] for label in _LOOPS]
    for robot in _ROBOTS:
        head += [f"`{robot}`: falls", f"`{robot}`: error"]
        errors_by_loop = np.array(kept(f"own-loop-{robot}", _errors_by_loop, robot))
        uncalibrated = errors_by_loop[0]
        for row, errors in zip(rows, errors_by_loop, strict=True):
            both_up = np.isfinite(errors + uncalibrated)
            row += [str(np.isnan(errors).sum()), f"{errors[both_up].sum() / uncalibrated[both_up].sum():.0%}"]
    return table(head, rows)
