"""What the stages of `prepare` share: its settings, its walks, and how it writes a folder."""

import math
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from enum import IntEnum
from pathlib import Path

import numpy as np

from biped_adapt.evaluation.exploration import Exploration, explore
from biped_adapt.evaluation.rollout import Trace
from biped_adapt.evaluation.workers import Workers, run_jobs
from biped_adapt.policy.policy import Policy
from biped_adapt.robot.models import MANIFEST, Models, write_manifest
from biped_adapt.robot.profile import Profile

_BATCH = 48  # the most robots in one worker's job
_LEAST_AMOUNT = 4  # of robots or of training steps, however small the scale


class Stage(IntEnum):
    """Each set of walks has a number of its own, which goes into its seed."""

    NOMINAL = 0
    RANDOM_GAINS = 1
    ADAPTED = 2
    BASELINES = 3
    TASK = 5
    EDGE = 6
    EDGE_AGAIN = 7
    SCANS = 8
    SEVERITY_SEARCH = 10  # and upward, one for each severity that is tried


@dataclass(frozen=True)
class Recipe:
    """The settings of one run of `prepare`."""

    profile: Profile
    command: str  # the command line, for the manifest
    seed: int = 0
    scale: float = 1.0  # a factor on the amount of data and on the training steps
    workers: Workers = 1
    meta_training: bool = True
    augmentation: bool = True
    announce: Callable[[str], None] = print
    severity: float = 1.0  # the share of the training distribution's mismatch that the policy tolerates

    def amount(self, full: int) -> int:
        """A number of robots or of training steps, at this recipe's scale."""
        return max(_LEAST_AMOUNT, round(full * self.scale))

    def walk(
        self, stage: int, robots: int, template: Exploration, walker: Callable[[Exploration], Trace] = explore
    ) -> Iterator[Trace]:
        """Yields the walks batch by batch, since all of them together would not fit the memory.

        `robots` is their number at full scale. It is ignored if the template names its `bodies`.
        """
        robots = len(template.bodies) or self.amount(robots)
        even_batch_count = 2 * math.ceil(robots / (2 * _BATCH))
        jobs = [
            replace(
                template,
                seed=(self.seed, int(stage), int(rows[0])),
                robots=len(rows),
                severity=self.severity,
                bodies=template.bodies[rows[0] : rows[-1] + 1],
            )
            for rows in np.array_split(np.arange(robots), even_batch_count)
        ]
        return run_jobs(walker, jobs, self.workers)

    def write_manifest(self, folder: Path, calibration: dict[str, float], replaces: Sequence[str] = ()) -> Models:
        """Ties the folder's files to this robot and policy, which makes them usable as models."""
        fingerprint = Policy(self.profile).networks.fingerprint()
        return write_manifest(folder, self.profile, fingerprint, self.command, self.seed, calibration, replaces)


def join(traces: Iterator[Trace]) -> Trace:
    """Makes one batch of several."""
    batches = list(traces)
    joined = {}
    for name in batches[0]:
        joined[name] = np.concatenate([batch[name] for batch in batches])
    return joined


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """Gives a scratch folder to train in, so that a failure or an interrupt leaves the old models as they were."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".training-", dir=folder) as scratch:
        yield Path(scratch)
        manifest_last = sorted(Path(scratch).iterdir(), key=lambda path: path.name == MANIFEST)
        for path in manifest_last:
            shutil.move(path, folder / path.name)
