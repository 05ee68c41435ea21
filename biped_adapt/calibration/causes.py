"""The ways in which a robot may differ from its description, and how likely each is beforehand.

All of them stand in one vector, the *mismatch*, which is zero for the described robot. Most robots have few large
causes, so each cause has three possible sizes: none to speak of, some, and large. Each size is a zero-mean Gaussian.
"""

from dataclasses import dataclass

import numpy as np

from biped_adapt.calibration.body import Body
from biped_adapt.core.arrays import Array

BySize = tuple[float, float, float]  # for none to speak of, some, and large

_USUAL: BySize = (0.6, 0.25, 0.15)  # the chances of most causes
_RARE: BySize = (0.9, 0.08, 0.02)  # those of a cause that few robots or joints have
_GRADUAL_JUMP_SHARE = 0.1  # the variance of a jump in a cause that is not sudden, over that of one that is


@dataclass(frozen=True)
class Cause:
    """The prior of one kind of cause. The mismatch may have several members of it, such as one for each joint."""

    spreads: BySize  # the standard deviation of each size
    chances: BySize = _USUAL  # of each size
    drift: float = 0.0  # how far it wanders in a second, as a share of the middle spread
    sudden: bool = False  # whether it may change at a stroke, as a load does
    pooled: bool = False  # whether its members tend to be of one size, as the zeros of a badly zeroed robot
    positive_chance: float = 0.5  # that it is positive, if it is of any size to speak of


# Saved states label their entries with these names.
CAUSES = {
    # The share by which motors are too strong. The three add up.
    "strength": Cause((0.015, 0.1, 0.25), drift=0.02),
    "leg_strength": Cause((0.01, 0.1, 0.25), (0.75, 0.15, 0.1), drift=0.02, sudden=True),
    "joint_strength": Cause((0.015, 0.15, 0.5), (0.75, 0.23, 0.02), drift=0.02, sudden=True, pooled=True),
    # Dry friction, as a share of the torque limit, and viscous damping, in seconds times kp.
    "friction": Cause((0.001, 0.005, 0.015), drift=0.02, sudden=True),
    "joint_friction": Cause((0.0007, 0.005, 0.05), _RARE, drift=0.02, sudden=True),
    "damping": Cause((0.001, 0.004, 0.012), drift=0.02, sudden=True),
    "joint_damping": Cause((0.0005, 0.003, 0.02), _RARE, drift=0.02, sudden=True),
    # Sensors, in rad and rad/s. The tilt includes what a biased accelerometer adds to it.
    "zero": Cause((0.003, 0.025, 0.07), (0.65, 0.32, 0.03), drift=0.02, pooled=True),
    "tilt": Cause((0.008, 0.025, 0.05), drift=0.03),
    "gyro_bias": Cause((0.003, 0.005, 0.03), (0.8, 0.1, 0.1), drift=0.02, pooled=True),
    # By which a joint bends at its torque limit, in rad.
    "flex": Cause((0.02, 0.02, 0.03), drift=0.02),
    # At each load site, divided by the robot's mass: the added mass, and its first and second moments in m and m^2.
    "load": Cause((0.01, 0.06, 0.2), (0.4, 0.4, 0.2), drift=0.03, sudden=True, positive_chance=1.0),
    "load_moment": Cause((0.002, 0.012, 0.03), drift=0.03, sudden=True),
    "load_inertia": Cause((0.002, 0.004, 0.01), drift=0.03, sudden=True),
    # Likewise in the grip at the end of each arm.
    "grip_load": Cause((0.0003, 0.02, 0.06), (0.8, 0.15, 0.05), drift=0.02, sudden=True, positive_chance=1.0),
    "grip_moment": Cause((0.00002, 0.0005, 0.003), _RARE, drift=0.02, sudden=True),
    # Seconds from a command to the motors, and from there to their torque.
    "delay": Cause((0.002, 0.008, 0.02), drift=0.03, sudden=True),
    "lag": Cause((0.002, 0.004, 0.015), _RARE, drift=0.03),
    # The rest is estimated only so that it is not taken for one of the above. None of it is ever undone.
    # A steady force forward and to the left, in body weights.
    "pull": Cause((0.002, 0.02, 0.06), (0.7, 0.2, 0.1), drift=0.1, sudden=True),
    # The upward force of a harness, in body weights.
    "lift": Cause((0.001, 0.05, 0.2), (0.9, 0.05, 0.05), drift=0.1, sudden=True, positive_chance=1.0),
    # The ground's, along the world's x and y, in rad.
    "slope": Cause((0.001, 0.02, 0.1), (0.9, 0.05, 0.05), drift=0.05, sudden=True),
    # Of a worn sole, along and across each foot, in rad.
    "sole_tilt": Cause((0.002, 0.004, 0.01), _RARE, drift=0.1),
    # By which a sole sinks with all weight on one edge, in rad.
    "sole_give": Cause((0.01, 0.04, 0.1), drift=0.05, sudden=True, positive_chance=1.0),
    # At which standing feet creep round, in rad/s.
    "foot_twist": Cause((0.005, 0.015, 0.04), drift=0.1),
    # The share by which the rotors' inertia is larger.
    "armature": Cause((0.05, 0.2, 1.0), _RARE, drift=0.02),
    # The age of the speeds in the motors' PD law, in s. It acts as an inertia of kd times that age.
    "late_damping": Cause((0.002, 0.002, 0.004), _RARE, drift=0.02),
}

