"""Says how a walk misses its commands. It reports what was seen, and not what might mend it."""

from collections.abc import Iterator

import numpy as np

from biped_adapt.onboarding.trial import Trial

_MOTIONS = (("forward speed", "m/s"), ("sideways speed", "m/s"), ("turn rate", "rad/s"))
_STEP_HEIGHT_M = 0.003  # a foot that stays lower has not left the ground
_NOTICEABLE_MISS = 0.1  # m/s or rad/s
_NOTICEABLE_SHARE = 0.3  # of the command on that axis


def _misses(wanted: list[float], achieved: list[float]) -> Iterator[str]:
    """A phrase for each of vx, vy and the yaw rate that is noticeably off."""
    for (motion, unit), told, walked in zip(_MOTIONS, wanted, achieved, strict=True):
        if abs(walked - told) < max(_NOTICEABLE_MISS, _NOTICEABLE_SHARE * abs(told)):
            continue
        if told == 0:
            yield f"it drifts, with a {motion} of {walked:+.2f} {unit}"
        elif walked * told < 0 and abs(walked) >= _NOTICEABLE_MISS:
            yield f"its {motion} has the wrong sign"
        else:
            yield f"its {motion} is {max(0.0, walked / told):.0%} of the command"


def shortfalls(trial: Trial) -> Iterator[str]:
    """One sentence for each command that was missed, in a trial without a fall."""
    for wanted, achieved, lift_m in zip(trial.wanted, trial.achieved, trial.foot_lift_m, strict=True):
        told = "Told vx {:+.2f} m/s, vy {:+.2f} m/s and yaw rate {:+.2f} rad/s".format(*wanted)
        if np.any(wanted) and max(lift_m) < _STEP_HEIGHT_M:
            yield f"{told}, it does not step: neither foot leaves the ground."
            continue

        misses = list(_misses(wanted, achieved))
        if misses:
            sides = zip(("left", "right"), lift_m, strict=True)
            dragged = [f"its {side} foot stays on the ground" for side, lift in sides if lift < _STEP_HEIGHT_M]
            yield f"{told}, {'; '.join(dragged + misses)}."
