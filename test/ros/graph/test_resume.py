"""The nodes start from a saved state, and save theirs when they stop."""

import shutil

import numpy as np
import pytest

from biped_adapt.calibration.memory import KEYS
from biped_adapt.robot.profile import load_profile
from biped_adapt.ros.bringup.graph import LISTENERS, SimOptions
from biped_adapt.ros.bringup.supervisor import Supervisor
from biped_adapt.ros.messages import topics
from biped_adapt.tasks import VELOCITY
from test.helpers import edited_strider
from test.ros.graph.watcher import BRIDGE, Watcher, kp_factors
from test.test_stored import STORED

pytestmark = pytest.mark.slow

KNEE = 3


def test_the_saved_gains_act_before_a_cold_start_could_and_a_shutdown_saves_again(tmp_path, strider, models):
    state = VELOCITY.state_file(shutil.copy(STORED / "adapted.npz", tmp_path / "state"), strider, models)
    saved, factors = state.load()["adjustment"], []
    options = SimOptions(
        scenario="weak_leg", lockstep=True, heed_verdict=False, resume=True, state_file=str(state.path)
    )
    with (
        Supervisor(
            options, {"mujoco_bridge": BRIDGE, "joint_controller": {"stand_time": 0.5}}, without=LISTENERS
        ) as graph,
        Watcher("sim", graph.require_all) as watcher,
    ):
        watcher.listen(topics.GAIN_ADJUSTMENT, lambda message: factors.append(kp_factors(message)[KNEE]))
        watcher.wait_for_mode("walk")
        watcher.let_pass(5)
        watcher.wait_for_report("reference_optimizer", "resumed=True")
    assert np.log(factors[10]) > 0.8 * saved[KNEE]
    again = state.load()["adjustment"]
    assert again[KNEE] < saved[KNEE]  # the calibration has taken over
    assert state.load().keys() >= set(KEYS)  # the calibrator's memory has joined the adapters'
    assert (tmp_path / "state.1").read_bytes() == (STORED / "adapted.npz").read_bytes()  # it may be a real robot's


def test_the_pi_loop_saves_and_resumes_the_calibration_without_models(tmp_path, strider):
    robot = edited_strider(tmp_path, "\nmodels:", "\n# models:")
    walk = {"robot": str(robot), "scenario": "weak_leg", "control": "impedance", "state_file": str(tmp_path / "state")}
    first_gains = []
    for resume in (False, True):
        options = SimOptions(adapt="pi", lockstep=True, resume=resume, **walk)
        extra = {"mujoco_bridge": BRIDGE, "joint_controller": {"stand_time": 0.5}}
        with Supervisor(options, extra, without=LISTENERS) as graph, Watcher("sim", graph.require_all) as watcher:
            gains = []
            watcher.listen(topics.JOINT_GAINS, lambda m, gains=gains: gains.append(m.position[KNEE] / strider.kp[KNEE]))
            watcher.wait_for_mode("walk")
            watcher.let_pass(0.3)
            first_gains.append(gains[-1])
            watcher.command = [0.3, 0.0, 0.0]
            watcher.let_pass(5)
    assert first_gains[1] > first_gains[0] + 0.05
    assert VELOCITY.state_file(tmp_path / "state", load_profile(robot), None).load().keys() == set(KEYS)
