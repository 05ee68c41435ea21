"""Changes a folder of models without losing any: the old ones are copied first, and better ones stay in use."""

import filecmp
import json
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from biped_adapt.core.errors import FileError
from biped_adapt.core.outputs import require_writable
from biped_adapt.core.resources import user_dir
from biped_adapt.core.storage import replacing
from biped_adapt.pipeline import find_models, load_models
from biped_adapt.robot.model_folders import copy_files, model_files, new_kept_dir, prepared_dir
from biped_adapt.robot.models import MANIFEST, Models
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.profile_keys import register
from biped_adapt.robot.verdict import FEWEST_WALKS


@dataclass(frozen=True)
class Revised:
    """What became of the new models."""

    folder: Path  # where they are
    kept: Path | None = None  # a copy of the models that they replaced
    worse: str = ""  # why they were set unused, and replaced nothing


def why_worse(new: Models, old: Models) -> str:
    """Why the new models' trial is worse than the old ones'. Empty if it is not."""
    newly_distrusted = [name for name in new.distrusted if name not in old.distrusted]
    if newly_distrusted:
        return f"their {newly_distrusted[0]} adapter is not trusted"
    if _has_short_trial(new) and not _has_short_trial(old):
        return "their trial was too short to show that they are as good"
    if new.verdict is None or old.verdict is None:
        return ""
    if len(new.distrusted) < len(old.distrusted):
        return ""

    # Each is a share of the policy's own error, followed by the two ends of its interval.
    new_error = new.verdict.findings["both"].error
    old_error = old.verdict.findings["both"].error
    if not new_error or not old_error:
        return ""
    new_share, _, _ = new_error
    old_share, _, old_upper_end = old_error
    if new_share > old_upper_end:
        return f"they leave {new_share:.0%} of the policy's own error, and the old ones {old_share:.0%}"
    return ""


def _has_short_trial(models: Models) -> bool:
    return models.verdict is not None and models.verdict.walks < FEWEST_WALKS


class Revision:
    """A change of the models in `out`, or else of those in the user's own folder for that profile.

    With `force`, the new models replace the old ones even if they are worse.
    """

    def __init__(self, profile: Profile, out: Path | None, force: bool = False) -> None:
        """Raises now, and not after the training, if the result could not be written."""
        self._profile = profile
        self._force = force
        self._is_default_folder = out is None
        self.folder = prepared_dir(profile) if out is None else out.expanduser()
        require_writable(self.folder)
        require_writable(user_dir() / "kept_models")
        if out is not None:
            self._refuse_foreign_folder()

    def _refuse_foreign_folder(self) -> None:
        """Raises if the folder has another robot's models, or a manifest of something else."""
        path = self.folder / MANIFEST
        try:
            data = json.loads(path.read_bytes())
        except (FileNotFoundError, ValueError):
            return  # a damaged one needs replacing, and a copy of it is kept

        if not isinstance(data, dict) or "policy_fingerprint" not in data:
            raise FileError(path, "exists and is no manifest of models; move it, or choose another --out")
        if data.get("joints") != self._profile.joint_names and not self._force:
            raise FileError(self.folder, "holds another robot's models; choose another --out, or give --replace")

    def apply(self, change: Callable[[Path], object], judged: str | None = None, builds_on: bool = False) -> Revised:
        """Runs `change` on a copy of the folder, so that a failure or an interrupt leaves the models as they were.

        `judged` is the subfolder, empty for the main models, whose trial decides whether the result is used.
        `builds_on` says that the change needs the models in use, even if those are the profile's and not the user's.
        """
        in_use = find_models(self._profile) if self._is_default_folder else self.folder
        with tempfile.TemporaryDirectory(prefix="biped_adapt-") as scratch:
            draft = Path(scratch)
            self._start_draft(draft, in_use, builds_on)
            change(draft)

            worse = ""
            if judged is not None and not self._force:
                worse = self._why_worse(draft, in_use, judged)
            if worse:
                unused = new_kept_dir(self._profile, "unused")
                copy_files(model_files(draft), draft, unused)
                return Revised(unused, worse=worse)
            return Revised(self.folder, kept=self._install(draft))

    def _start_draft(self, draft: Path, in_use: Path, builds_on: bool) -> None:
        """Copies the models in use if they are the user's or are needed, and over them whatever the folder has."""
        if builds_on:
            load_models(self._profile, in_use)  # so that an error names that folder, and not the copy
        belongs_to_user = in_use == self.folder or in_use.is_relative_to(user_dir())
        if belongs_to_user or builds_on:
            copy_files(model_files(in_use), in_use, draft)
        if in_use != self.folder:
            copy_files(model_files(self.folder), self.folder, draft)

    def _why_worse(self, draft: Path, in_use: Path, subfolder: str) -> str:
        try:
            old = load_models(self._profile, in_use).of_task(subfolder)
        except FileError:
            return ""  # there are none, or they no longer fit the robot
        return why_worse(load_models(self._profile, draft).of_task(subfolder), old)

    def _install(self, draft: Path) -> Path | None:
        """Returns where the old models were copied to, if any of their files is replaced."""
        folder = self.folder
        changed = [name for name in model_files(draft) if not _same_file(draft / name, folder / name)]
        replaced = [name for name in changed if (folder / name).is_file()]

        kept = None
        if replaced:
            kept = new_kept_dir(self._profile, "replaced")
            copy_files([*model_files(folder), *replaced], folder, kept)

        if self._is_default_folder:
            register(self._profile)
        for name in changed:
            with replacing(folder / name) as scratch:
                shutil.copyfile(draft / name, scratch)
        return kept


def _same_file(first: Path, second: Path) -> bool:
    return second.is_file() and filecmp.cmp(first, second, shallow=False)
