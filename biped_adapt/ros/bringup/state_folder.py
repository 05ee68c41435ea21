"""The user's own folder of saved states, for a stack that is given no `state_file`."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from biped_adapt.adaptation.state_file import StateFile, read_state
from biped_adapt.core.older_formats import is_first_release_state
from biped_adapt.core.resources import user_dir
from biped_adapt.core.storage import replacing
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.profile_keys import former_keys, profile_key, register
from biped_adapt.tasks import TASKS, VELOCITY


@dataclass(frozen=True)
class DefaultState:
    """One file for each profile, namespace and task. What a simulation learns never reaches a real robot."""

    profile: Profile
    namespace: str
    task: str
    simulated: bool

    @property
    def path(self) -> Path:
        return self._path_for(profile_key(self.profile))

    def take_over(self, state: StateFile) -> None:
        """If there is no file yet, copy the one that this profile saved under a former name.

        It is a copy because two profiles may have shared that name. It is made with or without `resume`, or a cold
        start would save a state that hides the earlier one.
        """
        register(self.profile)
        if self.path.exists():
            return
        for key in former_keys(self.profile):
            former = self._path_for(key)
            if not state.peek(former):
                continue
            if key == self.profile.name and not is_first_release_state(read_state(former)):
                continue
            with replacing(self.path) as scratch:
                shutil.copy2(former, scratch)
            return

    def _path_for(self, key: str) -> Path:
        """As `adapted/real/KEY.NAMESPACE.TASK.npz`. The task `velocity` is not named."""
        parts = [key, *filter(None, self.namespace.split("/"))]
        if TASKS[self.task] is not VELOCITY:
            parts.append(self.task)
        folder = user_dir() / "adapted" / ("simulated" if self.simulated else "real")
        return folder / ".".join([*parts, "npz"])
