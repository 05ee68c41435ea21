"""What can be tuned of the hand's task controller."""

from biped_adapt.core.parameters import Parameters, parameter


class HandParameters(Parameters):
    ramped = True

    base_gain: float = parameter(2.0, "Base velocity per distance of the base from its place", "1/s", 0.0, 4.0)
    base_damping: float = parameter(0.5, "Base velocity per speed at which that distance grows", "", 0.0, 3.0)
    base_integral: float = parameter(0.5, "Growth of the base velocity per such distance", "1/s^2", 0.0, 5.0)
    heading_gain: float = parameter(1.5, "Yaw rate per error in the heading", "1/s", 0.0, 4.0)
    base_lead: float = parameter(0.25, "How far ahead the base takes its velocity from the path", "s", 0.0, 0.7)
    arm_lead: float = parameter(1.0, "How far ahead the arm aims, as a share of its PD loop's lag", "", 0.0, 3.0)
    turn_lead: float = parameter(0.85, "The same against the base's rotation", "", 0.0, 3.0)
    arm_speed: float = parameter(6.0, "Fastest change of an arm joint's target", "rad/s", 0.1, 20.0)
    max_hand_correction: float = parameter(0.1, "Largest accepted correction of the hand's goal", "m", 0.0, 0.2)
    max_hand_turn: float = parameter(
        0.4, "Largest accepted correction of its orientation, on each axis", "rad", 0.0, 0.8
    )