# These belong to one walk and not to the robot, so they are never saved.
_TRANSIENT = "grip_load", "grip_moment", "pull", "lift", "slope", "sole_tilt", "sole_give", "foot_twist"


def _member_counts(body: Body) -> dict[str, int]:
    """How many entries of the mismatch each cause has, in the order of `CAUSES`."""
    joints = len(body.dofs)
    sites = len(body.load_joints)
    hands = len(body.grip_joints)
    several = {
        "leg_strength": 2,
        "joint_strength": joints,
        "joint_friction": joints,
        "joint_damping": joints,
        "zero": joints,
        "tilt": 2,
        "gyro_bias": 3,
        "load": sites,
        "load_moment": 3 * sites,
        "load_inertia": 6 * sites,
        "grip_load": hands,
        "grip_moment": 3 * hands,
        "pull": 2,
        "slope": 2,
        "sole_tilt": 4,
        "sole_give": 2,
    }
    return {name: several.get(name, 1) for name in CAUSES}


class Causes:
    """The layout of the mismatch for one robot. `causes["tilt"]` is that cause's slice of the vector."""

    def __init__(self, body: Body) -> None:
        self._slices: dict[str, slice] = {}
        names: list[str] = []
        labels: list[str] = []
        for name, count in _member_counts(body).items():
            self._slices[name] = slice(len(names), len(names) + count)
            names += [name] * count
            labels += [f"{name}.{member}" for member in range(count)]

        self.size = len(names)
        self.labels = np.array(labels)
        """(P,) such as "zero.3"."""
        self.lasting = np.array([name not in _TRANSIENT for name in names])
        """(P,) whether a cause belongs to the robot, and not to one walk."""
        self._tabulate_priors([CAUSES[name] for name in names])
        self._tabulate_joint_sums(body)
        self._tabulate_load_sums(body)

    def __getitem__(self, name: str) -> slice:
        return self._slices[name]

    def _tabulate_priors(self, entries: list[Cause]) -> None:
        """The fields of `Cause` as arrays: (P, 3) for those by size, and else (P,)."""
        self.variances = np.array([cause.spreads for cause in entries]) ** 2
        self.chances = np.array([cause.chances for cause in entries])
        self.positive_chance = np.array([cause.positive_chance for cause in entries])
        self.pooled_groups = [self[name] for name, cause in CAUSES.items() if cause.pooled]

        middle_variance = self.variances[:, 1]
        drift = np.array([cause.drift for cause in entries])
        sudden = np.array([cause.sudden for cause in entries])
        self.drift_variance = drift**2 * middle_variance
        """For each second of walking."""
        self.jump_variance = middle_variance * np.where(sudden, 1.0, _GRADUAL_JUMP_SHARE)

    def _tabulate_joint_sums(self, body: Body) -> None:
        """(J, P) matrices. Times the mismatch, each gives a joint's total of its own cause and the shared ones."""
        self.strength = self._sum_by_joint("strength", "joint_strength")
        self.strength[:, self["leg_strength"]] = body.legs.T
        self.friction = self._sum_by_joint("friction", "joint_friction")
        self.damping = self._sum_by_joint("damping", "joint_damping")

    def _sum_by_joint(self, shared: str, own: str) -> Array:
        rows = np.eye(self.size)[self[own]]
        rows[:, self[shared]] = 1.0
        return rows

    def _tabulate_load_sums(self, body: Body) -> None:
        self.added_mass = np.zeros(self.size)
        """(P,): times the mismatch, it gives all loads together, as a share of the robot's mass."""
        self.added_mass[self["load"]] = 1.0
        self.added_mass[self["grip_load"]] = 1.0

        self.center_moment = np.zeros((3, self.size))
        """Likewise the loads' first moment about the standing robot's center of mass, divided by its mass, in m."""
        self.center_moment[:, self["load"]] = (body.load_centers_b - body.center_b).T
        self.center_moment[:, self["grip_load"]] = (body.grip_points_b - body.center_b).T
        self.center_moment[:, self["load_moment"]] = np.hstack(list(body.load_rotations_b))
