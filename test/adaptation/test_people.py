"""The adapters beside a wall, a person, and an operator."""

from dataclasses import replace

import numpy as np
import pytest

from biped_adapt.adaptation.assessment.contact import ContactDetector
from biped_adapt.adaptation.stage import Snapshots
from biped_adapt.adaptation.thresholds import Scaled
from biped_adapt.evaluation.episode import Episode
from biped_adapt.evaluation.methods import MethodSettings, build_pipeline
from biped_adapt.evaluation.metrics import score_release
from biped_adapt.evaluation.rollout import rollout
from biped_adapt.operator.rival_commands import RivalCommands
from biped_adapt.policy.policy import PolicyParameters, Steering
from biped_adapt.robot.signals import HALTED, PolicyCommand
from biped_adapt.sim.scenario import Scenario
from biped_adapt.tasks.velocity.anti_windup import AntiWindup
from test.helpers import resting_state

WALL = Episode(Scenario(wall=True, onset_s=4, release_s=11), np.array([[0.5, 0.3, 0, 0]]), 0)
# Hard enough to move the robot clearly faster than the 0.11 m/s from which it counts as a push.
PUSH = Episode(Scenario(pull_fraction=0.08, onset_s=5, release_s=11), np.zeros((1, 4)), 0)


@pytest.mark.parametrize("method", ["both", pytest.param("calibrated_pi", marks=pytest.mark.slow)])
def test_a_robot_that_is_let_go_does_not_lunge_and_has_saved_no_wind_up(strider, method):
    episodes = [PUSH, WALL, replace(WALL, scenario=Scenario(wall=True, release_s=11)), replace(WALL, halt_s=10)]
    pipeline = build_pipeline(method, strider, MethodSettings(heed_verdict=False))
    snapshots = Snapshots(strider.period)

    def probe(*_):
        snapshots.see(pipeline.reference)
        resisted = pipeline.reference.guard.reports("resisted")
        return {"saved": snapshots.latest.get("correction", np.zeros(3))[None], "resisted": np.array([resisted])}

    both = rollout(pipeline, episodes, 14, probe)
    off = rollout(build_pipeline("off", strider, MethodSettings()), episodes, 14)
    assert both["up"].all()
    assert np.abs(both["velocity"][1:, 350:500, 0].mean(axis=1)).max() < 0.03
    ours, alone = (score_release(trace, strider, 11) for trace in (both, off))
    assert (ours["overspeed"] - alone["overspeed"]).max() < 0.15
    assert (ours["overshoot"] - alone["overshoot"]).max() < 0.25
    assert both["resisted"][0, 540]
    assert np.abs(both["saved"][0, 250:550] - both["saved"][0, 249]).max() < 0.03
    assert not both["command"][3, 540:].any()


@pytest.mark.parametrize(("speed", "resisted"), [(0.0, True), (-0.4, True), (0.15, False)])
def test_a_walk_that_is_stopped_or_driven_backward_gives_way_and_a_slowed_one_does_not(strider, speed, resisted):
    limits = Scaled.to(strider)
    wanted = np.array([[0.3, 0, 0]])
    detector = ContactDetector(strider, limits, 1)
    anti_windup = AntiWindup(limits, strider.period, 1)
    for forward in np.repeat([0.3, speed], [200, 300]):
        contact = detector.step(np.array([[forward, 0, 0]]), PolicyCommand(wanted, wanted, np.zeros(1)), starting=False)
        anti_windup.step(0 * wanted, contact, ramping=np.zeros((1, 3), bool))
    assert contact.resisted[0, 0] == resisted
    assert (anti_windup.bounds()[1][0, 0] < 0.05) == resisted


@pytest.mark.parametrize("correction", [2.0, -0.3])
def test_halt_never_speeds_up_and_ends_at_exactly_zero_whatever_the_optimizer_sends(strider, correction):
    steering = Steering(strider)
    state = resting_state(strider)
    params = PolicyParameters(max_correction=2.0)
    arguments = state, np.array([[0.5, 0, 0]]), np.full((1, 3), correction), params
    before = [steering.step(*arguments) for _ in range(50)][-1].command[0, 0]
    commands = np.array([steering.step(*arguments, np.array([HALTED])).command[0] for _ in range(60)])
    assert commands[:, 0].max() <= before + 1e-9
    assert not commands[49:].any()


@pytest.mark.parametrize(
    ("commands", "contested"),
    [
        (np.tile([0.5, 0.0], 50), True),
        (np.where(np.arange(150) % 50 == 10, 0.0, 0.5), True),
        (np.repeat([0.5, 0.0, 0.5, 0.0, 0.5], 25), False),
        (0.5 * np.sin(np.arange(150) / 5), False),
    ],
    ids=["in turns", "one is slow", "a keyboard", "a joystick"],
)
def test_rival_commands_are_told_from_a_lively_operator(commands, contested):
    contest = RivalCommands()
    for step, speed in enumerate(commands):
        contest.hear(0.02 * step, np.array([[speed, 0, 0]]))
    slower = contest.slower(0.02 * step)
    assert (slower is not None and not slower.any()) if contested else slower is None
    assert contest.slower(0.02 * step + 3) is None
