"""An arm's differential inverse kinematics, by pink. Each step solves one quadratic program for the change dq:

    minimize    |W (J dq - e)|^2 + STRETCH_DAMPING |W e|^2 |dq|^2 + POSTURE_COST^2 |dq - POSTURE_PULL (default - q)|^2
    subject to  the joints' limits, a longest step, and the arm's `Clearance` from the body

q are the arm's angles, e is the hand's error in position and orientation, and J its Jacobian. W is 1 for the position
and ORIENTATION_COST for the orientation, which puts the position first where a goal asks for an impossible orientation.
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
_LONGEST_STEP_RAD = 0.2  # of a joint
_PINK_DT = 1.0  # pink solves for a velocity. Over a time of one, that is dq, and a speed limit is a longest step
_HAND = "hand"  # the name of its frame in the arm's own model
_SCALAR_LAST = [0, 1, 2, 4, 5, 6, 3]  # a pose in Pinocchio's order: (x, y, z, qx, qy, qz, qw)


class InverseKinematics:
    """It solves on a model of the arm alone, in the frame of the link that the arm is mounted on."""

    def __init__(self, profile: Profile, kinematics: ArmKinematics) -> None:
        self._kinematics = kinematics
        model = _arm_alone(profile, kinematics)
        joint_names = list(model.names)[1:]  # Pinocchio's joint 0 is the world
        self._columns = [profile.joint_names.index(name) for name in joint_names]
        """The model's joints among the robot's."""
        self._lowest = np.array(model.lowerPositionLimit)
        self._highest = np.array(model.upperPositionLimit)
        default = profile.default_pose[self._columns]
        self._configuration = pink.Configuration(model, model.createData(), default)

        orientation_cost = _ORIENTATION_COST if kinematics.has_orientation else 0.0
        self._hand_task = pink.FrameTask(
            _HAND, position_cost=1.0, orientation_cost=orientation_cost, lm_damping=_STRETCH_DAMPING
        )
        posture_task = pink.PostureTask(_POSTURE_COST, gain=_POSTURE_PULL)
        posture_task.set_target(default)
        self._tasks = [self._hand_task, posture_task]

        self.clearance = Clearance(profile, kinematics, self._configuration, _HAND)
        self._limits = [ConfigurationLimit(model), VelocityLimit(model), self.clearance]

    def step(self, position: Array, goal_b: Array) -> Array:
        """From the robot's (B, J) angles, one step toward the hand's (B, 7) goal. Returns this arm's angles alone.

        A goal that is further off than one step takes several calls.
        """
        goals_in_mount = poses.relative(self._kinematics.mount_b(position), goal_b)
        moved = position.copy()
        for row, goal_in_mount in enumerate(goals_in_mount):
            start = clamp(position[row, self._columns], self._lowest, self._highest)
            moved[row, self._columns] = start + self._solve(start, goal_in_mount)
        return moved[:, self._kinematics.own]

    def _solve(self, angles: Array, goal_in_mount: Array) -> Array:
        """dq for one robot. It is zero if the constraints cannot all be met."""
        self._configuration.update(angles)
        target = pin.XYZQUATToSE3(goal_in_mount[_SCALAR_LAST])
        if not self._kinematics.has_orientation:
            # pink's error is a screw motion, in which even a turn that costs nothing would bend the shift.
            target.rotation = self._configuration.get_transform_frame_to_world(_HAND).rotation
        self._hand_task.set_target(target)
        try:
            return pink.solve_ik(self._configuration, self._tasks, _PINK_DT, "daqp", limits=self._limits)
        except pink.exceptions.NoSolutionFound:
            return np.zeros_like(angles)


def _arm_alone(profile: Profile, kinematics: ArmKinematics) -> pin.Model:
    """A model with only the arm's joints, whose world is the arm's mount. Any other joint is fixed at its default."""
    joints = kinematics.joints
    robot = joints.model

    # With the arm's own angles at zero, the pose of each joint against the one before is its fixed placement.
    pose = np.where(kinematics.own, 0, profile.default_pose)
    data = robot.createData()
    pin.computeJointJacobians(robot, data, joints.coordinates(pose[None])[0])

    arm = pin.Model()
    parent_in_arm = 0
    parent_in_robot = kinematics.mount_joint
    for joint in kinematics.chain:
        name = robot.names[joint]
        axis = pin.getJointJacobian(robot, data, joint, pin.LOCAL)[3:, robot.joints[joint].idx_v]
        hinge = pin.JointModelRevoluteUnaligned(*axis)
        placement = data.oMi[parent_in_robot].actInv(data.oMi[joint])

        index = profile.arm_joint_names.index(name)
        max_effort = np.array([np.inf])
        max_speed = np.array([_LONGEST_STEP_RAD / _PINK_DT])
        lowest = joints.lowest[[index]]
        highest = joints.highest[[index]]
        parent_in_arm = arm.addJoint(parent_in_arm, hinge, placement, name, max_effort, max_speed, lowest, highest)
        parent_in_robot = joint

    hand = data.oMi[parent_in_robot].actInv(data.oMi[kinematics.last_joint] * kinematics.placement)
    arm.addFrame(pin.Frame(_HAND, parent_in_arm, 0, hand, pin.FrameType.OP_FRAME))
    return arm
