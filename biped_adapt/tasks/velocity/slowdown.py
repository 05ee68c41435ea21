"""Gives up speed where that lowers the risk of a fall by more than the error costs."""

import numpy as np

from biped_adapt.adaptation.assessment.risk import Forecast
from biped_adapt.adaptation.reference.parameters import ReferenceParameters
from biped_adapt.core.arrays import Array
from biped_adapt.core.bounded import slew
from biped_adapt.robot.signals import AXES

# In shares of the wanted speed, per second.
_SLOWING_RATE = 2.0  # a robot in danger stands within half a second
_RECOVERY_RATE = 0.5  # and has its speed back within two

_CORRECTION_TIME_CONSTANT_S = 0.5  # of the running mean of the correction
_CANDIDATE_SHARES = np.linspace(0, 1, 11)[:, None]


class Slowdown:
    """Of the wanted velocity w it gives up the share s that minimizes

        risk_cost max(chance of a fall under the command (1 - s) w + c, tolerated_risk) + |s w|^2

    where c is the mean correction, which tracking would go on adding. Eleven shares are tried, from 0 to the parameter
    `slowdown`. So the robot is only ever sent toward standing. To stop adapting instead would leave a fall to luck.
    """

    def __init__(self, period: float, batch: int) -> None:
        self._period = period
        self._mean_correction = np.zeros((batch, len(AXES)))
        self.share = np.zeros(batch)
        """(B,) of the wanted velocity, that is being given up."""

    def step(self, wanted: Array, correction: Array, forecast: Forecast, params: ReferenceParameters) -> Array:
        """The (B, 3) velocity to track in place of the `wanted` one. `correction` (B, 3) is the one in effect."""
        self._mean_correction += (correction - self._mean_correction) * self._period / _CORRECTION_TIME_CONSTANT_S

        uses_forecast = np.isfinite(forecast.least) & params.guarded & params.enabled
        goal = np.where(uses_forecast, self._best_share(wanted, forecast, params), 0.0)

        # Without a forecast, as under a veto, the share goes at the faster rate.
        is_recovering = uses_forecast & (goal < self.share)
        rate = np.where(is_recovering, _RECOVERY_RATE, _SLOWING_RATE)
        self.share = slew(self.share, goal, rate * self._period)
        return (1 - self.share[:, None]) * wanted

    def _best_share(self, wanted: Array, forecast: Forecast, params: ReferenceParameters) -> Array:
        """(B,). The costs are (candidates, B)."""
        shares = params.slowdown * _CANDIDATE_SHARES
        log_odds = forecast.log_odds(self._mean_correction + (1 - shares[..., None]) * wanted)
        risk = np.logaddexp(0, log_odds)  # the chance while that is small, but it never levels off
        risk_cost = params.risk_cost * np.maximum(risk, params.tolerated_risk)
        error_cost = shares**2 * np.square(wanted).sum(axis=1)
        return shares[(risk_cost + error_cost).argmin(axis=0), 0]
