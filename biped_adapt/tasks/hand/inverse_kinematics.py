"""An arm's differential inverse kinematics, by pink. Each step solves one quadratic program for the change dq:

    minimize    |W (J dq - e)|^2 + POSTURE_COST^2 |dq - pull (default - q)|^2
    subject to  the joints' limits, a longest step, and the arm's distance from the body

e is the hand's error in position and orientation, and J its Jacobian. W puts position first: a goal that asks for
an impossible orientation costs the position a few millimeters.
"""

import numpy as np
import pink
import pinocchio as pin
from pink.limits import ConfigurationLimit, VelocityLimit

from biped_adapt.core import poses
from biped_adapt.core.arrays import Array
from biped_adapt.core.bounded import clamp
from biped_adapt.robot.arm import ArmKinematics
from biped_adapt.robot.profile import Profile
from biped_adapt.tasks.hand.clearance import Clearance

# Costs are in meters of the hand's position for each radian.
_ORIENTATION_COST = 0.08
_POSTURE_COST = 0.008  # it also keeps the steps small near a singularity
_POSTURE_PULL = 0.03  # of the way to the default pose, in each step, where that leaves the hand still
_STRETCH_DAMPING = 3.0  # Levenberg-Marquardt, on the squared error. Without it a stretched arm shakes
_LONGEST_STEP_RAD = 0.2
_HAND = "hand"


class InverseKinematics:
    def __init__(self, profile: Profile, kinematics: ArmKinematics) -> None:
        self._kinematics = kinematics
        model = _arm_alone(profile, kinematics)
        self._columns = [profile.joint_names.index(name) for name in list(model.names)[1:]]
        """The model's joints among the robot's."""
        self._lowest = np.array(model.lowerPositionLimit)
        self._highest = np.array(model.upperPositionLimit)
        default = profile.default_pose[self._columns]
        self._configuration = pink.Configuration(model, model.createData(), default)
        orientation_cost = _ORIENTATION_COST if kinematics.has_orientation else 0.0
        self._hand = pink.FrameTask(_HAND, 1.0, orientation_cost, _STRETCH_DAMPING)
        self._posture = pink.PostureTask(_POSTURE_COST, gain=_POSTURE_PULL)
        self._posture.set_target(default)
        self.clearance = Clearance(profile, kinematics, self._configuration, _HAND)
        self._limits = [ConfigurationLimit(model), VelocityLimit(model), self.clearance]

    def step(self, position: Array, goal_b: Array) -> Array:
        """The arm's angles (B, A) that are nearer to those poses than the robot's (B, J). Call it again and again."""
        moved = position.copy()
        goals_m = poses.relative(self._kinematics.mount_b(position), goal_b)
        for angles, goal_m in zip(moved, goals_m, strict=True):
            start = clamp(angles[self._columns], self._lowest, self._highest)
            angles[self._columns] = start + self._change(start, goal_m)
        return moved[:, self._kinematics.own]

    def _change(self, angles: Array, goal_m: Array) -> Array | float:
        self._configuration.update(angles)
        target = pin.XYZQUATToSE3(goal_m[[0, 1, 2, 4, 5, 6, 3]])
        if not self._kinematics.has_orientation:  # pink's error is a screw motion, in which a turn bends the shift
            target.rotation = self._configuration.get_transform_frame_to_world(_HAND).rotation
        self._hand.set_target(target)
        try:
            # Over a time of one, pink's velocity is the change.
            return pink.solve_ik(self._configuration, [self._hand, self._posture], 1.0, "daqp", limits=self._limits)
        except pink.exceptions.NoSolutionFound:
            return 0.0


def _arm_alone(profile: Profile, kinematics: ArmKinematics) -> pin.Model:
    """With only the arm's joints, in the frame of its mount, `_m`. Every other joint stays in the default pose."""
    joints = kinematics.joints
    whole = joints.model
    data = joints.model.createData()
    pin.computeJointJacobians(
        whole, data, joints.coordinates(np.where(kinematics.own, 0, profile.default_pose)[None])[0]
    )
    model = pin.Model()
    parent = 0
    before = kinematics.mount_joint
    for joint in kinematics.chain:
        name = whole.names[joint]
        axis = pin.getJointJacobian(whole, data, joint, pin.LOCAL)[3:, whole.joints[joint].idx_v]
        index = profile.arm_joint_names.index(name)
        limits = np.inf, _LONGEST_STEP_RAD, joints.lowest[index], joints.highest[index]  # of effort, speed and angle
        placement = data.oMi[before].actInv(data.oMi[joint])
        hinge = pin.JointModelRevoluteUnaligned(*axis)
        parent = model.addJoint(parent, hinge, placement, name, *(np.array([limit]) for limit in limits))
        before = joint
    hand = data.oMi[before].actInv(data.oMi[kinematics.last_joint] * kinematics.placement)
    model.addFrame(pin.Frame(_HAND, parent, 0, hand, pin.FrameType.OP_FRAME))
    return model
