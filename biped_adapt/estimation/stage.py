"""The first stage of a step: from samples, and a tracker's poses if there are any, to the state."""

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.estimation.estimator import StateEstimator
from biped_adapt.estimation.external_odometry import ExternalOdometry, ExternalOdometryParameters
from biped_adapt.estimation.period_means import SensorMeans
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import Motion, RobotState, Sensors


class Estimation:
    def __init__(self, profile: Profile, level_ground: bool = False, listening: bool = False) -> None:
        """A tracker's first poses are late too. Only a stage that is `listening` has kept the past for them."""
        self.estimator = StateEstimator(profile)
        self.params = ExternalOdometryParameters()
        self.estimator.level_ground = level_ground
        self.listening = listening
        self.follower = self.estimator.correction.follower
        self._means = SensorMeans(profile.period)
        self.reset(1)

    def reset(self, batch: int) -> None:
        self.follower.reset(batch)
        self._restart(batch)

    def _restart(self, batch: int) -> None:
        self.estimator.reset(batch)
        self._means.reset()
        self._fusions = [ExternalOdometry() for _ in range(batch * self.listening)]

    @property
    def external_status(self) -> str:
        return self._fusions[0].status if self._fusions else "absent"

    @property
    def anchored(self) -> bool:
        """Whether a tracker's poses are being fused, so that the pose does not drift."""
        return bool(self._fusions) and self._fusions[0].anchored

    def measure(self, time: float, position_w: Array, orientation: Array, linear_b: Array) -> None:
        """Each robot's pose in a tracker's frame, and its velocity."""
        self._fusions = self._fusions or [ExternalOdometry() for _ in orientation]
        for fusion, *row in zip(self._fusions, position_w, orientation, linear_b, strict=True):
            fusion.measure(time, *row)

    def posture(self, sensors: Sensors) -> RobotState | None:
        """What is known before the filter has run, unless the IMU has no orientation."""
        return self.estimator.posture(sensors) if sensors.oriented.all() else None

    def motion(self, sensors: Sensors, state: RobotState) -> Motion:
        """For the calibration. Call it once after each `step`, with what that took and gave."""
        return self._means.step(sensors, self.estimator.filter, state.foot_load, self.estimator.believed)

    def step(self, time: float, sensors: Sensors, after_gap: bool = False) -> RobotState:
        """Nothing is known of the motion during a gap, so the estimate starts afresh after one."""
        if after_gap:
            self._restart(len(sensors.position))
        state = self.estimator.step(sensors)
        for fusion in self._fusions:
            fusion.params = self.params
        if len(self._fusions) < 2:
            return self._fusions[0].step(time, state) if self._fusions else state
        rows = (RobotState(*row) for row in zip(*(part[:, None] for part in vars(state).values()), strict=True))
        fused = [vars(fusion.step(time, row)).values() for fusion, row in zip(self._fusions, rows, strict=True)]
        return RobotState(*map(np.concatenate, zip(*fused, strict=True)))
