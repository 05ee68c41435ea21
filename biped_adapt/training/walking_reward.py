"""The reward with which a walking policy is trained."""

import numpy as np

from biped_adapt.core import rotations
from biped_adapt.core.arrays import Array
from biped_adapt.robot.profile import Profile
from biped_adapt.sim.plant import Plant, Truth
from biped_adapt.training.feet import FootKinematics

SWING_HEIGHT = 0.09  # of the standing height
SWING_SHARE = 0.42  # of the stride, for each foot

# Per second. The tracking and gait terms reach 1, and the penalties are squares in SI units. The gait terms pay next to
# nothing for standing still, which is otherwise the first thing that PPO settles on.
WEIGHTS = {
    # Tracking, at this moment and in the mean over a stride.
    "velocity": 1.0,
    "stride_velocity": 1.2,
    "yaw_rate": 0.5,
    "stride_yaw_rate": 0.5,
    # The gait.
    "swing": 2.0,  # each foot is as high as the gait clock says
    "contact": 1.5,  # just the feet that should stand touch the ground
    "upright": 0.4,
    # Penalties.
    "height": -20.0,  # the base's, from a little under the standing height
    "bounce": -0.5,  # the base's vertical speed
    "wobble": -0.06,  # the base's roll and pitch rates
    "slip": -0.4,  # the horizontal speed of sole points that touch the ground
    "impact": -0.5,  # their downward speed
    "foot_tilt": -1.0,
    "toe_in": -1.5,  # a foot's heading from the base's
    "crossing": -150.0,  # by how much the feet are too close together
    "joint_limit": -10.0,  # by how much a joint is too close to a limit
    "torque": -0.15,  # as a share of each motor's limit
    "action_rate": -0.015,
    "action_jerk": -0.008,
}

# The errors at which a tracking term has fallen to 1 / e.
_VELOCITY_WIDTH_M2_S2 = 0.16
_YAW_RATE_WIDTH_RAD2_S2 = 0.25
_STRIDE_VELOCITY_WIDTH_M_S = 0.15
_STRIDE_YAW_RATE_WIDTH_RAD_S = 0.15
_TILT_WIDTH_RAD2 = 0.01

_WALKING_HEIGHT = 0.985  # of the standing height
_TOUCHING_M = 0.003  # a sole point that is lower touches the ground
_NARROWEST_STANCE = 0.72  # of the distance between the feet in the default pose
_JOINT_MARGIN_RAD = 0.08  # from a limit, within which the penalty starts
_FIRST_PENALTY_SHARE = 0.25  # of the penalties' weights, at a difficulty of 0


def _squares(values: Array) -> Array:
    """(B,) the sum of each robot's squared values."""
    return np.square(values).reshape(len(values), -1).sum(axis=1)


