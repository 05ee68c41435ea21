"""Checks a driver's stamps, its rate, and how evenly its messages arrive."""

from collections.abc import Iterator

import numpy as np

from biped_adapt.estimation.driver_checks.finding import Finding
from biped_adapt.estimation.driver_checks.stream import Stream
from biped_adapt.robot.safety import WATCHDOG_S

_MOST_STALLED_SHARE = 0.02  # of the stamps, that may be no later than the one before
_CLOCK_SPEED_TOLERANCE = 0.1  # share by which the stamps may run faster or slower than the wall clock
# The contract's 200 to 1000 Hz, and 5% on either side.
_LOWEST_RATE_HZ = 190
_HIGHEST_RATE_HZ = 1050
_MOST_MISSING_SHARE = 0.05  # of the messages
_LONGEST_USUAL_WAIT = 3  # in the stream's own periods: the 99th percentile of the time between two arrivals
_LARGEST_SKEW_S = 0.02  # between the stamps of the two topics
_LARGEST_AGE_S = 1  # stamps that are further than this from their arrival are not of the wall clock


def check_timing(stream: Stream) -> Iterator[Finding]:
    stalled_share = (np.diff(stream.stamps) <= 0).mean()
    if not stream.stamps.any() or stalled_share > _MOST_STALLED_SHARE:
        detail = f"{stream.name}: {stalled_share:.0%} of the stamps do not advance"
        yield Finding("stamps", "FAIL", detail, "set header.stamp to the time of each reading")
        return

    rate_hz = 1 / np.median(np.diff(stream.stamps))
    yield _check_clock_speed(stream)
    yield _check_rate(stream, rate_hz)
    yield _check_jitter(stream, rate_hz)


def _check_clock_speed(stream: Stream) -> Finding:
    speed = float(np.ptp(stream.stamps) / np.ptp(stream.arrivals))
    if abs(speed - 1) > _CLOCK_SPEED_TOLERANCE:
        detail = f"{stream.name}: the stamps run at {speed:.2f} of the wall clock"
        return Finding("stamps", "note", detail, "fine for a simulation; on hardware, check the stamps' unit")
    return Finding("stamps", "ok", f"{stream.name}: advancing")


def _check_rate(stream: Stream, rate_hz: float) -> Finding:
    detail = f"{stream.name}: {rate_hz:.0f} Hz"
    if _LOWEST_RATE_HZ <= rate_hz <= _HIGHEST_RATE_HZ:
        return Finding("rate", "ok", detail)
    return Finding("rate", "FAIL", detail, "publish at 200 to 1000 Hz")


def _check_jitter(stream: Stream, rate_hz: float) -> Finding:
    """A gap in the stamps is the driver's, and fails. One in the arrivals may be the listener's, and is only noted."""
    stamp_steps = np.diff(stream.stamps)
    missing_share = max(0.0, 1 - 1 / (rate_hz * stamp_steps.mean()))
    usual_wait, longest_wait = np.quantile(np.diff(stream.arrivals), [0.99, 1.0])
    detail = (
        f"{stream.name}: {1e3 * usual_wait:.1f} ms between messages at p99, {1e3 * longest_wait:.1f} ms at most; "
        f"{missing_share:.1%} missing"
    )
    remedy = "keep blocking calls out of the driver's loop, raise its priority, and avoid wireless links"

    if stamp_steps.max() > WATCHDOG_S:
        detail += f"; a gap of {1e3 * stamp_steps.max():.0f} ms in the stamps trips the watchdog"
        return Finding("jitter", "FAIL", detail, remedy)
    is_uneven = longest_wait > WATCHDOG_S or usual_wait > _LONGEST_USUAL_WAIT / rate_hz
    if is_uneven or missing_share > _MOST_MISSING_SHARE:
        return Finding("jitter", "note", detail, remedy)
    return Finding("jitter", "ok", detail)


def check_clocks(joints: Stream, imu: Stream) -> Finding:
    """Messages of the two topics that arrive together must have about the same stamp."""
    joint_stamps_then = np.interp(imu.arrivals, joints.arrivals, joints.stamps)
    skew_s = np.median(imu.stamps - joint_stamps_then)
    if abs(skew_s) > _LARGEST_SKEW_S:
        detail = f"imu's stamps are {skew_s:+.3f} s from joint_states'"
        return Finding("clocks", "FAIL", detail, "stamp both from one clock; check use_sim_time in the driver's nodes")

    age_s = np.median(joints.arrivals - joints.stamps)
    if abs(age_s) < _LARGEST_AGE_S:
        return Finding("clocks", "ok", f"both topics use the wall clock, {1e3 * age_s:.1f} ms old on arrival")
    return Finding("clocks", "ok", "both topics use one that is not the wall clock")
