"""What the behavior encoder makes of a recording, and of simulated robots that are given the same commands.

The encoder is trained on calibrated walks, so both sides are calibrated.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from biped_adapt.adaptation.assessment.assessor import Assessor
from biped_adapt.adaptation.assessment.encoder import BehaviorEncoder
from biped_adapt.adaptation.assessment.gait import GaitFeatures
from biped_adapt.adaptation.history import block_steps
from biped_adapt.calibration.calibrator import Calibrator
from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import FileError
from biped_adapt.evaluation.episode import Episode
from biped_adapt.evaluation.rollout import rollout
from biped_adapt.pipeline import Pipeline
from biped_adapt.recording.calibration import RecordedCalibration
from biped_adapt.recording.reader import Bag
from biped_adapt.recording.steps import recorded_steps
from biped_adapt.robot.models import Models
from biped_adapt.robot.profile import Profile
from biped_adapt.sim.scenario import Scenario

_SHORTEST_S = 10.0  # of windows in one bag
_RELEASE_S = 2.0  # at the start of a walk, in which someone may still hold the robot and the calibration settles
_STEPPING_S = 0.5  # since the calibration last saw a step
_UNCALIBRATED = (
    "was walked without calibration, so only its sensors are corrected; --adapt calibration suits align better"
)


@dataclass(frozen=True)
class Encodings:
    """One for each block of walking."""

    latent: Array  # (N, Z)
    deviation: Array  # (N,)


def encode_recording(bag: Bag, profile: Profile, models: Models) -> tuple[Encodings, Array]:
    """And the commands that the policy was given, as a script."""
    calibration = RecordedCalibration(profile)
    encoder = BehaviorEncoder(profile, models)
    block = block_steps(profile)
    settled = max(GaitFeatures(profile).command_steps, round(_RELEASE_S / profile.period))
    walked_s = deque[float](maxlen=round(_STEPPING_S / profile.period))
    in_a_row = 0
    last = 0
    found = []
    script = list[list[float]]()
    for step, state in calibration.run(recorded_steps(bag, profile)):
        if step.told is None:
            continue
        if step.adjustment is not None and np.abs(step.adjustment.vector()).max() > 0.01:
            raise FileError(bag.path, "was walked with adapted gains; record with --adapt calibration")
        walked_s.append(calibration.walked_s)
        follows = 0 < (step.stamp - last) * 1e-9 < 2.5 * profile.period
        in_a_row = in_a_row + 1 if follows else 0
        last = step.stamp
        encoder.step(state, step.told)
        script.append([len(script) * profile.period, *step.told.command[0]])
        if in_a_row >= settled and in_a_row % block == 0 and walked_s[-1] > walked_s[0]:
            found.append(encoder.encode())
            if not calibration.was_calibrated:
                bag.notes[f"{bag.path} {_UNCALIBRATED}"] = None
    if not script:
        raise FileError(bag.path, "has no policy/command, which the policy publishes in a walk")
    if (seconds := len(found) * block * profile.period) < _SHORTEST_S:
        raise FileError(bag.path, f"is too short: {seconds:.0f} s of steady walking, and it takes {_SHORTEST_S:.0f}")
    return Encodings(np.vstack([e.latent for e in found]), np.hstack([e.deviation for e in found])), np.array(script)


def encode_simulation(
    profile: Profile,
    models: Models,
    scenarios: Sequence[Scenario],
    scripts: Sequence[Array],
    duration_s: float,
    calibrated: bool = True,
) -> Encodings:
    """A mismatch that is not `calibrated` stands for one that the calibration cannot name, and so has to show."""
    observer = Assessor(profile, models)
    episodes = [Episode(scenario, scripts[row % len(scripts)], row) for row, scenario in enumerate(scenarios)]
    pipeline = Pipeline(profile, calibrator=Calibrator(profile) if calibrated else None, assessor=observer)
    trace = rollout(pipeline, episodes, duration_s, lambda *_: vars(observer.encoding))
    ticks = slice(GaitFeatures(profile).command_steps, None, block_steps(profile))
    up = trace["up"][:, ticks]
    return Encodings(trace["latent"][:, ticks][up], trace["deviation"][:, ticks][up])
