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

_SHORTEST_S = 10.0  # of steady walking in one bag
_SETTLING_S = 2.0  # at the start of a walk, in which someone may still hold the robot and the calibration settles
_STEPPING_S = 0.5  # the robot counts as walking if the calibration has seen a step within this time
_GAP_PERIODS = 2.5  # a longer time between two policy steps interrupts the walk
_LARGEST_ADJUSTMENT = 0.01  # of a log gain, or of an offset in rad. With more, the behavior adapter was acting
_UNCALIBRATED = (
    "was walked without calibration, so only its sensors are corrected; --adapt calibration suits align better"
)


@dataclass(frozen=True)
class Encodings:
    """The encoder's output for N blocks of walking."""

    latent: Array  # (N, Z)
    deviation: Array  # (N,)

    @classmethod
    def concatenate(cls, parts: Sequence["Encodings"]) -> "Encodings":
        latent = np.concatenate([part.latent for part in parts])
        deviation = np.concatenate([part.deviation for part in parts])
        return cls(latent, deviation)


def encode_recording(bag: Bag, profile: Profile, models: Models) -> tuple[Encodings, Array]:
    """The encodings of the bag's steady walking, and the policy's commands as a script: rows of (time, command)."""
    calibration = RecordedCalibration(profile)
    encoder = BehaviorEncoder(profile, models)
    block = block_steps(profile)
    settling_steps = max(GaitFeatures(profile).command_steps, round(_SETTLING_S / profile.period))

    recent_walked_s = deque[float](maxlen=round(_STEPPING_S / profile.period))
    steps_without_gap = 0
    last_stamp_ns = 0
    blocks = []
    script = list[list[float]]()
    for step, state in calibration.run(recorded_steps(bag, profile)):
        if step.told is None:
            continue
        if step.adjustment is not None and np.abs(step.adjustment.vector()).max() > _LARGEST_ADJUSTMENT:
            raise FileError(bag.path, "was walked with adapted gains; record with --adapt calibration")

        if 0 < (step.stamp - last_stamp_ns) * 1e-9 < _GAP_PERIODS * profile.period:
            steps_without_gap += 1
        else:
            steps_without_gap = 0
        last_stamp_ns = step.stamp
        recent_walked_s.append(calibration.walked_s)
        encoder.step(state, step.told)
        script.append([len(script) * profile.period, *step.told.command[0]])

        is_due = steps_without_gap >= settling_steps and steps_without_gap % block == 0
        is_walking = recent_walked_s[-1] > recent_walked_s[0]
        if is_due and is_walking:
            encoding = encoder.encode()
            blocks.append(Encodings(encoding.latent, encoding.deviation))
            if not calibration.was_calibrated:
                bag.notes[f"{bag.path} {_UNCALIBRATED}"] = None

    if not script:
        raise FileError(bag.path, "has no policy/command, which the policy publishes in a walk")
    steady_s = len(blocks) * block * profile.period
    if steady_s < _SHORTEST_S:
        raise FileError(bag.path, f"is too short: {steady_s:.0f} s of steady walking, and it takes {_SHORTEST_S:.0f}")
    return Encodings.concatenate(blocks), np.array(script)


def encode_simulation(
    profile: Profile,
    models: Models,
    scenarios: Sequence[Scenario],
    scripts: Sequence[Array],
    duration_s: float,
    calibrated: bool = True,
) -> Encodings:
    """Walks each scenario, taking the scripts in turn, and encodes the blocks in which the robot is up.

    A mismatch that is not `calibrated` stands for one that the calibration cannot undo, and that the encoder must show.
    """
    assessor = Assessor(profile, models)
    calibrator = Calibrator(profile) if calibrated else None
    pipeline = Pipeline(profile, calibrator=calibrator, assessor=assessor)
    episodes = [Episode(scenario, scripts[row % len(scripts)], row) for row, scenario in enumerate(scenarios)]
    trace = rollout(pipeline, episodes, duration_s, lambda *_: vars(assessor.encoding))

    once_a_block = slice(GaitFeatures(profile).command_steps, None, block_steps(profile))
    up = trace["up"][:, once_a_block]
    return Encodings(trace["latent"][:, once_a_block][up], trace["deviation"][:, once_a_block][up])
