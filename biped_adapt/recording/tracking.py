"""How well a recorded robot followed its commands, by the stack's own estimate."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter1d

from biped_adapt.core.arrays import Array
from biped_adapt.core.rotations import planar_velocity
from biped_adapt.recording.timeline import Timeline
from biped_adapt.robot.signals import ADAPTERS, AXES

_USUAL_STRIDE_S = 0.8  # assumed if the bag has no gait clock that runs
_LEAST_PHASE_STEP_RAD = 0.01  # of a gait clock that runs
_SETTLING_S = 3.0  # after a start or a switch
_STALE_S = 0.5  # an older value of a signal no longer holds
_SAME_STEP_S = 0.011  # a value that comes this soon after the estimate belongs to the same step
_ANNOUNCEMENT_LAG_S = 0.15  # a layer says that it acts a moment after it starts to
_INACTIVE_GUARD_STATES = ["", "observing", "waiting", "no models"]


@dataclass(frozen=True)
class Phase:
    """All the walking in which the same layers acted."""

    name: str
    seconds: float
    velocity_error: float  # RMS, m/s
    yaw_rate_error: float  # RMS, rad/s
    deviation: float  # the median, or NaN


@dataclass(frozen=True)
class Tracking:
    """At each of the estimator's T steps. Velocities are (T, 3): vx, vy and yaw rate. They are NaN outside a walk."""

    times: Array  # (T,) s
    wanted: Array
    adapted: Array  # the command that the policy was given
    estimated: Array  # averaged over a stride
    error: Array  # estimated minus wanted, averaged over a stride
    deviation: Array  # (T,)
    acting: Array  # (T,) what was on, as `adapt` names it: off, calibration, pi, behavior, reference, both; or unknown

    def phases(self) -> list[Phase]:
        """The seconds after a start or a switch are counted apart from the rest."""
        step_s = float(np.median(np.diff(self.times)))
        is_walking = np.isfinite(self.error[:, 0])
        has_changed = np.r_[True, (self.acting[1:] != self.acting[:-1]) | (is_walking[1:] != is_walking[:-1])]
        last_change_s = np.maximum.accumulate(np.where(has_changed, self.times, 0))
        is_settling = self.times - last_change_s < _SETTLING_S
        names = np.char.add(self.acting, np.where(is_settling, f", first {_SETTLING_S:g} s", ""))

        phases = []
        for name in dict.fromkeys(names[is_walking].tolist()):
            rows = is_walking & (names == name)
            mean_square = np.square(self.error[rows]).mean(axis=0)
            deviation = self.deviation[rows]
            phases.append(
                Phase(
                    name,
                    seconds=rows.sum() * step_s,
                    velocity_error=mean_square[:2].sum() ** 0.5,
                    yaw_rate_error=mean_square[2] ** 0.5,
                    deviation=float(np.nanmedian(deviation)) if np.isfinite(deviation).any() else np.nan,
                )
            )
        return phases


def tracking(timeline: Timeline) -> Tracking | None:
    """None unless the bag has a walk with its commands and the estimate."""
    odom = timeline.series("odom")
    if odom is None:
        return None
    times, states = odom
    step_s = float(np.median(np.diff(times)))
    if step_s <= 0:
        return None

    wanted, adapted = _commands(timeline, times)
    is_walking = np.isfinite(wanted[:, 0]) & np.isin(_state_at(timeline, "mode", times), ["walk", ""])
    if not is_walking.any():
        return None
    mask = np.where(is_walking, 1.0, np.nan)[:, None]  # a factor that leaves NaN outside a walk

    orientation, linear_velocity_b, angular_velocity_b = np.split(states, [4, 7], axis=1)
    velocity = planar_velocity(orientation, linear_velocity_b, angular_velocity_b)
    stride_steps = max(1, round(_stride_s(timeline, step_s) / step_s))
    return Tracking(
        times=times,
        wanted=wanted * mask,
        adapted=adapted * mask,
        estimated=_moving_average(velocity, mask, stride_steps),
        error=_moving_average(velocity - wanted, mask, stride_steps),
        deviation=(_latest_at(timeline, "deviation", times, width=1) * mask)[:, 0],
        acting=_acting_layers(timeline, times),
    )


def _commands(timeline: Timeline, times: Array) -> tuple[Array, Array]:
    """The wanted and the adapted velocity, (T, 3) each: from policy/command, or else from the operator's topics."""
    if timeline.series("phase") is not None:
        return _latest_at(timeline, "wanted", times), _latest_at(timeline, "command", times)

    wanted = _latest_at(timeline, "cmd_vel", times)
    adapted = _latest_at(timeline, "cmd_vel_adapted", times)
    if timeline.series("cmd_vel") is not None:
        has_expired = np.isnan(wanted[:, 0]) & np.isfinite(adapted[:, 0])
        wanted[has_expired] = 0.0  # as the stack does with a command that is not repeated
    return wanted, adapted


def _stride_s(timeline: Timeline, step_s: float) -> float:
    """The period of the gait clock."""
    series = timeline.series("phase")
    if series is None:
        return _USUAL_STRIDE_S
    _, phase = series
    phase_step_rad = float(np.median(np.diff(phase[:, 0])))
    return 2 * np.pi * step_s / phase_step_rad if phase_step_rad > _LEAST_PHASE_STEP_RAD else _USUAL_STRIDE_S


def _moving_average(signal: Array, mask: Array, steps: int) -> Array:
    """Centered, and over only those rows of the (T, C) signal where the (T, 1) mask is 1."""
    total = uniform_filter1d(np.nan_to_num(signal * mask), steps, axis=0)
    weight = uniform_filter1d(np.nan_to_num(mask), steps, axis=0)
    return total / (np.maximum(weight, 1e-9) * mask)


def _latest_at(timeline: Timeline, name: str, times: Array, width: int = len(AXES)) -> Array:
    """(T, width) a series' latest value at each time, or NaN if that is stale."""
    series = timeline.series(name)
    if series is None:
        return np.full((len(times), width), np.nan)
    sample_times, values = series
    rows = np.searchsorted(sample_times, times + _SAME_STEP_S) - 1
    is_current = (rows >= 0) & (times - sample_times[rows] < _STALE_S)
    return np.where(is_current[:, None], values[rows], np.nan)


def _state_at(timeline: Timeline, name: str, times: Array) -> Array:
    """(T,) one of the timeline's states at each time. It is an empty string before its first value."""
    changes = [(-1.0, ""), *timeline.states.get(name, [])]
    starts = [start for start, _ in changes]
    values = np.array([value for _, value in changes], object)
    return values[np.searchsorted(starts, times, side="right") - 1]


def _acting_layers(timeline: Timeline, times: Array) -> Array:
    announced = times + _ANNOUNCEMENT_LAG_S
    behavior = ~np.isin(_state_at(timeline, "behavior", announced), _INACTIVE_GUARD_STATES)
    reference = ~np.isin(_state_at(timeline, "reference", announced), _INACTIVE_GUARD_STATES)
    calibration = np.isin(_state_at(timeline, "calibration", announced), ["correcting", "holding"])
    tracker_is_pi = _state_at(timeline, "tracker", times) == "pi"

    # The first that is true names a step.
    cases = {
        "both": behavior & reference,
        "behavior": behavior,
        "pi": reference & tracker_is_pi,
        "reference": reference,
        "calibration": calibration,
    }
    bag_has_states = any(timeline.states.get(layer) for layer in ("calibration", *ADAPTERS.values()))
    return np.select(list(cases.values()), list(cases), default="off" if bag_has_states else "unknown")
