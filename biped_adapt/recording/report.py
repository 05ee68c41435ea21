"""One HTML page about a recording, with its figures inside it."""

import base64
from collections import Counter
from datetime import datetime, timezone
from io import BytesIO
from pathlib import Path
from typing import Any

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
_NO_EVENT = ("adapting", "resuming", "observing", "waiting", "starting", "no models")
_DELAYS = {
    "joint_states": "from one joint_states to the next, by their stamps",
    "joint_command": "from joint_states to its joint_command",
    "joint_targets": "from joint_states to the policy's joint_targets",
}


def _figure(timeline: Timeline, labels: list[str]) -> tuple[Figure, Any]:
    """Stacked plots over the whole recording, with each fault marked."""
    figure = Figure(figsize=(10, 0.6 + 1.6 * len(labels)), layout="constrained")
    axes = figure.subplots(len(labels), sharex=True, squeeze=False)[:, 0]
    for axis, text in zip(axes, labels, strict=True):
        axis.set(ylabel=text, xlim=(0, max(timeline.now, 1.0)))
        axis.grid(alpha=0.3)
        for at, _ in timeline.faults[:100]:
            axis.axvline(at, color="tab:red")
    axes[-1].set_xlabel("s")
    return figure, axes


def _embedded(figure: Figure) -> str:
    figure.savefig(image := BytesIO(), format="png", dpi=110)
    return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()


def _shade(axis: Any, track: Tracking) -> None:
    on = np.isin(track.acting, ["calibration", "behavior", "reference", "both"])
    shade = {"color": "tab:green", "alpha": 0.1, "linewidth": 0, "label": "adaptation on"}
    axis.fill_between(track.times, 0, 1, on, transform=axis.get_xaxis_transform(), **shade)


def _tracking_figure(timeline: Timeline, track: Tracking) -> str:
    figure, axes = _figure(timeline, ["vx, m/s", "vy, m/s", "yaw rate, rad/s", "error, m/s"])
    for column, axis in enumerate(axes[:3]):
        for name, color in (("adapted", "tab:orange"), ("wanted", "black"), ("estimated", "tab:blue")):
            axis.plot(track.times, getattr(track, name)[:, column], color=color, linewidth=1, label=name)
    axes[3].plot(track.times, np.hypot(*track.error.T[:2]), linewidth=1)
    for axis in axes:
        _shade(axis, track)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False)
    return _embedded(figure)


def _gauge_figure(timeline: Timeline, track: Tracking | None, name: str, label: str, threshold: float) -> str | None:
    if (series := timeline.series(name)) is None:
        return None
    figure, (axis,) = _figure(timeline, [label])
    axis.plot(*series, linewidth=1)
    axis.axhline(threshold, color="black", linestyle="--", linewidth=1)
    axis.set_ylim(bottom=0)
    if track is not None:
        _shade(axis, track)
    return _embedded(figure)


def _gains(timeline: Timeline, times: Array, values: Array) -> dict[str, Any]:
    figure, axes = _figure(timeline, ["factor on kp", "factor on kd", "offset, rad"])
    parts = values.reshape(len(times), 3, -1)
    for part, axis in enumerate(axes):
        axis.plot(times, parts[:, part], linewidth=1)
    columns = parts[-1].T, parts.min(axis=0).T, parts.max(axis=0).T
    return {"figure": _embedded(figure), "joints": list(zip(timeline.joint_names, *columns, strict=True))}


def render_report(timeline: Timeline, diagnosis: Diagnosis) -> str:
    track = tracking(timeline)
    gains = timeline.series("gains")
    events = sorted(
        (start, end - start, adapter, reason)
        for adapter in ADAPTERS.values()
        for start, end, reason in timeline.spells(adapter)
        if reason not in _NO_EVENT
    )
    totals: Counter[tuple[str, str]] = Counter()
    for _, seconds, adapter, reason in events:
        totals[adapter, reason] += seconds  # type: ignore[assignment]
    timing = [
        (text, len(delays), 1e3 * np.quantile(delays, [0.5, 0.99, 1.0]))
        for topic, text in _DELAYS.items()
        if (delays := timeline.delays.get(topic))
    ]
    bag = timeline.bag
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    return environment.from_string((share_dir() / "config" / "report.html").read_text(encoding="utf-8")).render(
        version=REPORT_VERSION,
        name=bag.path.absolute().name,
        robot=Path(bag.about.get("robot", "")).stem,
        began=datetime.fromtimestamp(timeline.began // 10**9, timezone.utc),
        timeline=timeline,
        diagnosis=diagnosis,
        shortest_walk_s=SHORTEST_WALK_S,
        phases=track.phases() if track else [],
        tracking_figure=track and _tracking_figure(timeline, track),
        deviation_figure=_gauge_figure(timeline, track, "deviation", "latent deviation", 1.0),
        risk_figure=_gauge_figure(timeline, track, "fall_risk", "risk of a fall", FALL_CHANCE.full),
        gains=gains and _gains(timeline, *gains),
        guarded=any(timeline.states.get(adapter) for adapter in ADAPTERS.values()),
        events=events,
        totals=totals.most_common(),
        timing=timing,
    )
