"""`prepare` loses no models, and puts no worse ones to use."""

import shutil

import numpy as np
import pytest

from biped_adapt.core.errors import FileError
from biped_adapt.pipeline import find_models, load_models
from biped_adapt.robot.model_folders import copy_files, model_files
from biped_adapt.robot.models import store_verdict, write_manifest
from biped_adapt.robot.profile import load_profile
from biped_adapt.training.revision import Revision
from test.helpers import edited_strider, variant


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("BIPED_ADAPT_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


def retraining(models, error=None, **verdict):
    """Stands for the training: other files, with that verdict."""
    if error:
        both = models.verdict.findings["both"].model_copy(update={"error": error})
        verdict["findings"] = models.verdict.findings | {"both": both}

    def change(draft):
        copy_files(model_files(models.folder), models.folder, draft)
        (draft / "latent_map.npz").write_bytes(b"new")
        new = write_manifest(draft, models.profile, np.array(models.manifest.policy_fingerprint), "new", 0, {})
        store_verdict(new, models.verdict.model_copy(update=verdict))

    return change


@pytest.mark.parametrize(
    "verdict", [{"walks": 4}, {"distrusted": {"behavior": "it fell"}}, {"error": (0.9, 0.85, 0.95)}]
)
def test_worse_models_are_set_aside_and_do_not_even_hide_the_shipped_ones(tmp_path, trusted, verdict):
    profile = variant(tmp_path, models=str(trusted.folder))
    revised = Revision(profile, None).apply(retraining(trusted, **verdict), judged="")
    assert revised.worse and find_models(profile) == trusted.folder
    assert load_models(profile, revised.folder).manifest.command == "new"


@pytest.mark.parametrize(("verdict", "force"), [({}, False), ({"walks": 4}, True)])
def test_replaced_models_are_kept_whole(tmp_path, strider, models, verdict, force):
    out = shutil.copytree(models.folder, tmp_path / "out")
    (out / "notes.txt").write_text("mine")
    revised = Revision(strider, out, force).apply(retraining(models, **verdict), judged="")
    assert load_models(strider, out).manifest.command == "new" and (out / "notes.txt").read_text() == "mine"
    assert load_models(strider, revised.kept).manifest == models.manifest
    assert load_models(strider, revised.kept / "baselines")


def test_a_change_builds_on_the_first_releases_folder_and_leaves_it_alone(tmp_path, home, models):
    old = shutil.copytree(models.folder, home / "models" / "edited")
    profile = load_profile(edited_strider(tmp_path))
    again = models.verdict.model_copy(update={"walks": 128})
    Revision(profile, None).apply(lambda draft: store_verdict(load_models(profile, draft), again), builds_on=True)
    assert load_models(profile).verdict.walks == 128 and load_models(profile, old).manifest == models.manifest
    assert load_models(profile).manifest.settings is not None


def test_a_folder_of_something_else_is_refused_before_the_training(tmp_path, strider):
    (tmp_path / "manifest.json").write_text('{"name": "my web page"}')
    with pytest.raises(FileError, match="no manifest of models"):
        Revision(strider, tmp_path)
    with pytest.raises(FileError, match="another robot's models"):
        Revision(strider, find_models(load_profile("strider_arm")))
