"""The faults of single joints, in words."""

from collections.abc import Sequence
from dataclasses import dataclass

from biped_adapt.calibration.faults import JointFault, Kind
from biped_adapt.calibration.finding import Finding
from biped_adapt.calibration.findings.words import headline, joint_words, listing, sentence

_HARM = 1.0  # as if the whole of the walk's torque were wrong
_NO_MORE_TORQUE = "It gets no raised gain and no feed-forward."
_UNCORRECTED = "No calibration can undo that, so nothing that this walk has measured is applied or kept."


@dataclass(frozen=True)
class _Wording:
    state: str  # of the joint
    evidence: str
    action: str
    advice: str  # {names} are the joints' in the profile


_WORDINGS = {
    Kind.LIMP: _Wording(
        "is limp",
        "its motor gives next to no torque",
        _NO_MORE_TORQUE,
        "Stop and hold the robot, and check the motor's cable, temperature and error state.",
    ),
    Kind.LOCKED: _Wording(
        "is locked",
        "it stays where it is, whatever torque it is given",
        _NO_MORE_TORQUE,
        "Unlock it, or use a policy that was trained without {names}.",
    ),
    Kind.STUCK: _Wording(
        "is limp or locked",
        "it stays far from its target, and the ground cannot be the reason",
        "Nothing can be done about it.",
        "See that nothing holds it, and check the motor's cable and error state.",
    ),
    Kind.ABSENT: _Wording(
        "is locked or not connected",
        "its angle, speed and torque are all exactly zero",
        _NO_MORE_TORQUE,
        "Check the slot of {names} in the driver's motor table, or use a policy that was trained without it.",
    ),
    Kind.REVERSED: _Wording(
        "is reversed",
        "the leg's motion and forces only make sense if it turns the other way",
        _UNCORRECTED,
        "Flip the direction of {names} in the driver's motor table.",
    ),
    Kind.SWAPPED: _Wording(
        "are swapped",
        "the foot only meets the ground if they are in each other's slots",
        _UNCORRECTED,
        "Exchange {names} in the driver's motor table.",
    ),
}


def fault_finding(fault: JointFault, names: Sequence[str], refuses: bool) -> Finding:
    """`names` are all of the profile's joints'. A fault that `refuses` is one that keeps the walk from starting."""
    wording = _WORDINGS[fault.kind]
    own = [names[joint] for joint in fault.joints]
    action = "The walk is refused." if refuses else wording.action
    text = f"{sentence(_diagnosis(fault, names))} {action} {_advice(fault, names)}"
    return Finding(fault.kind.value, ", ".join(own), headline(_claim(fault, names)), text, _HARM)


def objection(faults: Sequence[JointFault], names: Sequence[str]) -> str:
    """It starts in lower case and has no full stop, to stand after "cannot walk:"."""
    if not faults:
        return ""
    first, *others = faults
    text = _diagnosis(first, names)
    if others:
        text += f". Also, {listing([_claim(fault, names) for fault in others])}"
    return f"{text}. {_advice(first, names)}".removesuffix(".")


def _claim(fault: JointFault, names: Sequence[str]) -> str:
    """Such as "the left knee is limp"."""
    joints = listing([joint_words(names[joint]) for joint in fault.joints])
    return f"{joints} {_WORDINGS[fault.kind].state}"


def _diagnosis(fault: JointFault, names: Sequence[str]) -> str:
    text = f"{_claim(fault, names)}: {_WORDINGS[fault.kind].evidence}"
    other = fault.alternative
    if other is None:
        return text
    rival = f"it {_WORDINGS[other.kind].state}" if other.joints == fault.joints else _claim(other, names)
    return f"{text}. This is not certain: it would look much the same if {rival}"


def _advice(fault: JointFault, names: Sequence[str]) -> str:
    advice = _WORDINGS[fault.kind].advice.format(names=listing([names[joint] for joint in fault.joints]))
    if fault.alternative and fault.is_wiring:
        return f"Move it by hand first, and watch its reading. {advice}"
    return advice
