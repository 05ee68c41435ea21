"""Finds a robot's hands in its description, with the joints of their arms."""

from dataclasses import dataclass

import numpy as np
import pinocchio as pin

from biped_adapt.core.errors import FileError
from biped_adapt.robot.description import BASE_JOINT, default_coordinates, joint_of, link_frame, load_model
from biped_adapt.robot.profile import FEWEST_ARM_JOINTS, Arm, Profile

_OFF_CENTER_M = 0.02  # beyond which a hand is a left or a right one


@dataclass(frozen=True)
class Hand:
    side: str  # left, right, or middle
    arm: Arm

    @property
    def words(self) -> str:
        return "hand" if self.side == "middle" else f"{self.side} hand"


def find_hands(profile: Profile) -> list[Hand]:
    """Those that the profile lists, in its order. Then the others: right, left, middle."""
    model = load_model(profile)
    hands = [Hand(side or _side(model, profile, arm), arm) for side, arm in profile.file.listed_arms.items()]
    for hand in hands:
        _require_chain(model, profile, hand.arm)

    listed_sides = {hand.side for hand in hands}
    unlisted = _unlisted_hands(model, profile)
    for side in ("right", "left", "middle"):
        if side in unlisted and side not in listed_sides:
            hands.append(unlisted[side])
    return hands


def _unlisted_hands(model: pin.Model, profile: Profile) -> dict[str, Hand]:
    """By side, the ends of the limbs that share no joint with a listed arm."""
    listed_joints = {name for arm in profile.file.listed_arms.values() for name in arm.joints}
    hands = []
    for chain in _arm_chains(model, BASE_JOINT, _leg_joints(model, profile)):
        if listed_joints.isdisjoint(model.names[joint] for joint in chain):
            arm = _arm_of(model, chain)
            hands.append(Hand(_side(model, profile, arm), arm))

    if len(hands) > 1:  # beside arms, a limb in the middle is a neck
        hands = [hand for hand in hands if hand.side != "middle"]
    return {hand.side: hand for hand in hands}


def _leg_joints(model: pin.Model, profile: Profile) -> set[int]:
    """All joints on the way from the world to either foot."""
    joints: set[int] = set()
    for foot in profile.feet:
        frame = model.frames[link_frame(model, profile, foot.link)]
        joints.update(model.supports[joint_of(frame)])
    return joints


def hand_placement(model: pin.Model, profile: Profile, arm: Arm) -> tuple[int, pin.SE3]:
    """The last joint before a hand, and the hand's pose in that joint's frame."""
    link = model.frames[link_frame(model, profile, arm.hand_link)]
    return joint_of(link), link.placement * pin.SE3(np.eye(3), np.array(arm.hand_position_m))


def _arm_chains(model: pin.Model, first: int, leg_joints: set[int]) -> list[list[int]]:
    """The joints of each arm, from the joint `first` outward.

    A chain runs on until it ends or branches. If a branch is at least as long, the chain is a trunk and the branches
    are the arms. Otherwise the chain is the arm, and the branches are its fingers.
    """
    chain = [first]
    children = _children(model, first)
    while len(children) == 1:
        chain.append(children[0])
        children = _children(model, children[0])

    branches = []
    for child in children:
        branches += _arm_chains(model, child, leg_joints)

    carries_a_foot = not leg_joints.isdisjoint(chain)
    is_trunk = any(len(branch) >= len(chain) for branch in branches)
    if carries_a_foot or is_trunk or len(chain) < FEWEST_ARM_JOINTS:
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
    """Raises unless each of the arm's joints moves its hand."""
    last_joint, _ = hand_placement(model, profile, arm)
    chain = [model.names[joint] for joint in model.supports[last_joint]]
    for name in arm.joints:
        if name not in chain:
            raise FileError(profile.path, f"the arm's joint '{name}' does not move '{arm.hand_link}'")
