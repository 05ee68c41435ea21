"""The first stage of a step: from samples, and an outside tracker's poses if there are any, to the state."""

from collections.abc import Sequence

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.estimation.estimator import StateEstimator
from biped_adapt.estimation.external_odometry import ExternalOdometry, ExternalOdometryParameters
from biped_adapt.estimation.period_means import SensorMeans
from biped_adapt.robot.mode import Mode
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import Motion, RobotState, Sensors


class Estimation:
    """The `StateEstimator`, and after it one `ExternalOdometry` for each robot. The tracker never feeds the filter.

    In each policy period, call `measure` for what the tracker has sent, then `step`, and then `motion` if a
    calibration runs.
    """

    def __init__(self, profile: Profile, level_ground: bool = False, listening: bool = False) -> None:
        """With `level_ground` the ground stays at height zero.

        A tracker's poses come late, and are compared with the estimates of their own time. A stage that is `listening`
        keeps those estimates from the start. Any other saves that work until the first pose has come.
        """
        self.estimator = StateEstimator(profile)
        self.estimator.level_ground = level_ground
        self.listening = listening
        self.params = ExternalOdometryParameters()
        """Of the fusion with a tracker. The estimator has its own."""
        self.follower = self.estimator.correction.follower
        """Step it with the calibration's latest `Compensation`, which the estimator then applies to the sensors."""
        self._means = SensorMeans(profile.period)
        self.reset(1)

    def reset(self, batch: int) -> None:
        self.follower.reset(batch)
        self._restart_estimate(batch)
        self._has_walked = False
        self._mode: str = Mode.PASSIVE

    def see_mode(self, mode: str) -> None:
        """Of one robot, whenever that changes.

        A robot that has fallen and been picked up fails every check of its sensors. The filter's tilt may be wrong too:
        a simulator puts the robot back on its feet in one jump, which no gyro sees. Finding the tilt again would take
        longer than `stand` lasts, so the filter starts afresh.
        """
        if mode == Mode.WALK:
            self._has_walked = True
        elif mode == Mode.PASSIVE:
            self.estimator.health.reset(1)
        elif mode == Mode.STAND and self._has_walked and self._mode == Mode.PASSIVE:
            self.estimator.restart_filter()
        self._mode = mode

    def _restart_estimate(self, batch: int) -> None:
        """The compensation stays, since it is still the same robot."""
        self.estimator.reset(batch)
        self._means.reset()
        self._fusions = [ExternalOdometry() for _ in range(batch)] if self.listening else []

    @property
    def external_status(self) -> str:
        """What has become of the first robot's tracker, as `ExternalOdometry.status`."""
        return self._fusions[0].status if self._fusions else "absent"

    @property
    def anchored(self) -> bool:
        """Whether a tracker's poses are being fused for the first robot, so that its pose does not drift."""
        return bool(self._fusions) and self._fusions[0].anchored

    def measure(self, time: float, position_w: Array, orientation: Array, linear_b: Array) -> None:
        """What a tracker saw at that time: each base's (B, 3) position, (B, 4) orientation and (B, 3) velocity."""
        if not self._fusions:
            self._fusions = [ExternalOdometry() for _ in orientation]
        for fusion, *measured in zip(self._fusions, position_w, orientation, linear_b, strict=True):
            fusion.measure(time, *measured)

    def posture(self, sensors: Sensors) -> RobotState | None:
        """The joints and the orientation, before the filter has run. It is None if the IMU reports no orientation."""
        if not sensors.oriented.all():
            return None
        return self.estimator.posture(sensors)

    def step(self, time: float, sensors: Sensors, after_gap: bool = False) -> RobotState:
        """The state at `time`, which is that of the last sample, in seconds.

        Nothing is known of the motion during a gap in the samples, so the estimate starts afresh after one.
        """
        if after_gap:
            self._restart_estimate(len(sensors.position))
        onboard = self.estimator.step(sensors)
        return self._fused(time, onboard) if self._fusions else onboard

    def motion(self, sensors: Sensors, state: RobotState) -> Motion:
        """The period's means, for the calibration. Call it once after each `step`, with what that took and gave."""
        return self._means.step(sensors, self.estimator.filter, state.foot_load, self.estimator.believed)

    def _fused(self, time: float, onboard: RobotState) -> RobotState:
        for fusion in self._fusions:
            fusion.params = self.params
        if len(self._fusions) == 1:  # as on a real robot, which need not pay for splitting and joining
            return self._fusions[0].step(time, onboard)
        return _joined([fusion.step(time, _one_robot(onboard, row)) for row, fusion in enumerate(self._fusions)])


def _one_robot(state: RobotState, row: int) -> RobotState:
    """As a batch of one."""
    return RobotState(**{name: part[row : row + 1] for name, part in vars(state).items()})


def _joined(states: Sequence[RobotState]) -> RobotState:
    """One batch of them all."""
    parts = {}
    for name in vars(states[0]):
        parts[name] = np.concatenate([getattr(state, name) for state in states])
    return RobotState(**parts)
