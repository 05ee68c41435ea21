"""The options, and what the graph needs installed."""

import os
import re
import shutil
from xml.etree import ElementTree

import pytest

from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.core.resources import share_dir
from biped_adapt.pipeline import load_models
from biped_adapt.robot.models import store_verdict
from biped_adapt.ros.bringup.claims import sole_stack
from biped_adapt.ros.bringup.graph import RobotOptions, SimOptions, check, node_specs, rviz_command
from biped_adapt.ros.bringup.isolation import isolated_domain
from biped_adapt.ros.bringup.ros_domain import domain_notice, ros_domain
from biped_adapt.ros.bringup.running import notices
from test.helpers import call_cli, edited_strider


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--driver unitree", "name the interface that the robot is plugged into"),
        ("--driver unitree --interface eht0", "unknown network interface 'eht0'"),
        ("--driver unitree --interface lo", "strider has the joints of none"),
        ("--driver unitree --interface lo --control effort", "control must be impedance"),
        ("--driver unitree-sim --interface lo", "--interface is only for --driver unitree"),
        ("--driver unitree-sim --domain 0", "domain: Input should be greater than or equal to 1"),
        ("--driver unitree-sim --motion-capture", "motion_capture is not for"),
        ("--driver external --interface lo", "interface is only for"),
        ("--gamepad xbx", "did you mean 'xbox'"),
        ("--odom-frame /odom", "a frame's name has no spaces and no leading slash"),
    ],
)
def test_up_refuses_what_cannot_work(arguments, cause):
    assert cause in call_cli("up", *arguments.split(), "--duration", 0)


def test_a_unitree_has_impedance_control_and_its_remote_and_a_simulated_one_stays_on_loopback():
    nodes = {spec.name: spec.parameters for spec in node_specs(SimOptions(driver="unitree-sim"))}
    assert nodes["unitree_driver"]["interface"] == "127.0.0.1" and "mujoco_bridge" not in nodes
    assert (nodes["joint_controller"]["control"], nodes["policy"]["gamepad"]) == ("impedance", "unitree")
    assert (RobotOptions().control, RobotOptions().gamepad) == ("effort", "off")
    assert RobotOptions(driver="unitree", interface="lo").state_path().parent.name == "simulated"


def switches(options):
    """Whether the calibrator and each adapter start enabled, and the tracker."""
    nodes = {spec.name: spec.parameters for spec in node_specs(options)}
    enabled = [nodes[node]["enabled"] for node in ("calibrator", "behavior_encoder", "reference_optimizer")]
    return *enabled, nodes["reference_optimizer"].get("tracker", "optimizer")


def test_adapt_and_the_verdict_choose_what_runs(strider, models, trusted, tmp_path):
    distrusted = load_models(strider, shutil.copytree(models.folder, tmp_path / "models"))
    store_verdict(distrusted, models.verdict.model_copy(update={"distrusted": {"reference": "it lost"}}))
    for adapt, used, expected in [
        ("auto", trusted, (True, True, True, "optimizer")),
        ("pi", trusted, (True, False, True, "pi")),
        ("both", distrusted, (True, True, True, "pi")),
        ("off", distrusted, (False, False, False, "pi")),
    ]:
        assert switches(options := SimOptions(adapt=adapt, models=str(used.folder))) == expected
    assert re.search("The PI loop tracks in place of .*: it lost", notices(options, 0)[-1])
    assert switches(options.model_copy(update={"heed_verdict": False}))[-1] == "optimizer"


def test_a_robot_without_models_gets_the_calibration_and_the_pi_loop_and_is_told_so(tmp_path):
    robot = str(edited_strider(tmp_path, "\nmodels:", "\n# models:"))
    for adapt in ("auto", "reference", "pi"):
        check(options := SimOptions(robot=robot, adapt=adapt))
        assert switches(options) == (True, False, True, "pi")
        assert any("no models, so the calibration and a PI" in said for said in notices(options, 0)) == (adapt != "pi")
    assert switches(RobotOptions(robot=robot)) == (False, False, False, "pi")
    assert "or use adapt pi" in call_cli("up", "--robot", robot, "--adapt", "behavior")
    assert "no adapted state" in call_cli("up", "--robot", robot, "--resume", "--state-file", tmp_path / "none")
    assert "did you mean 'pi'" in call_cli("demo", "--adapt", "pid")


