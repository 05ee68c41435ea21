"""What is wrong with a recorded robot: as its calibrator said at the time, or else as one finds it now."""

from collections.abc import Callable
from dataclasses import dataclass

from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.recording.calibration import RecordedCalibration
from biped_adapt.recording.reader import Bag
from biped_adapt.recording.steps import recorded_steps
from biped_adapt.recording.timeline import Timeline
from biped_adapt.robot.profile import Profile

SHORTEST_WALK_S = 5.0  # the calibrator needs this much walking to find even a large fault
AFTERWARDS = "A remedy that is named is what the stack does while the calibration is on."


@dataclass(frozen=True)
class Diagnosis:
    findings: list[str]  # worst first
    basis: str  # a sentence on where they come from, or why none could be made
    conclusive: bool  # whether having no finding speaks for the robot


def diagnose(timeline: Timeline, load_profile: Callable[[], Profile]) -> Diagnosis:
    """The profile is loaded only for a bag that has no findings of its own. This never raises."""
    if timeline.findings is not None:
        walked_s = sum(end - start for start, end, mode in timeline.intervals("mode") if mode == "walk")
        basis = f"As the calibrator last gave them in this recording, which has {walked_s:.0f} s of walking."
        return Diagnosis(timeline.findings, basis, walked_s >= SHORTEST_WALK_S)

    try:
        return _measure(timeline.bag, load_profile())
    except BipedAdaptError as error:
        return Diagnosis([], f"The robot could not be measured: {error}.", False)
    except Exception as error:  # the rest of a report is wanted most for the bag that breaks an estimator
        return Diagnosis([], f"The robot could not be measured: {type(error).__name__} {error}.", False)


def _measure(bag: Bag, profile: Profile) -> Diagnosis:
    calibration = RecordedCalibration(profile)
    for _ in calibration.run(recorded_steps(bag, profile)):
        pass  # only the end result is wanted

    calibrator = calibration.calibrator
    walked_s = calibration.walked_s
    findings = [finding.text for finding in calibrator.findings()]
    basis = f"Measured afterwards, from {walked_s:.0f} s of usable walking."
    if findings:
        basis += f" {AFTERWARDS}"
    conclusive = walked_s >= SHORTEST_WALK_S and not calibrator.holding[0]
    return Diagnosis(findings, basis, conclusive)
