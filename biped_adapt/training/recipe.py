"""What the stages of `prepare` share: its settings, its walks, and how it writes a folder."""

import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from biped_adapt.evaluation.exploration import Exploration, explore
from biped_adapt.evaluation.rollout import Trace
from biped_adapt.evaluation.workers import Workers, run_jobs
from biped_adapt.policy.policy import Policy
from biped_adapt.robot.models import MANIFEST, Models, write_manifest
from biped_adapt.robot.profile import Profile

_BATCH = 48


@dataclass(frozen=True)
class Recipe:
    profile: Profile
    command: str
    seed: int = 0
    scale: float = 1.0  # of the data and the training steps
    workers: Workers = 1
    meta_training: bool = True
    augmentation: bool = True
    announce: Callable[[str], None] = print
    severity: float = 1.0  # the share of the training distribution's mismatch that the policy bears

    def amount(self, full: int) -> int:
        return max(4, round(full * self.scale))

    def walk(
        self, stage: int, robots: int, template: Exploration, walker: Callable[[Exploration], Trace] = explore
    ) -> Iterator[Trace]:
        """Batch by batch, since all of them together would not fit the memory."""
        robots = len(template.bodies) or self.amount(robots)
        batches = np.array_split(np.arange(robots), 2 * -(-robots // (2 * _BATCH)))
        jobs = [
            replace(
                template,
                seed=(self.seed, stage, int(rows[0])),
                robots=len(rows),
                severity=self.severity,
                bodies=template.bodies[rows[0] : rows[-1] + 1],
            )
            for rows in batches
        ]
        return run_jobs(walker, jobs, self.workers)

    def seal(self, folder: Path, calibration: dict[str, float], replaces: Sequence[str] = ()) -> Models:
        fingerprint = Policy(self.profile).networks.fingerprint()
        return write_manifest(folder, self.profile, fingerprint, self.command, self.seed, calibration, replaces)


def join(traces: Iterator[Trace]) -> Trace:
    every = list(traces)
    return {name: np.concatenate([trace[name] for trace in every]) for name in every[0]}


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """Train in a scratch folder, so that a failure or an interrupt leaves the old models as they were."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".training-", dir=folder) as scratch:
        yield Path(scratch)
        for path in sorted(Path(scratch).iterdir(), key=lambda path: path.name == MANIFEST):
            shutil.move(path, folder / path.name)
