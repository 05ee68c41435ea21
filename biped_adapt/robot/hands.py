"""Finds a robot's hands in its description, with the joints of their arms."""

from dataclasses import dataclass

import numpy as np
import pinocchio as pin

from biped_adapt.core.errors import FileError
from biped_adapt.robot.description import joint_of, link_frame, load_model
from biped_adapt.robot.profile import FEWEST_ARM_JOINTS, Arm, Profile

_BASE_JOINT = 1
_OFF_CENTER_M = 0.02  # beyond which a hand is a left or a right one


@dataclass(frozen=True)
class Hand:
    side: str  # left, right, or middle
    arm: Arm

    @property
    def words(self) -> str:
        return "hand" if self.side == "middle" else f"{self.side} hand"


def find_hands(profile: Profile) -> list[Hand]:
    """Those that the profile lists, in its order. Then the others, from right to left."""
    model = load_model(profile)
    listed = [Hand(side or _side(model, profile, arm), arm) for side, arm in profile.file.listed_arms.items()]
    for hand in listed:
        _require_chain(model, profile, hand.arm)
    taken = {name for hand in listed for name in hand.arm.joints}
    carrying = {
        joint
        for foot in profile.feet
        for joint in model.supports[joint_of(model.frames[link_frame(model, profile, foot.link)])]
    }
    chains = _limbs(model, _BASE_JOINT, carrying)
    arms = [_arm_of(model, chain) for chain in chains if not taken & {model.names[joint] for joint in chain}]
    found = [Hand(_side(model, profile, arm), arm) for arm in arms]
    by_side = {hand.side: hand for hand in found if hand.side != "middle" or len(found) == 1}  # a neck is no arm
    others = [by_side[side] for side in ("right", "left", "middle") if side in by_side]
    return listed + [hand for hand in others if hand.side not in {each.side for each in listed}]


def hand_placement(model: pin.Model, profile: Profile, arm: Arm) -> tuple[int, pin.SE3]:
    """The last joint before a hand, and the hand's pose in that joint's frame."""
    link = model.frames[link_frame(model, profile, arm.hand_link)]
    return joint_of(link), link.placement * pin.SE3(np.eye(3), np.array(arm.hand_position_m))


def default_coordinates(model: pin.Model, profile: Profile) -> np.ndarray:
    """Pinocchio's q of the default pose, with the base in the origin."""
    q = pin.neutral(model)
    q[[model.joints[model.getJointId(name)].idx_q for name in profile.joint_names]] = profile.default_pose
    return q


def _limbs(model: pin.Model, first: int, carrying: set[int]) -> list[list[int]]:
    """The arms from a joint outward. A chain that branches is a trunk if a branch is as long, and else has fingers."""
    chain = [first]
    while len(children := _children(model, chain[-1])) == 1:
        chain.append(children[0])
    branches = [limb for child in children for limb in _limbs(model, child, carrying)]
    is_trunk = bool(carrying & set(chain)) or any(len(limb) >= len(chain) for limb in branches)
    if is_trunk or len(chain) < FEWEST_ARM_JOINTS:
        return branches
    return [chain]


def _children(model: pin.Model, parent: int) -> list[int]:
    return [joint for joint in range(parent + 1, model.njoints) if model.parents[joint] == parent]


def _arm_of(model: pin.Model, chain: list[int]) -> Arm:
    """Its hand is at the center of mass of the last link."""
    last = chain[-1]
    link = next(frame for frame in model.frames if frame.type == pin.FrameType.BODY and joint_of(frame) == last)
    position = link.placement.actInv(model.inertias[last].lever)
    return Arm(joints=[model.names[joint] for joint in chain], hand_link=link.name, hand_position_m=tuple(position))


def _side(model: pin.Model, profile: Profile, arm: Arm) -> str:
    data = model.createData()
    pin.forwardKinematics(model, data, default_coordinates(model, profile))
    joint, placement = hand_placement(model, profile, arm)
    to_the_left_m = (data.oMi[joint] * placement).translation[1]
    if abs(to_the_left_m) < _OFF_CENTER_M:
        return "middle"
    return "left" if to_the_left_m > 0 else "right"


def _require_chain(model: pin.Model, profile: Profile, arm: Arm) -> None:
    chain = [model.names[joint] for joint in model.supports[hand_placement(model, profile, arm)[0]]]
    if idle := [name for name in arm.joints if name not in chain]:
        raise FileError(profile.path, f"the arm's joint '{idle[0]}' does not move '{arm.hand_link}'")
