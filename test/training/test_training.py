"""The trainers, at a size that only shows that they work."""

from dataclasses import replace

import mujoco
import numpy as np
import onnxruntime
import pytest
import torch
from scipy.signal import lfilter

from biped_adapt.adaptation.assessment.latent_map import LatentMap
from biped_adapt.adaptation.reference.closed_loop import HORIZON, ClosedLoopModel
from biped_adapt.adaptation.reference.response import PolicyResponse
from biped_adapt.adaptation.reference.task_loop import Reading
from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.evaluation import exploration, verdict
from biped_adapt.evaluation.exploration import Exploration, explore
from biped_adapt.evaluation.methods import MethodSettings, build_pipeline
from biped_adapt.evaluation.tasks import trials
from biped_adapt.pipeline import load_models
from biped_adapt.policy.network import PolicyNetwork
from biped_adapt.robot.models import write_manifest
from biped_adapt.robot.profile import load_profile
from biped_adapt.sim.plant import Plant
from biped_adapt.sim.scenario import NOMINAL, Scenario
from biped_adapt.tasks.velocity.loop import VelocityLoop
from biped_adapt.training import baselines, experience, latent_map
from biped_adapt.training.feet import FootKinematics
from biped_adapt.training.meta_model import cut_walks, train_meta_model
from biped_adapt.training.mirror import joint_mirror, observation_mirror
from biped_adapt.training.networks import joined, seed_torch
from biped_adapt.training.prepare import prepare_adapters, prepare_baselines
from biped_adapt.training.recipe import Recipe
from biped_adapt.training.risk_model import Moments, train_risk_model
from test.helpers import call_cli, edited_strider, run_cli, stiff, walk


def test_the_trainers_feet_agree_with_mujoco(strider):
    plant = Plant(strider, [NOMINAL], [0])
    truth = plant.step(stiff(strider, shift=0.3), 150)
    data = mujoco.MjData(plant.nominal)
    data.qpos[:] = plant.state[0, 1:20]
    mujoco.mj_kinematics(plant.nominal, data)
    foot = data.body("right_foot")
    expected = foot.xpos + np.array(strider.feet[1].sole_m) @ foot.xmat.reshape(3, 3).T
    np.testing.assert_allclose(FootKinematics(plant.nominal, strider).locate(truth)[0][0, 1], expected, atol=1e-9)


def test_striders_policy_is_mirror_symmetric(strider):
    mirror = joint_mirror(Plant(strider, [NOMINAL], [0]).nominal, strider)
    assert (mirror[1, 7], mirror[3, 9]) == (-1, 1)  # roll changes sign, the knee does not
    observation = np.random.default_rng(0).normal(size=(1, 47)).astype(np.float32)
    network = PolicyNetwork(strider.policy_path, 47, 12)
    mirrored = network.step((observation @ observation_mirror(strider, mirror)).astype(np.float32))
    np.testing.assert_allclose(mirrored, network.step(observation) @ mirror, atol=1e-4)


@pytest.mark.slow
def test_train_policy_resumes_and_never_overwrites(tmp_path):
    def train(updates, *flags):
        return run_cli("train-policy", "--out", tmp_path, "--robots", 4, "--workers", 1, "--updates", updates, *flags)

    def actions():
        session = onnxruntime.InferenceSession(tmp_path / "policy.onnx")
        return session.run(["actions"], {"obs": np.ones((1, 47), np.float32)})[0]

    def weights():
        return np.load(tmp_path / "checkpoint.npz")["actor.mlp.body.0.weight"]

    assert "update 2/2" in train(2).stdout
    first = actions()
    before = weights()
    refused = train(3)
    assert refused.returncode == 1 and "--resume" in refused.stderr
    assert "update 3/3" in train(3, "--resume", "--seed", 5).stdout
    assert np.abs(actions() - first).max() > 0
    assert np.corrcoef(weights().ravel(), before.ravel())[0, 1] > 0.9  # another seed would start elsewhere
    steps = {int(value) for name, value in np.load(tmp_path / "checkpoint.npz").items() if name.endswith("/step")}
    assert steps == {3 * 24}


@pytest.mark.slow
def test_prepare_writes_models_that_every_method_can_use_and_a_verdict(tmp_path, strider, monkeypatch, capsys):
    for module, name, seconds in (
        (experience, "_NOMINAL_S", 6.0),
        (experience, "_PROBE_S", 4.5),
        (experience, "_WALK_S", 6.0),
        (baselines, "_OWN_WALK_S", 3.0),
        (latent_map, "_WALK_S", 2.0),
        (verdict, "_WALK_S", 2.0),
        (verdict, "_SETTLED_S", 0.5),
    ):
        monkeypatch.setattr(module, name, seconds)
    monkeypatch.setitem(trials._TRIALS, "velocity", replace(trials._TRIALS["velocity"], pi_walk_s=(2.0, 0.5)))
    monkeypatch.setenv("BIPED_ADAPT_HOME", str(tmp_path))
    shipped = load_models(strider).folder
    assert call_cli("prepare", "--robot", "strider", "--scale", 0.005, "--workers", 1) == 0
    (unused,) = tmp_path.glob("kept_models/strider/*-unused")  # so short a training must not hide good models
    assert load_models(strider).folder == shipped
    models = load_models(strider, unused)
    assert len(LatentMap.load(models).nominal) > 100
    assert models.manifest.verdict.baseline and "\n".join(models.manifest.verdict.lines()) in capsys.readouterr().out
    assert "only 4 walks" in models.distrusted["behavior"] and "only 4 walks" in models.distrusted["reference"]
    for method in ("both", "pi", "pi_lead", "behavior_pi", "osram"):
        trace = walk(build_pipeline(method, strider, MethodSettings(unused, heed_verdict=False)), [NOMINAL], 1.6)
        assert trace["up"].all() and np.abs(trace["command"] - trace["wanted"]).max() > 1e-3


