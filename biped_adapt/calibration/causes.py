"""The ways in which a robot may differ from its description, and how likely each is beforehand.

All of them stand in one vector, the *mismatch*, which is zero for the described robot. Most robots have few large
causes, so each cause has three possible sizes: none to speak of, some, and large. Each size is a zero-mean Gaussian.
"""

from dataclasses import dataclass

import numpy as np

from biped_adapt.calibration.body import Body
from biped_adapt.core.arrays import Array

Three = tuple[float, float, float]
_USUAL: Three = (0.6, 0.25, 0.15)
_RARE: Three = (0.9, 0.08, 0.02)


@dataclass(frozen=True)
class Cause:
    spreads: Three  # the standard deviation of each size
    chances: Three = _USUAL  # of each size
    drift: float = 0.0  # how far it wanders in a second, as a share of the middle spread
    sudden: bool = False  # whether it may change at a stroke, as a load does
    alike: bool = False  # whether its members tend to be of one size, as the zeros of a badly zeroed robot
    positive: float = 0.5  # the chance that it is positive, if it is of any size to speak of


CAUSES = {
    # The share by which motors are too strong. The three add up.
    "strength": Cause((0.015, 0.1, 0.25), drift=0.02),
    "leg_strength": Cause((0.01, 0.1, 0.25), (0.75, 0.15, 0.1), drift=0.02, sudden=True),
    "joint_strength": Cause((0.015, 0.15, 0.5), (0.75, 0.23, 0.02), drift=0.02, sudden=True, alike=True),
    # Dry friction, as a share of the torque limit, and viscous damping, in seconds times kp.
    "friction": Cause((0.001, 0.005, 0.015), drift=0.02, sudden=True),
    "joint_friction": Cause((0.0007, 0.005, 0.05), _RARE, drift=0.02, sudden=True),
    "damping": Cause((0.001, 0.004, 0.012), drift=0.02, sudden=True),
    "joint_damping": Cause((0.0005, 0.003, 0.02), _RARE, drift=0.02, sudden=True),
    # Sensors, in rad and rad/s. The tilt includes what a biased accelerometer adds to it.
    "zero": Cause((0.003, 0.025, 0.07), (0.65, 0.32, 0.03), drift=0.02, alike=True),
    "tilt": Cause((0.008, 0.025, 0.05), drift=0.03),
    "gyro_bias": Cause((0.003, 0.005, 0.03), (0.8, 0.1, 0.1), drift=0.02, alike=True),
    "flex": Cause((0.02, 0.02, 0.03), drift=0.02),  # rad at the torque limit
    # At each load site, divided by the robot's mass: the added mass, and its first and second moments in m and m^2.
    "load": Cause((0.01, 0.06, 0.2), (0.4, 0.4, 0.2), drift=0.03, sudden=True, positive=1.0),
    "load_moment": Cause((0.002, 0.012, 0.03), drift=0.03, sudden=True),
    "load_inertia": Cause((0.002, 0.004, 0.01), drift=0.03, sudden=True),
    # Likewise in the grip at the end of each arm.
    "grip_load": Cause((0.0003, 0.02, 0.06), (0.8, 0.15, 0.05), drift=0.02, sudden=True, positive=1.0),
    "grip_moment": Cause((0.00002, 0.0005, 0.003), _RARE, drift=0.02, sudden=True),
    # Seconds from a command to the motors, and from there to their torque.
    "delay": Cause((0.002, 0.008, 0.02), drift=0.03, sudden=True),
    "lag": Cause((0.002, 0.004, 0.015), _RARE, drift=0.03),
    # The rest is estimated only so that it is not taken for one of the above. None of it is ever undone.
    "pull": Cause((0.002, 0.02, 0.06), (0.7, 0.2, 0.1), drift=0.1, sudden=True),  # forward and left, in weights
    "lift": Cause((0.001, 0.05, 0.2), (0.9, 0.05, 0.05), drift=0.1, sudden=True, positive=1.0),  # by a harness
    "slope": Cause((0.001, 0.02, 0.1), (0.9, 0.05, 0.05), drift=0.05, sudden=True),  # along the world's x and y, rad
    "sole_tilt": Cause((0.002, 0.004, 0.01), _RARE, drift=0.1),  # rad, of a worn sole
    "sole_give": Cause((0.01, 0.04, 0.1), drift=0.05, sudden=True, positive=1.0),  # rad, with all weight on an edge
    "foot_twist": Cause((0.005, 0.015, 0.04), drift=0.1),  # rad/s at which standing feet creep round
    "armature": Cause((0.05, 0.2, 1.0), _RARE, drift=0.02),  # the share by which rotors are heavier
    "late_damping": Cause((0.002, 0.002, 0.004), _RARE, drift=0.02),  # s by which the motors' speeds are old
}
_OF_THE_WALK = "grip_load", "grip_moment", "pull", "lift", "slope", "sole_tilt", "sole_give", "foot_twist"


