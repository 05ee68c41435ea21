"""The browser's page: the scene, plots, the findings, a velocity command and each layer's switch."""

import html
import queue
import re
from collections import deque
from collections.abc import Mapping
from contextlib import redirect_stdout
from functools import partial
from typing import Any

import numpy as np
import viser
import websockets.asyncio.server
from viser import uplot

from biped_adapt.core.arrays import Array
from biped_adapt.core.substitute import substituted
from biped_adapt.display.colors import DEVIATION_THRESHOLD, VELOCITY_COLORS
from biped_adapt.display.panels import AZIMUTH, UNIT_M
from biped_adapt.display.readings import Readings, deviation_of
from biped_adapt.display.web_scene import WebScene
from biped_adapt.robot.profile import Profile

_HOST = "127.0.0.1"
_AXES = ("vx, m/s", "vy, m/s", "yaw rate, rad/s")
_PLOTTED_FRAMES = 200
_SLIDER_STEP = 0.01  # m/s or rad/s
_DEVIATION_COLORS = {"deviation": (1, 0.3, 0.2), "threshold": (0.3, 0.8, 0.45)}
TITLES = {"calibration": "calibration", "behavior": "behavior adapter", "reference": "reference adapter"}
"""Of each layer's switch."""


def _serve(port: int) -> viser.ViserServer:
    """viser lets any site that is open in the browser connect, and any client ask for a public tunnel.

    This page commands a robot, so both are shut off. viser has no setting for either.
    """
    own_origins = [re.compile(r"http://(127\.0\.0\.1|localhost):\d+")]
    guarded = partial(websockets.asyncio.server.serve, origins=own_origins)
    with substituted(websockets.asyncio.server, "serve", guarded), redirect_stdout(None):
        server = viser.ViserServer(_HOST, port, label="biped_adapt", verbose=False)
    server.request_share_url = lambda *_, **__: None
    server.gui.configure_theme(dark_mode=True, show_logo=False, show_share_button=False)
    server.gui.main_panel.dock_right()
    return server


def _series(name: str, color: tuple[float, ...]) -> uplot.Series:
    hex_color = "#" + bytes(round(255 * part) for part in color[:3]).hex()
    return uplot.Series(label=name, stroke=hex_color, width=1.5)


def findings_html(readings: Readings) -> str:
    """A finding may quote a joint's name, which is a user's text, so it is escaped."""
    items = "".join(f"<li>{html.escape(text)}</li>" for _, text in readings.findings)
    body = f'<ol style="margin: 0; padding-left: 1.5em">{items}</ol>' if items else ": none"
    return f'<div style="padding: 0.5em 0.9em; font-size: 0.8em"><b>Findings</b>{body}</div>'


class WebPage:
    def __init__(self, profile: Profile, port: int) -> None:
        self._server = _serve(port)
        self.url = f"http://{_HOST}:{self._server.get_port()}"
        self.scene = WebScene(self._server)
        self.requests: queue.SimpleQueue[tuple[str, bool]] = queue.SimpleQueue()
        """The layers that a user has switched, and to what."""
        self._aim_camera()

        # The side panel, from top to bottom.
        gui = self._server.gui
        self._switches: dict[str, Any] = {layer: gui.add_checkbox(title, False) for layer, title in TITLES.items()}
        for layer, switch in self._switches.items():
            switch.on_update(partial(self._on_switch, layer))

        self._sending: Any = gui.add_checkbox("send cmd_vel", False)
        self._sliders: list[Any] = []
        for axis, low, high in zip(_AXES, profile.command_min.tolist(), profile.command_max.tolist(), strict=True):
            high = max(high, low + _SLIDER_STEP)  # an axis that the policy lacks has no range
            self._sliders.append(gui.add_slider(axis, low, high, _SLIDER_STEP, 0.0))
        gui.add_button("zero the command").on_click(lambda _: self._zero())

        self._message: Any = gui.add_text("last message", "", disabled=True, multiline=True)
        self._findings: Any = gui.add_html("")
        self._deviation_plot = self._add_plot("latent deviation", _DEVIATION_COLORS)
        self._velocity_plots = [self._add_plot(axis, VELOCITY_COLORS) for axis in _AXES]
        # Each row is the time, the deviation, its threshold, and then the three velocities of each axis.
        self._history: deque[list[float]] = deque(maxlen=_PLOTTED_FRAMES)

    @property
    def browsers(self) -> int:
        return len(self._server.get_clients())

    def command(self) -> Array | None:
        """What to send as cmd_vel, if anything."""
        return np.array([slider.value for slider in self._sliders]) if self._sending.value else None

    def stop_sending(self, reason: str) -> None:
        if self._sending.value:
            self._sending.value = False
            self._zero()
            self.say(f"stopped sending: {reason}")

    def say(self, text: str) -> None:
        self._message.value = text

    def show_findings(self, readings: Readings) -> None:
        content = findings_html(readings)
        if content != self._findings.content:
            self._findings.content = content

    def show_switch(self, layer: str, enabled: bool) -> None:
        if self._switches[layer].value != enabled:
            self._switches[layer].value = enabled

    def note(self, seconds: float, readings: Readings) -> None:
        """Add a frame to the plots' data."""
        if self._history:
            last_seconds = self._history[-1][0]
            if seconds == last_seconds:
                return
            if seconds < last_seconds:  # the robot's clock has restarted
                self._history.clear()
        if readings.velocities.keys() != VELOCITY_COLORS.keys():
            return

        deviation = np.nan if readings.latent is None else deviation_of(readings.latent)
        velocities_by_axis = np.array([readings.velocities[name] for name in VELOCITY_COLORS]).T
        self._history.append([seconds, deviation, DEVIATION_THRESHOLD, *velocities_by_axis.ravel()])

    def plot(self) -> None:
        """Send the plots' data to the browsers."""
        if not self._history:
            return
        columns = np.array(self._history).T.copy()
        times_s = columns[0] - columns[0, -1]  # the newest is at zero
        self._deviation_plot.data = (times_s, *columns[1:3])
        for plot, velocities in zip(self._velocity_plots, np.split(columns[3:], len(_AXES)), strict=True):
            plot.data = (times_s, *velocities)

    def close(self) -> None:
        self._server.stop()

    def _aim_camera(self) -> None:
        """It faces the panels, and has all of them in view."""
        camera = self._server.initial_camera
        distance = 3.9  # in the panels' units, as are the heights
        camera.position = tuple(UNIT_M * np.array([distance * np.cos(AZIMUTH), distance * np.sin(AZIMUTH), 1.4]))
        camera.look_at = (0, 0, 0.8 * UNIT_M)
        camera.fov = 0.68  # rad

    def _add_plot(self, title: str, colors: Mapping[str, tuple[float, ...]]) -> Any:
        """An empty plot over time, with a line for each of `colors`."""
        series = (uplot.Series(label="s"), *(_series(name, color) for name, color in colors.items()))
        return self._server.gui.add_uplot(
            (np.zeros(1),) * len(series),
            series,
            title=title,
            scales={"x": uplot.Scale(time=False)},
            legend=uplot.Legend(show=False),
            height=125,
        )

    def _zero(self) -> None:
        for slider in self._sliders:
            slider.value = 0.0

    def _on_switch(self, layer: str, event: viser.GuiEvent) -> None:
        if event.client is not None:  # a user did it, and not `show_switch`
            self.requests.put((layer, event.target.value))
