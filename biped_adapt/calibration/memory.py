"""The evidence on a robot as plain arrays, to keep from one walk for the next.

Each row and column is named, so that a release with other causes can still take up those that it shares.
"""

from collections.abc import Sequence

import numpy as np

from biped_adapt.calibration.belief import Belief
from biped_adapt.calibration.causes import Causes
from biped_adapt.calibration.evidence import Evidence
from biped_adapt.robot.signals import Array, Memory

LABELS, INFORMATION, SCORE = KEYS = "calibration_causes", "calibration_information", "calibration_score"
_BETWEEN_WALKS_S = 30.0  # a pause makes the evidence as old as this much walking does


def remembered(evidence: Evidence, belief: Belief, causes: Causes, row: int) -> Memory:
    """Of the robot itself. What belongs to the walk, such as a slope or a pull, is summed out under its prior."""
    kept = causes.lasting
    information, score = _summed_out(evidence.information[row], evidence.score[row], kept, belief.prior_variance[row])
    return {LABELS: causes.labels[kept], INFORMATION: information, SCORE: score}


def recalled(memories: Sequence[Memory], causes: Causes, batch: int) -> Evidence:
    """From one memory for all robots, or one for each. Any of them may be without a calibration."""
    evidence = Evidence.none(batch, causes.size)
    place_of = {label: place for place, label in enumerate(causes.labels.tolist())}
    for row in range(batch):
        if LABELS in (memory := memories[row % len(memories)]):
            places = np.array([place_of.get(label, -1) for label in memory[LABELS].tolist()])
            shared = places >= 0
            information, score = _summed_out(memory[INFORMATION], memory[SCORE], shared, np.ones(len(places)))
            evidence.information[row][np.ix_(places[shared], places[shared])] = information
            evidence.score[row, places[shared]] = score
    return evidence.blurred(np.tile(causes.drift_variance * _BETWEEN_WALKS_S, (batch, 1)))


def _summed_out(information: Array, score: Array, kept: Array, prior_variance: Array) -> tuple[Array, Array]:
    """The evidence on the `kept` causes, whatever the others are: a Schur complement."""
    across = information[np.ix_(~kept, kept)]
    precision = information[np.ix_(~kept, ~kept)] + np.diag(1 / prior_variance[~kept])
    gain = np.linalg.solve(precision, across)
    return information[np.ix_(kept, kept)] - across.T @ gain, score[kept] - gain.T @ score[~kept]
