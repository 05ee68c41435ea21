"""One HTML page about a recording, with its figures inside it."""

import base64
from collections import defaultdict
from datetime import datetime, timezone
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import numpy as np
from matplotlib.figure import Figure

from biped_adapt.adaptation.thresholds import FALL_CHANCE
from biped_adapt.core.arrays import Array
from biped_adapt.core.outputs import Output
from biped_adapt.core.resources import share_dir
from biped_adapt.recording.findings import SHORTEST_WALK_S, Diagnosis
from biped_adapt.recording.timeline import Timeline
from biped_adapt.recording.tracking import Tracking, tracking
from biped_adapt.robot.signals import ADAPTERS

REPORT_VERSION = 1
REPORT = Output("report", rb"<!doctype html>.*?: biped_adapt report</title>")
# The guard's states that are no event, since it is not limiting an adapter in them.
_ORDINARY_GUARD_STATES = ("adapting", "resuming", "observing", "waiting", "starting", "no models")
_MOST_FAULTS_MARKED = 100
_DELAY_QUANTILES = [0.5, 0.99, 1.0]
_DELAYS = {
    "joint_states": "from one joint_states to the next, by their stamps",
    "joint_command": "from joint_states to its joint_command",
    "joint_targets": "from joint_states to the policy's joint_targets",
}


class GuardEvent(NamedTuple):
    start_s: float
    duration_s: float
    adapter: str
    reason: str


def _figure(timeline: Timeline, labels: list[str]) -> tuple[Figure, Any]:
    """Stacked plots over the whole recording, with each fault marked."""
    figure = Figure(figsize=(10, 0.6 + 1.6 * len(labels)), layout="constrained")
    axes = figure.subplots(len(labels), sharex=True, squeeze=False)[:, 0]
    for axis, text in zip(axes, labels, strict=True):
        axis.set(ylabel=text, xlim=(0, max(timeline.now, 1.0)))
        axis.grid(alpha=0.3)
        for at, _ in timeline.faults[:_MOST_FAULTS_MARKED]:
            axis.axvline(at, color="tab:red")
    axes[-1].set_xlabel("s")
    return figure, axes


def _as_data_url(figure: Figure) -> str:
    image = BytesIO()
    figure.savefig(image, format="png", dpi=110)
    return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()


def _shade_adaptation(axis: Any, track: Tracking) -> None:
    is_on = np.isin(track.acting, ["calibration", "pi", "behavior", "reference", "both"])
    style = {"color": "tab:green", "alpha": 0.1, "linewidth": 0, "label": "adaptation on"}
    axis.fill_between(track.times, 0, 1, is_on, transform=axis.get_xaxis_transform(), **style)


def _tracking_figure(timeline: Timeline, track: Tracking) -> str:
    figure, axes = _figure(timeline, ["vx, m/s", "vy, m/s", "yaw rate, rad/s", "error, m/s"])
    for column, axis in enumerate(axes[:3]):
        for name, color in (("adapted", "tab:orange"), ("wanted", "black"), ("estimated", "tab:blue")):
            axis.plot(track.times, getattr(track, name)[:, column], color=color, linewidth=1, label=name)
    axes[3].plot(track.times, np.hypot(track.error[:, 0], track.error[:, 1]), linewidth=1)
    for axis in axes:
        _shade_adaptation(axis, track)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False)
    return _as_data_url(figure)


def _threshold_figure(
    timeline: Timeline, track: Tracking | None, name: str, label: str, threshold: float
) -> str | None:
    """One signal with its threshold, or None if the bag lacks it."""
    series = timeline.series(name)
    if series is None:
        return None
    figure, (axis,) = _figure(timeline, [label])
    axis.plot(*series, linewidth=1)
    axis.axhline(threshold, color="black", linestyle="--", linewidth=1)
    axis.set_ylim(bottom=0)
    if track is not None:
        _shade_adaptation(axis, track)
    return _as_data_url(figure)


def _gains(timeline: Timeline) -> dict[str, Any] | None:
    """A figure of the behavior adapter's changes, and for each joint their last, least and greatest values."""
    series = timeline.series("gains")
    if series is None:
        return None
    times, values = series
    changes = values.reshape(len(times), 3, -1)  # (T, 3, J)

    figure, axes = _figure(timeline, ["factor on kp", "factor on kd", "offset, rad"])
    for kind, axis in enumerate(axes):
        axis.plot(times, changes[:, kind], linewidth=1)
    joints = zip(timeline.joint_names, changes[-1].T, changes.min(axis=0).T, changes.max(axis=0).T, strict=True)
    return {"figure": _as_data_url(figure), "joints": list(joints)}


def _guard_events(timeline: Timeline) -> list[GuardEvent]:
    events = []
    for adapter in ADAPTERS.values():
        for start_s, end_s, reason in timeline.intervals(adapter):
            if reason not in _ORDINARY_GUARD_STATES:
                events.append(GuardEvent(start_s, end_s - start_s, adapter, reason))
    return sorted(events)


def _total_durations(events: list[GuardEvent]) -> list[tuple[tuple[str, str], float]]:
    """The seconds for each adapter and reason, longest first."""
    totals: dict[tuple[str, str], float] = defaultdict(float)
    for event in events:
        totals[event.adapter, event.reason] += event.duration_s
    return sorted(totals.items(), key=lambda item: item[1], reverse=True)


def _timing(timeline: Timeline) -> list[tuple[str, int, Array]]:
    """For each delay that the bag shows: what it is, how many samples it has, and its quantiles in ms."""
    rows = []
    for topic, text in _DELAYS.items():
        delays_s = timeline.delays.get(topic)
        if delays_s:
            rows.append((text, len(delays_s), 1e3 * np.quantile(delays_s, _DELAY_QUANTILES)))
    return rows


def render_report(timeline: Timeline, diagnosis: Diagnosis) -> str:
    """Fills the template config/report.html."""
    track = tracking(timeline)
    events = _guard_events(timeline)
    bag = timeline.bag
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    template = environment.from_string((share_dir() / "config" / "report.html").read_text(encoding="utf-8"))
    return template.render(
        version=REPORT_VERSION,
        name=bag.path.absolute().name,
        robot=Path(bag.about.get("robot", "")).stem,
        began=datetime.fromtimestamp(timeline.began // 10**9, timezone.utc),
        timeline=timeline,
        diagnosis=diagnosis,
        shortest_walk_s=SHORTEST_WALK_S,
        phases=track.phases() if track else [],
        tracking_figure=_tracking_figure(timeline, track) if track else None,
        deviation_figure=_threshold_figure(timeline, track, "deviation", "latent deviation", 1.0),
        risk_figure=_threshold_figure(timeline, track, "fall_risk", "risk of a fall", FALL_CHANCE.full),
        gains=_gains(timeline),
        guarded=any(timeline.states.get(adapter) for adapter in ADAPTERS.values()),
        events=events,
        totals=_total_durations(events),
        timing=_timing(timeline),
    )
