"""How well a recorded robot followed its commands, by the stack's own estimate."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter1d

from biped_adapt.core.arrays import Array
from biped_adapt.core.rotations import planar_velocity
from biped_adapt.recording.timeline import Timeline
from biped_adapt.robot.signals import ADAPTERS, AXES

_USUAL_STRIDE_S = 0.8
_SETTLING_S = 3.0
_STALE_S = 0.5


@dataclass(frozen=True)
class Phase:
    name: str
    seconds: float
    velocity_error: float
    yaw_rate_error: float
    deviation: float  # the median, or NaN


@dataclass(frozen=True)
class Tracking:
    """At each step of the estimator. All but `times` and `acting` are NaN outside a walk."""

    times: Array
    wanted: Array
    adapted: Array
    estimated: Array  # averaged over a stride
    error: Array  # likewise
    deviation: Array
    acting: Array  # what was on, as `adapt` names it: off, calibration, pi, behavior, reference or both; or unknown

    def phases(self) -> list[Phase]:
        """The seconds after a start or a switch are counted apart from the rest."""
        walking = np.isfinite(self.error[:, 0])
        step = float(np.median(np.diff(self.times)))
        turned = np.r_[True, (self.acting[1:] != self.acting[:-1]) | (walking[1:] != walking[:-1])]
        early = self.times - np.maximum.accumulate(np.where(turned, self.times, 0)) < _SETTLING_S
        names = np.char.add(self.acting, np.where(early, f", first {_SETTLING_S:g} s", ""))
        phases = []
        for name in dict.fromkeys(names[walking].tolist()):
            rows = walking & (names == name)
            power = np.square(self.error[rows]).mean(axis=0)
            deviation = self.deviation[rows]
            median = np.nanmedian(deviation) if np.isfinite(deviation).any() else np.nan
            phases.append(Phase(name, rows.sum() * step, power[:2].sum() ** 0.5, power[2] ** 0.5, float(median)))
        return phases


def _held(series: tuple[Array, Array] | None, times: Array, width: int) -> Array:
    """The latest value at each time, or NaN if that is stale."""
    if series is None:
        return np.full((len(times), width), np.nan)
    rows = np.searchsorted(series[0], times + 0.011) - 1
    return np.where(((rows >= 0) & (times - series[0][rows] < _STALE_S))[:, None], series[1][rows], np.nan)


def _state(timeline: Timeline, name: str, times: Array) -> Array:
    starts, values = zip((-1.0, ""), *timeline.states.get(name, []), strict=True)
    return np.array(values, object)[np.searchsorted(starts, times, side="right") - 1]


def _acting(timeline: Timeline, times: Array) -> Array:
    on = []
    for adapter in ADAPTERS.values():
        guard = _state(timeline, adapter, times + 0.15)  # an adapter says so a moment after it starts
        on.append(~np.isin(guard, ["", "observing", "waiting", "no models"]))
    known = any(timeline.states.get(layer) for layer in ("calibration", *ADAPTERS.values()))
    adapters = np.array(["off" if known else "unknown", "behavior", "reference", "both"])[on[0] + 2 * on[1]]
    adapters = np.where((adapters == "reference") & (_state(timeline, "tracker", times) == "pi"), "pi", adapters)
    calibrated = np.isin(_state(timeline, "calibration", times + 0.15), ["correcting", "holding"])
    return np.where(calibrated & (adapters == "off"), "calibration", adapters)


def tracking(timeline: Timeline) -> Tracking | None:
    """None unless the bag has a walk with its commands and the estimate."""
    if (odom := timeline.series("odom")) is None or (step := np.median(np.diff(odom[0]))) <= 0:
        return None
    times = odom[0]
    stride = _USUAL_STRIDE_S
    if (phase := timeline.series("phase")) is not None:
        wanted, adapted = (_held(timeline.series(name), times, len(AXES)) for name in ("wanted", "command"))
        turn = np.median(np.diff(phase[1][:, 0]))
        stride = 2 * np.pi * step / turn if turn > 0.01 else stride
    else:
        wanted, adapted = (_held(timeline.series(name), times, len(AXES)) for name in ("cmd_vel", "cmd_vel_adapted"))
        wanted[np.isnan(wanted[:, 0]) & np.isfinite(adapted[:, 0])] = 0.0 if timeline.series("cmd_vel") else np.nan
    walking = np.isfinite(wanted[:, 0]) & np.isin(_state(timeline, "mode", times), ["walk", ""])
    if not walking.any():
        return None
    velocity = planar_velocity(odom[1][:, :4], odom[1][:, 4:7], odom[1][:, 7:])
    mask = np.where(walking, 1.0, np.nan)[:, None]

    def averaged(signal: Array) -> Array:
        total = uniform_filter1d(np.nan_to_num(np.c_[signal, mask] * mask), max(1, round(stride / step)), axis=0)
        return total[:, :-1] / (np.maximum(total[:, -1:], 1e-9) * mask)

    deviation = (_held(timeline.series("deviation"), times, 1) * mask)[:, 0]
    errors = averaged(velocity - wanted)
    acting = _acting(timeline, times)
    return Tracking(times, wanted * mask, adapted * mask, averaged(velocity), errors, deviation, acting)
