"""The estimator's parameters."""

from biped_adapt.core.parameters import Parameters, parameter


class EstimatorParameters(Parameters):
    ramped = True

    acceleration_noise: float = parameter(
        0.03, "Noise density of the acceleration, besides the vibration that is measured", "m/s^1.5", 0.001, 5.0
    )
    bias_walk: float = parameter(0.01, "How fast the acceleration's bias may wander", "m/s^2.5", 0.0, 1.0)
    kinematic_noise: float = parameter(0.001, "Error of a foot's position from the encoders", "m", 0.0001, 0.1)
    stance_slip: float = parameter(0.016, "Speed at which a firmly loaded foot may creep", "m/s", 0.001, 1.0)
    contact_load: float = parameter(0.6, "Load from which a foot counts as firm", "body weights", 0.05, 1.5)
    contact_height: float = parameter(0.03, "Height above the other foot that casts doubt on contact", "m", 0.002, 0.5)
    slip_threshold: float = parameter(0.004, "Surprise in a foot's position that counts as a slip", "m", 0.0005, 0.5)
    level_slope: float = parameter(0.02, "Slope below which odom's height takes the ground as level", "rad", 0.0, 1.5)
