"""The adapters' mathematics, and their effect on a simulated robot."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import lsq_linear

from biped_adapt.adaptation.assessment.assessor import Assessor
from biped_adapt.adaptation.assessment.gait import GaitFeatures
from biped_adapt.adaptation.behavior import BehaviorParameters
from biped_adapt.adaptation.history import History, windows
from biped_adapt.adaptation.reference.closed_loop import HORIZON, ClosedLoopModel
from biped_adapt.adaptation.reference.last_layer import BayesianLastLayer
from biped_adapt.adaptation.reference.parameters import ReferenceParameters
from biped_adapt.adaptation.reference.planner import plan
from biped_adapt.adaptation.reference.task_loop import Reading
from biped_adapt.evaluation.methods import MethodSettings, build_pipeline
from biped_adapt.evaluation.metrics import score
from biped_adapt.motors.joint_pd import JointPDParameters
from biped_adapt.sim.scenario import NOMINAL, Scenario
from biped_adapt.tasks.velocity.loop import VelocityLoop
from test.helpers import profile_or_skip, walk
from test.test_stored import STORED

SIZE = 3 * HORIZON
WEAK = Scenario(motor_strength=0.72, payload_fraction=0.1)
PULLED = Scenario(pull_fraction=0.035, pull_direction_deg=140)


def test_training_windows_are_what_a_history_holds():
    signal = np.random.default_rng(0).normal(size=(2, 12, 3))
    history = History(2, 5, 3)
    for step in range(12):
        history.push(signal[:, step])
        np.testing.assert_array_equal(history.window, windows(signal, 5)[:, step])


@pytest.mark.parametrize("start", [0.0, 2.0])
def test_harmonics_do_not_depend_on_where_the_window_starts(strider, start):
    phases = start + np.arange(30) * 2 * np.pi / 30
    series = GaitFeatures(strider).stride((0.3 + 0.1 * np.sin(2 * phases))[:, None], phases)
    np.testing.assert_allclose(series[:, 0], [0.3, 0, 0, 0, 0, 0.1 / np.sqrt(2), 0], atol=1e-6)


@given(st.integers(0, 1000), st.sampled_from([0.05, 0.2, 10.0]))
def test_the_planner_agrees_with_scipys_bounded_least_squares(seed, bound):
    rng = np.random.default_rng(seed)
    gain = np.kron(np.tril(np.ones((HORIZON, HORIZON))), np.eye(3) + 0.1 * rng.normal(size=(3, 3))) / HORIZON
    error = np.tile(rng.normal(0, 0.2, 3), HORIZON)
    last = rng.uniform(-0.05, 0.05, 3)
    rest = rng.normal(0, 0.5, (1, SIZE))
    matrix = np.vstack([gain, 0.05**0.5 * (np.eye(SIZE) - np.eye(SIZE, k=-3)), 0.002**0.5 * np.eye(SIZE)])
    target = np.concatenate([-error, 0.05**0.5 * last, np.zeros(SIZE - 3), 0.002**0.5 * rest[0]])
    limits = np.full((1, SIZE), bound)
    found = plan(
        gain[None], error[None], last[None], -limits, limits, np.array([0.05]), np.full((1, SIZE), 0.002), rest
    )[0]
    assert np.abs(found).max() <= bound
    np.testing.assert_allclose(found, lsq_linear(matrix, target, (-bound, bound), method="bvls").x, atol=1e-5)


def test_no_weights_can_reverse_the_models_response_to_a_command(strider, models):
    model = ClosedLoopModel(VelocityLoop(strider).loop, strider.period, models)
    zeros = np.zeros((2, 3))
    model.reset(2)
    model.weights[0], model.weights[1] = -1e3, 1e3
    _, gain = model.step(Reading(zeros, zeros, zeros, zeros[:, :0], {}), np.zeros(2), np.zeros((2, 36)), np.ones(2))
    step_response = gain[:, -3:].reshape(2, 3, HORIZON, 3).sum(axis=2)
    assert np.diagonal(step_response, axis1=1, axis2=2).min() > 0.1


def test_the_last_layer_is_a_ridge_regression_that_forgets_its_evidence_but_not_its_prior():
    rng = np.random.default_rng(0)
    old_regressors, new_regressors = rng.normal(size=(2, 1, 9, 4))
    old_targets, new_targets = rng.normal(size=(2, 1, 9, 1))
    layer = BayesianLastLayer(batch=1, count=4)
    layer.update(old_regressors, old_targets, np.ones(1))
    layer.forget(np.log([4.0]))
    layer.update(new_regressors, new_targets, np.full(1, 0.09))

    # Rows are scaled by the square roots of their weights, 1/4 and 0.09. The identity is the prior.
    matrix = np.vstack([0.5 * old_regressors[0], 0.3 * new_regressors[0], np.eye(4)])
    targets = np.vstack([0.5 * old_targets[0], 0.3 * new_targets[0], np.zeros((4, 1))])
    np.testing.assert_allclose(layer.weights[0], np.linalg.lstsq(matrix, targets, rcond=None)[0][:, 0])


@pytest.fixture(scope="module")
def walks(strider, models):
    """Gives the scored walks of a nominal, a weak, a pulled and a noisy robot under a method. Each is walked once."""

    def pipeline_of(method):
        if method == "behavior":  # with no calibration to do its work, and with models that were trained without one
            pipeline = build_pipeline(method, strider, MethodSettings(STORED / "models", heed_verdict=False))
            pipeline.calibrator = None
            return pipeline
        if method == "frozen":
            settings = MethodSettings(reference=ReferenceParameters(learning=False), heed_verdict=False)
            return build_pipeline("reference", strider, settings)
        return build_pipeline(method, strider, MethodSettings(heed_verdict=False))

    @cache
    def walked(method):
        pipeline = pipeline_of(method)
        pipeline.assessor = pipeline.assessor or Assessor(strider, models)
        scenarios = [NOMINAL, WEAK, PULLED, Scenario(sensor_noise_scale=2)]
        trace = walk(pipeline, scenarios, 11, lambda *_: {"deviation": pipeline.assessor.deviation})
        assert trace["up"].all()
        unadapted = trace if method == "off" else walked("off")
        return trace | score(trace, {"joints": unadapted["joints"][:1]}, strider, 6)

    return walked


def test_disabled_adapters_change_nothing(strider):
    disabled = MethodSettings(None, BehaviorParameters(enabled=False), ReferenceParameters(enabled=False))
    alone, observed = (
        walk(build_pipeline(method, strider, disabled), [WEAK, PULLED], 3) for method in ("calibration", "both")
    )
    np.testing.assert_array_equal(observed["joints"], alone["joints"])


def test_the_deviation_sees_mismatch_and_not_sensor_noise(walks):
    nominal, weak, _, noisy = walks("off")["deviation"][:, 100:]
    assert (nominal < 1).mean() > 0.95
    assert (noisy < 1).mean() > 0.95
    assert (weak > 1).mean() > 0.95


def test_behavior_restores_the_gait_of_weak_motors(walks):
    assert walks("behavior")["gait_deviation"][1] < 0.7 * walks("off")["gait_deviation"][1]
    assert walks("behavior")["gait_deviation"][0] < 0.01


@pytest.mark.parametrize("method", [pytest.param("reference", marks=pytest.mark.slow), "both"])
def test_the_optimizer_improves_tracking(walks, method):
    ratios = walks(method)["velocity_error"] / walks("off")["velocity_error"]
    assert ratios[0] < 1.05
    assert ratios[2] < 0.5


@pytest.mark.slow
def test_online_tuning_acts_and_does_no_harm(walks):
    """On top of the calibration it has shown no gain, as the benchmark's ablations say."""
    tuned, frozen = (walks(method)["velocity_error"][1:3].sum() for method in ("reference", "frozen"))
    assert tuned != frozen and tuned < 1.05 * frozen