class Causes:
    """The layout of the mismatch for one robot. `causes["tilt"]` is that cause's slice of the vector."""

    def __init__(self, body: Body) -> None:
        joints = len(body.dofs)
        sites = len(body.load_joints)
        sizes = dict.fromkeys(("joint_strength", "joint_friction", "joint_damping", "zero"), joints)
        sizes |= {"leg_strength": 2, "tilt": 2, "gyro_bias": 3, "pull": 2, "slope": 2, "sole_tilt": 4, "sole_give": 2}
        sizes |= {"load": sites, "load_moment": 3 * sites, "load_inertia": 6 * sites}
        sizes |= {"grip_load": len(body.grip_joints), "grip_moment": 3 * len(body.grip_joints)}
        counts = [sizes.get(name, 1) for name in CAUSES]
        ends = np.cumsum(counts).tolist()
        self._places = {name: slice(end - count, end) for name, count, end in zip(CAUSES, counts, ends, strict=True)}
        self.size = ends[-1]
        self.labels = np.array(
            [f"{name}.{n}" for name, count in zip(CAUSES, counts, strict=True) for n in range(count)]
        )
        self.lasting = np.repeat([name not in _OF_THE_WALK for name in CAUSES], counts)
        """(size,) whether a cause belongs to the robot, and not to one walk."""

        def table(field: str) -> Array:
            return np.repeat([getattr(cause, field) for cause in CAUSES.values()], counts, axis=0)

        self.variances = table("spreads") ** 2
        self.chances = table("chances")
        self.positive = table("positive")
        self.drift_variance = table("drift") ** 2 * self.variances[:, 1]
        self.jump_variance = self.variances[:, 1] * np.where(table("sudden"), 1.0, 0.1)
        self.alike = [self[name] for name, cause in CAUSES.items() if cause.alike]

        self.strength = self._by_joint("strength", "joint_strength")
        """(J, size): times the mismatch, it gives the share by which each motor is too strong."""
        self.strength[:, self["leg_strength"]] = body.legs.T
        self.friction = self._by_joint("friction", "joint_friction")
        self.damping = self._by_joint("damping", "joint_damping")
        self.added_mass = np.zeros(self.size)
        """Likewise all loads together, as a share of the robot's mass."""
        self.added_mass[self["load"]] = self.added_mass[self["grip_load"]] = 1.0
        self.center_moment = np.zeros((3, self.size))
        """Likewise the loads' first moment about the standing robot's center of mass, divided by its mass, in m."""
        self.center_moment[:, self["load"]] = (body.load_centers_b - body.center_b).T
        self.center_moment[:, self["grip_load"]] = (body.grip_points_b - body.center_b).T
        self.center_moment[:, self["load_moment"]] = np.hstack(list(body.load_rotations_b))

    def __getitem__(self, name: str) -> slice:
        return self._places[name]

    def _by_joint(self, shared: str, own: str) -> Array:
        rows = np.eye(self.size)[self[own]]
        rows[:, self[shared]] = 1.0
        return rows
