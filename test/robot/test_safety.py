"""The rules for a fault, as a batch of simulated robots is judged by them."""

import numpy as np

from biped_adapt.robot.safety import MAX_TILT_RAD, JointLimits, would_fault
from biped_adapt.robot.signals import Sensors


def pitched(angle):
    return [np.cos(angle / 2), 0, np.sin(angle / 2), 0]


def test_each_rule_faults_its_own_robot_and_one_bad_sample_does_not(strider):
    cases = ["healthy", "leaning", "tilted", "no estimate", "diverged", "no target", "one bad sample", "too fast"]
    row = cases.index
    position = np.tile(strider.default_pose, (len(cases), 4, 1))
    velocity = np.zeros_like(position)
    orientation = np.tile(pitched(0), (len(cases), 1))
    targets = position[:, 0].copy()

    orientation[row("leaning")] = pitched(MAX_TILT_RAD - 0.01)
    orientation[row("tilted")] = pitched(MAX_TILT_RAD + 0.01)
    orientation[row("no estimate")] = np.nan
    targets[row("diverged"), 3] = -1e4
    targets[row("no target"), 3] = np.nan
    position[row("one bad sample"), 2, 3] = 100
    velocity[row("too fast"), :, 3] = 1000

    sensors = Sensors(np.full(4, 0.005), position, velocity, None, None, None, None)
    faults = would_fault(JointLimits(strider), sensors, orientation, targets)
    assert np.array(cases)[~faults].tolist() == ["healthy", "leaning", "one bad sample"]