def test_the_pi_loop_runs_where_the_robots_models_no_longer_fit(models, tmp_path):
    folder = shutil.copytree(models.folder, tmp_path / "models")
    (folder / "encoder.onnx").write_bytes(b"damaged")
    robot = str(edited_strider(tmp_path, "\nmodels:", f"\nmodels: {folder}\n# "))
    assert re.search("damaged.*adapt pi needs no models", call_cli("up", "--robot", robot))
    check(options := SimOptions(robot=robot, adapt="pi"))
    assert "running without the models" in notices(options, 0)[-1]
    assert "damaged" in call_cli("up", "--adapt", "pi", "--models", folder)


@pytest.mark.parametrize(("driver", "simulator"), [("sim", "mujoco_bridge"), ("unitree-sim", "unitree_sim")])
def test_a_calibration_file_is_the_simulated_robot_unless_a_scenario_is_given(driver, simulator):
    for scenario, rehearsed in (("", "mine.yaml"), ("nominal", "")):
        options = SimOptions(driver=driver, adapt="calibration", calibration="mine.yaml", scenario=scenario)
        nodes = {spec.name: spec.parameters for spec in node_specs(options)}
        assert (nodes[simulator]["rehearsed"], nodes["calibrator"]["calibration"]) == (rehearsed, "mine.yaml")
        assert any("has the faults in mine.yaml" in notice for notice in notices(options, 0)) == bool(rehearsed)
        assert not nodes["behavior_encoder"]["enabled"]


def test_ros_keeps_out_of_a_unitrees_domain(monkeypatch):
    unitree = RobotOptions(driver="unitree", interface="lo")
    monkeypatch.delenv("ROS_DOMAIN_ID", raising=False)
    assert ros_domain(unitree) == 7 and "export ROS_DOMAIN_ID=7" in domain_notice(7)
    for others in (RobotOptions(), SimOptions(driver="unitree-sim"), unitree.model_copy(update={"domain": 7})):
        assert ros_domain(others) == 0
    monkeypatch.setenv("ROS_DOMAIN_ID", "12")
    assert ros_domain(unitree) == 12 and not domain_notice(12)
    monkeypatch.setenv("ROS_DOMAIN_ID", "0")
    with pytest.raises(BipedAdaptError, match="the robot's own DDS domain"):
        ros_domain(unitree)


def test_two_stacks_share_neither_a_namespace_nor_a_unitree():
    with isolated_domain() as domain:
        first = SimOptions(driver="unitree-sim", domain=domain + 100)
        with sole_stack(first, domain, "kill 1234"):
            for second, shared in [
                (RobotOptions(namespace="/sim"), "namespace /sim"),
                (first.model_copy(update={"namespace": "other"}), "the Unitree on lo"),
            ]:
                with pytest.raises(BipedAdaptError, match=f"{shared}.*`kill 1234`"), sole_stack(second, domain, ""):
                    pass
            with sole_stack(SimOptions(namespace="other"), domain, ""):  # which the refused one has let go of
                pass
        with sole_stack(first, domain, ""):
            pass


def test_isolation_keeps_cyclone_and_confines_it(monkeypatch):
    monkeypatch.setenv("RMW_IMPLEMENTATION", "rmw_cyclonedds_cpp")
    monkeypatch.setenv("CYCLONEDDS_URI", "file:///robot.xml")
    with isolated_domain():
        settings = ElementTree.fromstring(os.environ["CYCLONEDDS_URI"])
        assert os.environ["RMW_IMPLEMENTATION"] == "rmw_cyclonedds_cpp"
    assert [each.attrib for each in settings.iter("NetworkInterface")] == [{"address": "127.0.0.1"}]


def test_package_xml_names_what_is_imported_and_started():
    named = {each.text for each in ElementTree.parse(share_dir() / "package.xml").iter("exec_depend")}
    source = "".join(path.read_text() for path in (share_dir() / "biped_adapt" / "ros").rglob("*.py"))
    imported = set(re.findall(r"from (\w+)\.(?:msg|srv) import", source))
    imported.remove("grid_map_msgs")  # whoever publishes a GridMap has it, and nobody else should have to install it
    assert named >= {*imported, rviz_command(RobotOptions())[0], "rviz_default_plugins"} and len(imported) > 8
