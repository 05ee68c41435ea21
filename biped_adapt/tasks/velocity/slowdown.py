"""Gives up speed where that lowers the risk of a fall by more than the error costs."""

import numpy as np

from biped_adapt.adaptation.assessment.risk import Forecast
from biped_adapt.adaptation.reference.parameters import ReferenceParameters
from biped_adapt.core.arrays import Array
from biped_adapt.core.bounded import slew
from biped_adapt.robot.signals import AXES

_SLOW_DOWN, _SPEED_UP = 2.0, 0.5  # shares of the wanted speed, per second
_SETTLING_S = 0.5  # time constant of the correction that tracking is taken to need
_SHARES = np.linspace(0, 1, 11)[:, None]


class Slowdown:
    """Of the wanted velocity w it gives up the share s that minimizes

        risk_cost max(chance of a fall under (1 - s) w, tolerated_risk) + |s w|^2

    So the robot is only ever sent toward standing. Backing off instead would leave a fall to luck.
    """

    def __init__(self, period: float, batch: int) -> None:
        self._period = period
        self._needed = np.zeros((batch, len(AXES)))
        self.share = np.zeros(batch)

    def step(self, wanted: Array, correction: Array, forecast: Forecast, params: ReferenceParameters) -> Array:
        """The (B, 3) velocity to track in place of the `wanted` one."""
        self._needed += (correction - self._needed) * self._period / _SETTLING_S
        heeded = np.isfinite(forecast.least) & params.guarded & params.enabled
        goal = np.where(heeded, self._best_share(wanted, forecast, params), 0.0)
        rate = np.where(heeded & (goal < self.share), _SPEED_UP, _SLOW_DOWN)
        self.share = slew(self.share, goal, rate * self._period)
        return (1 - self.share[:, None]) * wanted

    def _best_share(self, wanted: Array, forecast: Forecast, params: ReferenceParameters) -> Array:
        shares = params.slowdown * _SHARES
        log_odds = forecast.log_odds(self._needed + (1 - shares[..., None]) * wanted)
        danger = np.logaddexp(0, log_odds)  # the chance while that is small, but it never levels off
        cost = params.risk_cost * np.maximum(danger, params.tolerated_risk) + shares**2 * np.square(wanted).sum(axis=1)
        return shares[cost.argmin(axis=0), 0]
