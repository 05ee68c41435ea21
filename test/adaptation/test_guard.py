"""The one assessment, and the authority that the guard makes of it."""

from dataclasses import replace

import numpy as np
import pytest

from biped_adapt.adaptation.assessment.assessor import Assessor
from biped_adapt.adaptation.assessment.encoder import BehaviorEncoder
from biped_adapt.adaptation.guard import Guard, GuardParameters
from biped_adapt.adaptation.thresholds import Scaled
from biped_adapt.evaluation.methods import MethodSettings, build_pipeline
from biped_adapt.robot.signals import GainAdjustment, PolicyCommand
from biped_adapt.sim.scenario import NOMINAL
from test.helpers import profile_or_skip, resting_state, walk


@pytest.mark.parametrize(
    ("reason", "change"),
    [
        ("adapting", {}),
        ("held", {"foot_load": 0.3}),
        ("standing", {"foot_load": [[0.5, 0.5], [0.5, 0.5]]}),
        ("uncertain", {"uncertainty": 0.5}),
        ("torque", {"effort": 60.0}),
    ],
)
def test_the_guard_backs_off_smoothly_says_why_and_resumes(strider, reason, change):
    params = GuardParameters()
    assessor = Assessor(strider)
    guard = Guard(strider.period, 1)
    told = PolicyCommand(np.zeros((1, 3)), np.zeros((1, 3)), np.zeros(1))
    gains = GainAdjustment.none(1, 12)

    def run(steps, foot_load=1.0, **fields):
        loads = np.eye(2) * foot_load if np.isscalar(foot_load) else np.array(foot_load)
        rest = resting_state(strider)
        levels = []
        state = replace(rest, **{name: getattr(rest, name) + value for name, value in fields.items()})
        for step in range(steps):
            seen = assessor.step(replace(state, foot_load=loads[None, step // 15 % 2]), told, gains)
            levels.append(guard.step(seen.concerns | seen.shared(params), seen.blind, params)[0])
        return levels

    levels = run(200) + run(300, **change)
    assert (guard.reason(), levels[-1]) == (reason, float(reason == "adapting"))
    levels += run(600)
    assert levels[-1] == 1.0
    assert np.abs(np.diff(levels)).max() <= 0.02 / params.back_off_time + 1e-9


def test_a_veto_counts_even_unguarded_and_a_notice_takes_no_authority():
    guard = Guard(0.02, 2)
    params = GuardParameters(guarded=False)
    calm = {"starting": np.zeros(2)}
    for _ in range(100):
        guard.step(calm, np.array(["", "sensor: imu"]), params, notices={"risky": np.ones(2, bool)})
    assert guard.authority.tolist() == [1, 0]
    assert (guard.reason(0), guard.reason(1)) == ("risky", "sensor: imu")


def test_a_smaller_robot_has_lower_speeds_and_higher_turning_rates_for_thresholds():
    small, tall = (Scaled.to(profile_or_skip(name)).contact_error for name in ("berkeley_humanoid", "unitree_h1"))
    assert small[0] < 0.85 * tall[0]
    assert small[2] > tall[2]


def test_both_adapters_read_one_assessment(strider, monkeypatch):
    steps = []
    step = BehaviorEncoder.step
    monkeypatch.setattr(BehaviorEncoder, "step", lambda *given: (steps.append(1), step(*given)))
    walk(build_pipeline("both", strider, MethodSettings(heed_verdict=False)), [NOMINAL], 0.2)
    assert len(steps) == 10
