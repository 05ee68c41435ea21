import numpy as np
import pytest

from biped_adapt import Adapter
from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.evaluation.episode import Episode
from biped_adapt.evaluation.rollout import rollout
from biped_adapt.evaluation.seeing import arrived
from biped_adapt.perception.maps import Cells, LatestMap, Points
from biped_adapt.perception.scanner import HOLES, STALE, Scanner
from biped_adapt.pipeline import Pipeline, load_models
from biped_adapt.robot.profile import load_profile
from biped_adapt.robot.scan_grid import Viewpoint
from biped_adapt.sim.scenario import Scenario
from biped_adapt.twin.axes import from_scenario, to_scenario
from test.helpers import profile_or_skip

LINK_M = 1.0
FINE = np.array([""])
FORWARD = np.array([[0.5, 0.6, 0, 0]])


@pytest.fixture(scope="module")
def seeing():
    return profile_or_skip("navila_h1")


def standing(scanner, scans, problem=FINE):
    """Shows the scans to a robot that stands on the ground in the origin, and returns the last result."""
    viewpoint = Viewpoint(np.array([[0, 0, LINK_M]]), np.zeros(1), np.array([[[0, 0.15, 0], [0, -0.15, 0]]]))
    return [scanner.correct(scan[None], viewpoint, np.full((1, 2), 0.5), problem) for scan in scans][-1]


def before_a_step(scanner, rise_m):
    return LINK_M - rise_m * (scanner.grid.points[:, 0] > 0.35)


def test_the_feet_find_an_offset_and_say_so(seeing):
    scanner = Scanner(seeing)
    true = before_a_step(scanner, 0.15)
    assert standing(scanner, [true - 0.2] * 50).heights[0] == pytest.approx(true, abs=0.005)
    assert [finding.headline for finding in scanner.findings()] == ["the map is 20 cm too high"]


def test_without_the_calibration_the_offset_is_only_reported(seeing):
    scanner = Scanner(seeing, corrects=False)
    flawed = before_a_step(scanner, 0.15) + 0.1
    assert standing(scanner, [flawed] * 50).heights[0] == pytest.approx(flawed)
    assert "too low" in scanner.findings()[0].text and "Nothing is done" in scanner.findings()[0].text


def test_a_map_that_jumps_is_followed(seeing):
    scanner = Scanner(seeing)
    level = before_a_step(scanner, 0.0)
    assert standing(scanner, [level] * 200 + [level - 0.3] * 150).heights[0] == pytest.approx(level, abs=0.02)


def test_a_tilt_is_taken_out(seeing):
    scanner = Scanner(seeing)
    level = before_a_step(scanner, 0.0)
    tilted = level - scanner.grid.points @ [0.04, 0.06]
    assert standing(scanner, [tilted] * 100).heights[0] == pytest.approx(level, abs=0.005)
    assert "to the left" in scanner.findings()[0].headline


@pytest.mark.parametrize("rise_m", [0.03, 0.1, -0.2])
@pytest.mark.slow
def test_the_translator_leaves_a_good_map_alone(seeing, rise_m):
    scanner = Scanner(seeing, load_models(seeing))
    true = before_a_step(scanner, rise_m)
    assert standing(scanner, [true] * 50).heights[0] == pytest.approx(true, abs=0.003)


def test_the_translator_cuts_noise_and_keeps_the_step(seeing):
    rng, plain, translated = np.random.default_rng(0), Scanner(seeing), Scanner(seeing, load_models(seeing))
    true = before_a_step(plain, 0.15)
    noisy = true + rng.normal(0, 0.04, (60, len(true)))
    before, after = (standing(scanner, noisy).heights[0] for scanner in (plain, translated))
    assert np.std(after - true) < 0.5 * np.std(before - true)
    profile_m = plain.grid.to_image(after[None])[0].mean(axis=0)
    assert profile_m[:10].mean() - profile_m[-3:].mean() == pytest.approx(0.15, abs=0.02)
    assert (profile_m[:-2] - profile_m[2:]).max() > 0.1  # the edge is within two points


