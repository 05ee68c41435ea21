"""The evidence on a robot as plain arrays, to keep from one walk for the next.

Each row and column is named, so that a release with other causes can still take up those that it shares.
"""

from collections.abc import Sequence

import numpy as np

from biped_adapt.calibration.belief import Belief
from biped_adapt.calibration.causes import Causes
from biped_adapt.calibration.evidence import Evidence
from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import FileError
from biped_adapt.core.storage import Arrays
from biped_adapt.robot.signals import Memory

LABELS = "calibration_causes"
INFORMATION = "calibration_information"
SCORE = "calibration_score"
KEYS = LABELS, INFORMATION, SCORE
WRITTEN = "calibration_written"
"""Only in a memory of values that were written by hand: whether each cause is one of them."""

# A pause makes the evidence as old as this much walking does. It is older where a pause often brings a change: a power
# cycle may move the zeros, and a robot that leans against a load which has been taken off falls before it can notice.
_BETWEEN_WALKS_S = 30.0
_OLDER_S = {"zero": 300.0, "load": 1200.0, "load_moment": 1200.0, "load_inertia": 1200.0}

# For telling a damaged file.
_ROUNDING = 1e-6  # the error that is tolerated, as a share of the largest information
_IMPOSSIBLE_MISMATCH = 10.0  # in a cause's own unit: ten radians, or ten times the robot's mass


def remembered(evidence: Evidence, belief: Belief, causes: Causes, row: int) -> Memory:
    """Of the robot itself, as it will hold after a pause.

    What belongs to the walk, such as a slope or a pull, is marginalized out under its prior.
    """
    kept = causes.lasting
    information, score = _marginalized(evidence.information[row], evidence.score[row], kept, belief.prior_variance[row])

    age_s = np.full(causes.size, _BETWEEN_WALKS_S)
    for name, seconds in _OLDER_S.items():
        age_s[causes[name]] = seconds
    drift_variance = (causes.drift_variance * age_s)[None, kept]
    aged = Evidence(information[None], score[None]).with_process_noise(drift_variance)
    return {LABELS: causes.labels[kept], INFORMATION: aged.information[0], SCORE: aged.score[0]}


def recalled(memories: Sequence[Memory], causes: Causes, batch: int) -> Evidence:
    """From one memory for all robots, or one for each. Any of them may be without a calibration."""
    evidence = Evidence.none(batch, causes.size)
    for row in range(batch):
        memory = memories[row % len(memories)]
        if LABELS in memory:
            wanted = np.isin(memory[LABELS], causes.labels)
            evidence.information[row], evidence.score[row] = _laid_out(memory, wanted, causes.labels.tolist())
    return evidence


def combined(*memories: Memory) -> Memory:
    """The calibrations in all of them as one, or an empty memory if they hold none. The order does not matter.

    Evidence adds up. But a value that is written by hand takes the place of what was measured of it: the owner may
    know of a change, and a saved state may hold that same value already.
    """
    parts = [memory for memory in memories if LABELS in memory]
    if not parts:
        return {}

    all_labels: list[str] = []
    written: list[str] = []
    for part in parts:
        all_labels += part[LABELS].tolist()
        if WRITTEN in part:
            written += part[LABELS][part[WRITTEN]].tolist()
    labels = list(dict.fromkeys(all_labels))

    information = np.zeros((len(labels), len(labels)))
    score = np.zeros(len(labels))
    for part in parts:
        overruled = [] if WRITTEN in part else written
        part_information, part_score = _laid_out(part, ~np.isin(part[LABELS], overruled), labels)
        information += part_information
        score += part_score
    return {LABELS: np.array(labels), INFORMATION: information, SCORE: score}


def stored(arrays: Arrays) -> Memory:
    """The calibration in a file, or an empty memory. Raises unless a calibrator could have written it."""
    if not any(key in arrays for key in KEYS):
        return {}

    labels = arrays[LABELS]
    if labels.dtype.kind != "U" or labels.ndim != 1 or not 0 < len(set(labels.tolist())) == len(labels):
        raise FileError(arrays.path, f"damaged: '{LABELS}' does not name each cause once")

    size = len(labels)
    information = arrays.shaped(INFORMATION, (size, size)).astype(float)
    score = arrays.shaped(SCORE, (size,))
    rounding = _ROUNDING * max(np.abs(information).max(), 1.0)
    if np.abs(information - information.T).max() > rounding:
        raise FileError(arrays.path, f"damaged: '{INFORMATION}' is not symmetric")
    if np.linalg.eigvalsh(information).min() < -rounding:
        raise FileError(arrays.path, f"damaged: '{INFORMATION}' is not positive semidefinite")

    weak_prior = max(2 * rounding, 1.0) * np.eye(size)
    mismatch = np.linalg.solve(information + weak_prior, score)
    if not np.abs(mismatch).max() < _IMPOSSIBLE_MISMATCH:
        raise FileError(arrays.path, f"damaged: '{SCORE}' is beyond any robot's mismatch")
    return {LABELS: labels, INFORMATION: information, SCORE: score.astype(float)}


def _laid_out(memory: Memory, wanted: Array, labels: list[str]) -> tuple[Array, Array]:
    """The information and the score of a memory's `wanted` causes, in the order of `labels`."""
    prior_variance = np.ones(len(wanted))  # of the others, which is wide for any cause
    own_information, own_score = _marginalized(memory[INFORMATION], memory[SCORE], wanted, prior_variance)

    indices = np.array([labels.index(label) for label in memory[LABELS][wanted].tolist()], int)
    information = np.zeros((len(labels), len(labels)))
    information[np.ix_(indices, indices)] = own_information
    score = np.zeros(len(labels))
    score[indices] = own_score
    return information, score


def _marginalized(information: Array, score: Array, kept: Array, prior_variance: Array) -> tuple[Array, Array]:
    """The evidence on the `kept` causes, whatever the others are: a Schur complement."""
    coupling = information[np.ix_(~kept, kept)]
    others_precision = information[np.ix_(~kept, ~kept)] + np.diag(1 / prior_variance[~kept])
    gain = np.linalg.solve(others_precision, coupling)

    kept_information = information[np.ix_(kept, kept)] - coupling.T @ gain
    kept_score = score[kept] - gain.T @ score[~kept]
    return kept_information, kept_score