def test_a_robot_walks_alike_alone_and_in_a_batch(strider, walks):
    pipeline = build_pipeline("both", strider, MethodSettings(heed_verdict=False))
    np.testing.assert_allclose(walk(pipeline, [WEAK], 3)["joints"][0], walks("both")["joints"][1, :150], atol=2e-3)


def test_a_dragged_robot_is_not_toppled_by_its_gains():
    profile = profile_or_skip("unitree_h1")
    pipeline = build_pipeline("behavior", profile, MethodSettings(heed_verdict=False))
    assert walk(
        pipeline, [Scenario(pull_fraction=0.04, sensors="clean")], 9, script=np.array([[1, -0.25, 0.1, -0.25]])
    )["up"].all()


def test_the_optimizer_is_told_the_gains_that_the_motors_got(strider):
    pipeline = build_pipeline("both", strider, MethodSettings(heed_verdict=False))
    given = []
    pipeline.joint_pd.params = JointPDParameters(max_offset=0.0)
    step = pipeline.reference.step

    def recording_step(state, told, gains, assessment):
        given.append(gains)
        return step(state, told, gains, assessment)

    pipeline.reference.step = recording_step
    walk(pipeline, [Scenario(motor_strength=0.75)], 2.5)
    assert pipeline.request.offset.any()
    assert given[-1].log_kp.any()
    assert not given[-1].offset.any()
