"""Writes what a recording has shown of a robot as a saved state, from which `up --resume` starts."""

import re
from pathlib import Path

import numpy as np

from biped_adapt.adaptation.state_file import STATE
from biped_adapt.calibration.calibrator import Calibrator
from biped_adapt.core.outputs import Output
from biped_adapt.core.storage import replacing
from biped_adapt.tasks import VELOCITY

# The name of an array that only such a state has. A run drops it when it saves what it has learned since.
_MARK = "identified"

START = Output("state from identify", STATE.signature + rb".{,8000}" + re.escape(f"{_MARK}.npy".encode()))
"""Recognizes a state that no run has saved to, which is the only kind that `identify` may replace."""


def write_start(calibrator: Calibrator, path: Path) -> None:
    profile = calibrator.estimator.body.profile
    with replacing(path) as scratch:
        VELOCITY.state_file(scratch, profile, None).save({_MARK: np.array(True)} | calibrator.memory())
