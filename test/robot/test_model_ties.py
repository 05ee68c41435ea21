"""Which closed loop stored models belong to, and which profile their folder does."""

import shutil
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

from biped_adapt.core.errors import FileError
from biped_adapt.core.resources import share_dir
from biped_adapt.pipeline import find_models, load_models
from biped_adapt.robot.model_folders import prepared_dir
from biped_adapt.robot.models import write_manifest
from biped_adapt.robot.profile import load_profile
from biped_adapt.robot.profile_keys import register
from biped_adapt.robot.traits import changed_setting, settings
from test.helpers import edited_strider, variant

URDF = share_dir() / "urdf" / "strider.urdf"


def sealed(folder, models):
    """A manifest alone, as `prepare` writes it today."""
    folder.mkdir(parents=True, exist_ok=True)
    return write_manifest(folder, models.profile, np.array(models.manifest.policy_fingerprint), "test", 0, {}).folder


@pytest.fixture(scope="module")
def tied(tmp_path_factory, models):
    return sealed(tmp_path_factory.mktemp("tied"), models)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("action_scale: 0.25", "action_scale: 0.3", "policy.action_scale"),
        ("action_scale: 0.25", "action_scale: 0.25\n  target_smoothing: 0.2", "policy.target_smoothing"),
        ("joint_velocity, scale: 0.2", "joint_velocity, scale: 0.1", "policy.observation"),
        ("term: phase_sin", "term: phase_cos", "policy.observation"),
        ("max: [1.1,", "max: [1.5,", "command range"),
        ("armature_kg_m2: 0.01}", "armature_kg_m2: 0.02}", "armature"),
        ("torque_limit_nm: 40", "torque_limit_nm: 20", "torque limits"),
        ("[0.11, 0.04,", "[0.15, 0.04,", "soles"),
    ],
)
def test_models_are_refused_after_a_change_to_the_profile(tmp_path, tied, old, new, cause):
    with pytest.raises(FileError, match=f"trained before a change to the .*{cause}"):
        load_models(load_profile(edited_strider(tmp_path, old, new)), tied)


def test_models_are_refused_after_the_base_has_its_center_of_mass_moved(tmp_path, tied):
    robot = ElementTree.parse(URDF)
    origin = robot.find("link[@name='base_link']/inertial/origin")
    x, y, z = origin.get("xyz").split()
    origin.set("xyz", f"{float(x) + 0.02} {y} {z}")
    robot.write(moved := tmp_path / "moved.urdf")
    with pytest.raises(FileError, match="centers of mass"):
        load_models(load_profile(edited_strider(tmp_path, str(URDF), str(moved))), tied)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("action_scale: 0.25", f"action_scale: {[0.25] * 12}\n  target_smoothing: 0"),
        ("{term: phase_sin}", "{term: phase_sin, scale: 1}"),
        ("passive_kd: 1.5", "passive_kd: 3"),
        ("imu_link: base_link", "imu_link: base_link\nimu_rpy_deg: [0, 0, 90]"),
    ],
)
def test_models_outlast_an_edit_that_leaves_the_closed_loop_alone(tmp_path, tied, old, new):
    assert load_models(load_profile(edited_strider(tmp_path, old, new)), tied).folder == tied


def test_a_python_term_counts_by_its_code_and_not_by_its_comments(tmp_path):
    def with_code(code):
        (tmp_path / "own.py").write_text(code)
        return settings(variant(tmp_path, {"observation": [{"term": "python", "name": "own.py:f", "size": 1}]}))

    first = with_code("def f(now): return 2 * now.phase")
    assert not changed_setting(first, with_code("def f(now):  # twice\n    return 2*now.phase\n"))
    assert changed_setting(first, with_code("def f(now): return 3 * now.phase")) == "policy.observation"


def test_only_the_hands_models_are_refused_after_a_change_to_the_arm(tmp_path):
    models = load_models(profile := load_profile("strider_arm"))
    sealed(sealed(tmp_path, models) / "loco_manipulation", models)
    assert load_models(profile, tmp_path).of_task("loco_manipulation")
    box = profile.file.arm.workspace_m
    arm = profile.file.arm.model_copy(
        update={"workspace_m": box.model_copy(update={"max": tuple(np.add(box.max, 0.1))})}
    )
    walking = load_models(replace(profile, file=profile.file.model_copy(update={"arm": arm})), tmp_path)
    with pytest.raises(FileError, match="arm's workspace"):
        walking.of_task("loco_manipulation")


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("BIPED_ADAPT_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


def profile_in(folder, old="", new=""):
    folder.mkdir(exist_ok=True)
    return load_profile(edited_strider(folder, old, new))


def test_profiles_of_one_name_keep_their_models_apart_until_one_is_moved(tmp_path, home, models):
    first, second = profile_in(tmp_path / "a"), profile_in(tmp_path / "b")
    register(first)
    own = sealed(prepared_dir(first), models)
    assert (find_models(first), find_models(second)) == (own, models.folder)
    assert find_models(profile_in(tmp_path / "a", "passive_kd: 1.5", "passive_kd: 2")) == own
    moved = load_profile(first.path.parent.rename(tmp_path / "c") / first.path.name)
    assert find_models(moved) == own and prepared_dir(moved) != own


def test_models_under_the_first_releases_folder_name_are_found_only_by_their_robot(tmp_path, home, models):
    old = shutil.copytree(models.folder, home / "models" / "edited")
    assert find_models(profile_in(tmp_path / "a")) == old
    assert find_models(profile_in(tmp_path / "b", "kp: 100", "kp: 150")) != old


@pytest.mark.parametrize("name", ["...yaml", "..yaml", ".yaml", "strider.yaml", "歩" * 80 + ".yaml"])
def test_no_name_takes_a_folder_that_is_not_its_own(tmp_path, home, strider, name):
    folder = prepared_dir(load_profile(edited_strider(tmp_path).rename(tmp_path / name)))
    folder.mkdir(parents=True)
    assert folder.resolve().parent == home / "models" and folder != prepared_dir(strider)
