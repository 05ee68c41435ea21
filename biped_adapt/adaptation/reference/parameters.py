"""What can be tuned of the reference adapter.

A unit such as "m/s, rad/s, dm" lists those of a linear velocity, a yaw rate, and a hand's position.
"""

from typing import Literal

from biped_adapt.adaptation.guard import GuardParameters
from biped_adapt.core.parameters import parameter

Tracker = Literal["optimizer", "pi"]


class ReferenceParameters(GuardParameters):
    tracker: Tracker = parameter("optimizer", "What finds the correction. Without models it is always the PI loop")

    # The closed-loop model.
    learning: bool = parameter(True, "Tune the model's weights online. Its offset is always learned")
    memory_scale: float = parameter(1.0, "Factor on the meta-trained time over which the model forgets", "", 0.1, 20.0)

    # The limits of the correction, and the costs of a plan. `Optimizer` and `ReferenceAdapter` have the equations.
    max_correction: float = parameter(0.8, "Largest correction on each axis", "m/s, rad/s, dm", 0.0, 1.0)
    reach: float = parameter(
        0.35, "How far the optimizer's plan may stray from the steady correction", "m/s, rad/s, dm", 0.01, 1.0
    )
    steady_time: float = parameter(1.0, "How fast the steady correction follows the plans", "s", 0.2, 30.0)
    strained_reach: float = parameter(
        0.3, "Share of that reach for a fragile policy, or a gait far from the simulated one", "", 0.0, 1.0
    )
    caution: float = parameter(0.5, "How much the costs grow with the model's squared error", "", 0.0, 10.0)
    correction_slew: float = parameter(5.0, "Fastest change of the correction", "m/s^2, rad/s^2, dm/s", 0.1, 10.0)
    change_cost: float = parameter(0.03, "Cost of changing the correction, against squared error", "", 0.001, 100.0)
    size_cost: float = parameter(
        0.002, "Cost of straying from the steady correction, against squared error", "", 0.0001, 10.0
    )

    # The velocity task: the risk of a fall, the expected command, and the course.
    tolerated_risk: float = parameter(0.05, "Chance of a fall within 3 s that is not planned against", "", 0.0, 1.0)
    risk_cost: float = parameter(4.0, "Cost of a fall's chance beyond that, against squared error", "", 0.0, 100.0)
    slowdown: float = parameter(
        1.0, "Largest share of the wanted speed that is given up to lower the risk", "", 0.0, 1.0
    )
    ramp_time: float = parameter(0.2, "How long a ramp in the wanted velocity is expected to go on", "s", 0.001, 1.0)
    course_time: float = parameter(
        1.5,
        "Time in which a heading error is steered away; at 0, no heading or line is held",
        "s",
        0.0,
        30.0,
    )
