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
    folder: Path  # that holds the new models
    kept: Path | None = None  # a copy of what they replaced
    worse: str = ""  # why they replaced nothing


def why_worse(new: Models, old: Models) -> str:
    """By their trials, or empty."""
    if lost := [name for name in new.distrusted if name not in old.distrusted]:
        return f"their {lost[0]} adapter is not trusted"
    if _is_short(new) and not _is_short(old):
        return "their trial was too short to show that they are as good"
    if not (new.verdict and old.verdict) or len(new.distrusted) < len(old.distrusted):
        return ""
    now = new.verdict.findings["both"].error
    before = old.verdict.findings["both"].error
    if now and before and now[0] > before[2]:
        return f"they leave {now[0]:.0%} of the policy's own error, and the old ones {before[0]:.0%}"
    return ""


def _is_short(models: Models) -> bool:
    return models.verdict is not None and models.verdict.walks < FEWEST_WALKS


class Revision:
    """Of the models in `out`, or else of the user's own for that profile. `force` lets worse ones replace them."""

    def __init__(self, profile: Profile, out: Path | None, force: bool = False) -> None:
        """Raises now, and not after the training, if the result could not be written."""
        self._profile = profile
        self._force = force
        self._is_own = out is None
        self.folder = prepared_dir(profile) if out is None else out.expanduser()
        require_writable(self.folder)
        require_writable(user_dir() / "kept_models")
        if out is not None:
            self._refuse_what_is_not_this_robots()

    def _refuse_what_is_not_this_robots(self) -> None:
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
        in_use = find_models(self._profile) if self._is_own else self.folder
        is_users = in_use == self.folder or in_use.is_relative_to(user_dir())
        with tempfile.TemporaryDirectory(prefix="biped_adapt-") as scratch:
            draft = Path(scratch)
            if builds_on:
                load_models(self._profile, in_use)  # so that an error names that folder, and not the copy
            if is_users or builds_on:
                copy_files(model_files(in_use), in_use, draft)
            if in_use != self.folder:
                copy_files(model_files(self.folder), self.folder, draft)
            change(draft)
            if judged is not None and not self._force and (worse := self._compare(draft, in_use, judged)):
                aside = new_kept_dir(self._profile, "unused")
                copy_files(model_files(draft), draft, aside)
                return Revised(aside, worse=worse)
            return Revised(self.folder, self._install(draft))

    def _compare(self, draft: Path, in_use: Path, part: str) -> str:
        try:
            old = load_models(self._profile, in_use).of_task(part)
        except FileError:
            return ""  # there are none, or they no longer fit the robot
        return why_worse(load_models(self._profile, draft).of_task(part), old)

    def _install(self, draft: Path) -> Path | None:
        """Returns where the old models were copied to, if any of their files is replaced."""
        folder = self.folder
        kept = None
        changed = [name for name in model_files(draft) if not _same_file(draft / name, folder / name)]
        if replaced := [name for name in changed if (folder / name).is_file()]:
            kept = new_kept_dir(self._profile, "replaced")
            copy_files([*model_files(folder), *replaced], folder, kept)
        if self._is_own:
            register(self._profile)
        for name in changed:
            with replacing(folder / name) as scratch:
                shutil.copyfile(draft / name, scratch)
        return kept


def _same_file(first: Path, second: Path) -> bool:
    return second.is_file() and filecmp.cmp(first, second, shallow=False)
