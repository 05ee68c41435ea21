"""What `identify` fits, and how far each may plausibly be from the description."""

from collections.abc import Mapping

import numpy as np

from biped_adapt.robot.signals import Array
from biped_adapt.sim.actuator_network import INPUTS, MEMORIES_S

Values = Mapping[str, Array]
UNITS = 4  # of the actuator network
# At first the units are switches of different sharpness on the recent torque, and one is on the speed.
FIRST_HIDDEN = np.array([[0, 0, 2.0, 0, 0], [0, 0.5, 0, 0, 0], [0, 0, 0, 1.0, 0], [0, 0, 0, 0, 2.0]])


class Unknowns:
    """A vector of them counts in prior standard deviations."""

    def __init__(self, joints: int, network: bool) -> None:
        spreads = {
            "payload": (1, 0.12),  # of the robot's mass
            "com": (3, 0.03),  # m
            "strength": (1, 0.2),  # logarithms, which add up
            "leg_strength": (2, 0.15),
            "joint_strength": (joints, 0.1),
            "friction": (1, 0.01),  # of the torque limit
            "damping": (1, 0.008),  # s, times kp
            "offset": (joints, 0.02),  # rad
            "tilt": (2, 0.035),  # rad
            "pull": (2, 0.02),  # of the weight
            # These keep what the twin does not model out of the rest.
            "heft": (1, 0.01),  # share by which every link is heavier, which a walk cannot tell from weak motors
            "inertia": (3, 0.5),  # shares of the base's
            "lag": (1, 1e-9 if network else 0.01),  # s
            "late_damping": (1, 0.002),  # s by which a motor's damping outruns the effort that it reports
            "creep": (1, 0.5),  # logarithm of the speed at which friction is full
            "sole_tilt": (4, 0.002),  # rad, as a sole or the ground gives way
            "sole_height": (1, 0.001),  # m
        }
        if network:
            spreads |= {
                "hidden": (UNITS * INPUTS, 0.5),
                "to_torque": (UNITS, 0.03),  # little, or the network would stand in for strength and friction
                "to_play": (UNITS, 0.5),
                "memory": (len(MEMORIES_S), 1.0),
            }
        ends = np.cumsum([size for size, _ in spreads.values()])
        self.places = {
            name: slice(end - size, end) for (name, (size, _)), end in zip(spreads.items(), ends, strict=True)
        }
        self.spread = np.concatenate([np.full(*each) for each in spreads.values()])

    def values(self, vector: Array) -> Values:
        scaled = vector * self.spread
        return {name: scaled[place] for name, place in self.places.items()}


def network_weights(values: Values) -> tuple[Array, Array, Array]:
    output = np.column_stack([values["to_torque"], values["to_play"]])
    return FIRST_HIDDEN + values["hidden"].reshape(UNITS, -1), output, values["memory"]
