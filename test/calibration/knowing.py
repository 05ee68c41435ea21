"""A calibrator that needs no walk."""

import numpy as np

from biped_adapt.calibration.calibrator import Calibrator, CalibratorParameters
from biped_adapt.calibration.memory import INFORMATION, LABELS, SCORE


def knowing(profile, values, **params):
    """A calibrator that is sure of that mismatch, which is given by the causes' labels."""
    calibrator = Calibrator(profile, CalibratorParameters(**params))
    labels = calibrator.estimator.causes.labels
    mismatch = np.array([values.get(label, 0.0) for label in labels])
    calibrator.start = [{LABELS: labels, INFORMATION: 1e8 * np.eye(len(labels)), SCORE: 1e8 * mismatch}]
    calibrator.reset(1)
    return calibrator