class WalkingReward:
    """reward = period max(0, sum of weight term), with the terms and `WEIGHTS` above. Each term is (B,)."""

    def __init__(self, profile: Profile, plant: Plant, robots: int) -> None:
        self._profile = profile
        self._plant = plant
        self._feet = FootKinematics(plant.nominal, profile)
        self._joint_ranges = np.array([plant.nominal.joint(name).range for name in profile.joint_names])

        soles_w, _ = self._feet.locate(plant.observe())
        self._default_soles_w = soles_w[0]
        self.soles_w = np.tile(self._default_soles_w, (robots, 1, 1, 1))
        """(B, 2, P, 3) the sole points in the last step."""
        self._errors = np.zeros((robots, profile.stride_steps, 3))  # a ring buffer of the velocity errors
        self._newest_error = 0

    def reset(self, rows: Array) -> None:
        self._errors[rows] = 0.0
        self.soles_w[rows] = self._default_soles_w

    def stride_error(self) -> Array:
        """(B, 3) the velocity minus the command, in the mean over the last stride."""
        return self._errors.mean(axis=1)

    def step(
        self, truth: Truth, command: Array, phase: Array, action: Array, past_actions: Array, difficulty: float
    ) -> tuple[Array, float]:
        """Each robot's reward, and the mean velocity error in m/s. `past_actions` is (B, 2, J), the newest first."""
        rotation = rotations.matrix(truth.orientation[:, -1])
        terms, velocity_error = self._tracking_terms(truth, command)
        terms |= self._foot_terms(truth, rotation, phase)
        terms |= self._base_terms(truth, rotation)
        terms |= self._joint_terms(truth, action, past_actions)

        penalty_share = _FIRST_PENALTY_SHARE + (1 - _FIRST_PENALTY_SHARE) * difficulty
        total = np.zeros(len(action))
        for name, weight in WEIGHTS.items():
            share = penalty_share if weight < 0 else 1
            total += terms[name] * weight * share
        return np.maximum(total, 0) * self._profile.period, velocity_error

    def _tracking_terms(self, truth: Truth, command: Array) -> tuple[dict[str, Array], float]:
        error = truth.planar_velocity() - command
        self._newest_error = (self._newest_error + 1) % self._profile.stride_steps
        self._errors[:, self._newest_error] = error
        stride_error = self.stride_error()
        speed_error = np.linalg.norm(stride_error[:, :2], axis=1)

        terms = {
            "velocity": np.exp(-_squares(error[:, :2]) / _VELOCITY_WIDTH_M2_S2),
            "stride_velocity": np.exp(-speed_error / _STRIDE_VELOCITY_WIDTH_M_S),
            "yaw_rate": np.exp(-_squares(error[:, 2]) / _YAW_RATE_WIDTH_RAD2_S2),
            "stride_yaw_rate": np.exp(-np.abs(stride_error[:, 2]) / _STRIDE_YAW_RATE_WIDTH_RAD_S),
        }
        return terms, float(speed_error.mean())

    def _foot_terms(self, truth: Truth, rotation: Array, phase: Array) -> dict[str, Array]:
        soles_w, foot_rotation = self._feet.locate(truth)
        sole_velocity_w = (soles_w - self.soles_w) / self._profile.period
        self.soles_w = soles_w
        points = soles_w.shape[2]
        is_touching = soles_w[..., 2] < _TOUCHING_M
        contact_velocity_w = np.where(is_touching[..., None], sole_velocity_w, 0.0)

        # The feet swing half a stride apart, each along a squared sine.
        standing_height = self._plant.standing_height
        swing_progress = ((phase[:, None] / (2 * np.pi) + [0.0, 0.5]) % 1.0) / SWING_SHARE
        should_swing = swing_progress < 1
        wanted_lift = np.where(should_swing, SWING_HEIGHT * standing_height * np.sin(np.pi * swing_progress) ** 2, 0.0)
        lift = soles_w[..., 2].min(axis=2)
        matched_lift = (wanted_lift - np.abs(lift - wanted_lift)).sum(axis=1)
        contacts_are_right = (is_touching.any(axis=2) != should_swing).all(axis=1)

        stance_width = rotations.unrotate(rotation, (soles_w[:, 0] - soles_w[:, 1]).mean(axis=1))[:, 1]
        default_width = (self._default_soles_w[0] - self._default_soles_w[1])[:, 1].mean()
        toe_in = np.sin(rotations.heading(foot_rotation) - rotations.heading(rotation)[:, None])
        return {
            "swing": matched_lift / (SWING_SHARE * SWING_HEIGHT * standing_height),
            "contact": contacts_are_right.astype(float),
            "slip": _squares(contact_velocity_w[..., :2]) / points,
            "impact": _squares(np.minimum(contact_velocity_w[..., 2], 0)) / points,
            "foot_tilt": _squares(foot_rotation[..., 2, :2]),
            "toe_in": _squares(toe_in),
            "crossing": _squares(np.maximum(_NARROWEST_STANCE * default_width - stance_width, 0)),
        }

    def _base_terms(self, truth: Truth, rotation: Array) -> dict[str, Array]:
        return {
            "upright": np.exp(-_squares(rotation[:, 2, :2]) / _TILT_WIDTH_RAD2),
            "height": _squares(self._plant.height() - _WALKING_HEIGHT * self._plant.standing_height),
            "bounce": _squares(truth.linear_velocity_w[:, -1, 2]),
            "wobble": _squares(truth.angular_velocity_b[:, -1, :2]),
        }

    def _joint_terms(self, truth: Truth, action: Array, past_actions: Array) -> dict[str, Array]:
        angles = truth.position[:, -1]
        too_low = self._joint_ranges[:, 0] + _JOINT_MARGIN_RAD - angles
        too_high = angles - self._joint_ranges[:, 1] + _JOINT_MARGIN_RAD
        last_action = past_actions[:, 0]
        action_before_last = past_actions[:, 1]
        samples = truth.effort.shape[1]
        return {
            "joint_limit": _squares(np.maximum(np.maximum(too_low, too_high), 0)),
            "torque": _squares(truth.effort / self._profile.torque_limit) / samples,
            "action_rate": _squares(action - last_action),
            "action_jerk": _squares(action - 2 * last_action + action_before_last),
        }