@pytest.mark.slow
def test_a_policy_that_falls_under_the_mismatch_gets_less_of_it(strider, monkeypatch):
    def draw(rng, profile, duration_s, severity):
        return Scenario(motor_strength=0.2 if severity > 0.5 else 0.95)

    monkeypatch.setattr(exploration, "draw_scenario", draw)
    monkeypatch.setattr(experience, "_NOMINAL_S", 3.0)
    monkeypatch.setattr(experience, "_PROBE_S", 2.5)
    monkeypatch.setattr(experience, "measure_response", lambda _: PolicyResponse())  # strider has no dead band
    seed_torch(0)
    said = []
    seen = experience.Experience(Recipe(strider, "test", scale=0.001, announce=said.append))
    seen.walk_with_random_gains()
    assert seen.recipe.severity == 0.49 and len(said) == 2 and "49% of the mismatch" in said[-1]


def test_the_risk_model_learns_what_a_command_does_and_is_calibrated():
    seed_torch(0)
    count = 20000
    signs = torch.randn(count, 4)
    command = 0.4 * torch.randn(count, 3)
    velocity = command + 0.2 * signs[:, 1:]
    fell = torch.rand(count) < torch.sigmoid(signs[:, 0] - 3 + 4 * velocity[:, 0] ** 2)
    zeros = torch.zeros(count, 3)
    moments = Moments(
        signs=signs,
        adjustment=zeros,
        command=command,
        nudge=zeros,
        velocity=velocity,
        until_fall_s=torch.where(fell, 2.9, torch.inf),
        remaining_s=torch.full((count,), 3.0),
        later=torch.zeros(count),
        body=torch.arange(count),
    )

    model = train_risk_model(moments, 250)
    _, safest, curvature, _ = model(torch.tensor([[0.0, 2.0, 0.0, 0.0]]), zeros[:1])
    assert safest[0, 0] == pytest.approx(-0.4, abs=0.15) and curvature[0, 0] > 3 * curvature[0, 1:].max()
    assert torch.sigmoid(model.log_odds(moments)).mean() == pytest.approx(fell.float().mean(), rel=0.1)


def test_the_fitted_inverse_undoes_a_known_lag_and_gain(strider):
    command = np.random.default_rng(0).uniform(-0.5, 0.5, (8, 6, 3)).repeat(150, axis=1)
    share = -np.expm1(-strider.period / 0.4)
    trace = {"command": command, "velocity": 0.8 * lfilter([share], [1, share - 1], command, axis=1) + 0.1}
    lead, factor = baselines.fit_inverse(trace | {"up": np.ones(command.shape[:2], bool)}, strider)
    assert lead == pytest.approx(0.4, rel=0.1) and factor == pytest.approx(1.25, rel=0.03)


@pytest.mark.slow
def test_prepare_names_a_profile_that_does_not_walk_and_keeps_the_old_models(tmp_path):
    profile = load_profile(edited_strider(tmp_path, "action_scale: 0.25", "action_scale: 0.001"))
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "manifest.json").write_text("old")
    with pytest.raises(BipedAdaptError, match="nominal walks stayed up"):
        prepare_adapters(Recipe(profile, "test", scale=0.001), tmp_path / "out")
    untrained = type(profile)(profile.path, profile.file.model_copy(update={"models": None}))
    with pytest.raises(BipedAdaptError, match="none of the walks stayed up"):
        prepare_baselines(Recipe(untrained, "test", scale=0.001), tmp_path / "out")
    assert [path.read_text() for path in (tmp_path / "out").iterdir()] == ["old"]


def test_the_online_update_is_the_one_that_was_meta_trained(tmp_path, strider):
    seed_torch(0)
    trace = explore(Exploration(strider, 10.5, command_jitter=0.15, gain_noise=0.5, robots=4))
    trace = {name: signal[trace["up"][:, -1]] for name, signal in trace.items()}
    trace |= {"response": trace["estimate"], "context": trace["estimate"][..., :0]}
    loop = VelocityLoop(strider).loop
    trained, calibration = train_meta_model(joined(cut_walks(trace, loop)), loop, strider.period, steps=10)
    trained.save(tmp_path)
    calibration["prediction_error"] = 1e3  # nothing counts as an outlier, as in training
    online = ClosedLoopModel(
        loop, strider.period, write_manifest(tmp_path, strider, np.zeros((1, 1)), "test", 0, calibration)
    )

    walks = cut_walks(trace, loop)[0]
    tick = 6 * HORIZON
    for step in range(online.features.past_steps + tick * online.features.block + 1):
        now = {
            name: trace[name][:1, step] for name in ("response", "command", "wanted", "context", "phase", "adjustment")
        }
        reading = Reading(now["response"], now["command"], now["wanted"], now["context"], {})
        free, gain = online.step(reading, now["phase"], now["adjustment"], np.ones(1))

    error = walks.response[0, tick].numpy() - (free - online.offset)[0] - gain[0] @ walks.change[0, tick].numpy()
    tuned, prior = (trained.errors(walks, torch.tensor([0]), tuned)[0, tick].numpy() for tuned in (True, False))
    np.testing.assert_allclose(error, tuned, atol=1e-4)
    assert np.abs(tuned - prior).max() > 1e-3
