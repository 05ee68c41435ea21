"""Chooses the PI loop's gains from a policy's step response."""

import numpy as np

from biped_adapt.adaptation.reference.response import PolicyResponse
from biped_adapt.adaptation.reference.task_loop import PIGains

_KP_RANGE = 0.5, 1.0  # for a policy of unit gain. Up to 1, no delay can make the proportional part unstable
_INTEGRAL_GAIN = 0.4  # ki times the loop's whole lag. With more, a quick policy rings
_FRAGILE_INTEGRAL_SHARE = 0.25  # of that, for a fragile policy
_CREDIBLE_POLICY_GAINS = 0.4, 1.5  # the range to which a policy's measured gain is clipped


def tuned_pi(response: PolicyResponse, stride_s: float) -> PIGains:
    """For a policy with the gain K and the lag T on each axis.

    The average over a stride delays the feedback by L, half a stride. As in internal model control,

        kp = T / (K L)
        ki = 0.4 / (K (T + L))

    The feed-forward inverts K and T. As a policy's fragility goes to 1, all but a slow integral fades out.
    """
    inverse_gain = 1 / np.clip(response.gain, *_CREDIBLE_POLICY_GAINS)
    delay_s = stride_s / 2
    kp = inverse_gain * np.clip(response.lag_s / delay_s, *_KP_RANGE)
    ki = inverse_gain * _INTEGRAL_GAIN / (response.lag_s + delay_s)

    robustness = 1 - response.fragility
    return PIGains(
        kp=robustness * kp,
        ki=(robustness + response.fragility * _FRAGILE_INTEGRAL_SHARE) * ki,
        factor=1 + robustness * (inverse_gain - 1),
        lead_s=robustness * response.lag_s,
    )