def test_a_map_full_of_holes_is_named_and_replaced_by_level_ground(seeing):
    scanner = Scanner(seeing)
    true = before_a_step(scanner, 0.15)
    riddled = np.where(np.arange(len(true)) % 3, np.nan, true)
    scan = standing(scanner, [true] * 30 + [riddled] * 30)
    assert scan.problem[0] == HOLES and scan.heights == pytest.approx(LINK_M)


def test_walks_on_stairs(seeing):
    """One batch: a map that is too high, a perfect one, one that is lost halfway up, and no stairs at all."""
    stairs = Scenario(stairs=[{"from_m": 1.2, "steps": 4, "rise_m": 0.15}], sensors="clean")
    changes = {"map_height_m": 0.2}, {"perfect_map": True}, {"map_lost_s": 2.5}, {"stairs": ()}
    pipeline = Pipeline(seeing, scanner=Scanner(seeing))
    trace = rollout(pipeline, [Episode(stairs.model_copy(update=each), FORWARD, 0) for each in changes], 7.0)
    assert trace["up"].all()
    assert [arrived(stairs, *walk) for walk in zip(trace["pose"], trace["up"], strict=True)] == [
        True,
        True,
        False,
        True,
    ]
    assert trace["scan_error"][0, 50:].mean() < trace["raw_scan_error"][0, 50:].mean() / 4
    assert pipeline.scan.problem.tolist() == ["", "", STALE, ""] and not trace["command"][2, -1].any()


def test_a_map_ages_by_its_stamp_even_if_it_is_sent_again():
    latest, cells = LatestMap(), Cells(np.zeros((2, 2)), np.zeros(2), 1.0)
    for stamp in (99.0, 1e9):  # on the robot's clock, and on another
        latest.take(cells, stamp, 99.0)
        latest.take(cells, stamp, 102.0)
        latest.step(102.0)
        assert latest.age_s == pytest.approx(3.0)


def test_a_cloud_has_holes_away_from_its_points():
    cloud = Points(np.array([[0, 0, 0.3], [np.nan, 0, 0]]), 0.1)
    assert cloud.heights(np.array([[[0.05, 0], [0.5, 0]]]))[0] == pytest.approx([0.3, np.nan], nan_ok=True)


def test_the_maps_flaws_are_axes_of_readiness():
    setting = {"map_height_m": 0.1, "map_roll_deg": 2.0, "map_pitch_deg": 0.0}
    assert to_scenario(setting).map_tilt_deg == (2.0, 0.0)
    assert from_scenario(to_scenario(setting)).items() >= setting.items()


def at_rest(profile):
    joints = {"position": profile.default_pose, "velocity": 0 * profile.default_pose}
    return joints | {"orientation": [1, 0, 0, 0], "gyro": [0, 0, 0], "acceleration": [0, 0, 9.81]}


def test_an_adapter_without_a_scan_halts_until_it_has_one_and_is_told_to_stand(seeing):
    adapter, sensors, scan = Adapter("navila_h1", "calibration"), at_rest(seeing), np.full(187, 1.0)

    def after(steps, **given):
        return [adapter.step(**sensors, **given) for _ in range(steps)][-1]

    assert after(10, command=[0.5, 0, 0], height_scan=scan).command[0] > 0.1
    blind = after(30, command=[0.5, 0, 0])
    assert (blind.problem, blind.fault, blind.command.any()) == ("there is no height_scan", False, False)
    assert np.ptp(blind.height_scan) < 1e-9
    assert not after(5, command=[0.5, 0, 0], height_scan=scan).command.any()
    after(1, command=[0, 0, 0], height_scan=scan)
    assert after(10, command=[0.5, 0, 0], height_scan=scan).command[0] > 0.1


def test_an_adapter_refuses_a_scan_that_does_not_fit(seeing):
    with pytest.raises(BipedAdaptError, match="expected 187 values"):
        Adapter("navila_h1", "calibration").step(**at_rest(seeing), command=[0, 0, 0], height_scan=np.ones((17, 11)))
    with pytest.raises(BipedAdaptError, match="has no such term"):
        Adapter("strider", "calibration").step(**at_rest(load_profile("strider")), command=[0, 0, 0], height_scan=[1])
