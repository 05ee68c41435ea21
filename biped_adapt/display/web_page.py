"""The browser's page: the scene, plots, the findings, a velocity command and each layer's switch."""

import html
import queue
import re
from collections import deque
from contextlib import redirect_stdout
from functools import partial
from typing import Any

import numpy as np
import viser
import websockets.asyncio.server
from viser import uplot

from biped_adapt.core.arrays import Array
from biped_adapt.core.substitute import substituted
from biped_adapt.display.scene import ARROWS, AZIMUTH, UNIT_M, Readings
from biped_adapt.display.web_scene import WebScene
from biped_adapt.robot.profile import Profile

_HOST = "127.0.0.1"
_AXES = ("vx, m/s", "vy, m/s", "yaw rate, rad/s")
_PLOTTED = 200  # frames
TITLES = {"calibration": "calibration", "behavior": "behavior adapter", "reference": "reference adapter"}
"""Of each layer's switch."""


def _serve(port: int) -> viser.ViserServer:
    """viser lets any site that is open in the browser connect, and any client ask for a public tunnel.

    This page commands a robot, so both are shut off. viser has no setting for either.
    """
    own = [re.compile(r"http://(127\.0\.0\.1|localhost):\d+")]
    guarded = partial(websockets.asyncio.server.serve, origins=own)
    with substituted(websockets.asyncio.server, "serve", guarded), redirect_stdout(None):
        server = viser.ViserServer(_HOST, port, label="biped_adapt", verbose=False)
    server.request_share_url = lambda *_, **__: None
    server.gui.configure_theme(dark_mode=True, show_logo=False, show_share_button=False)
    server.gui.main_panel.dock_right()
    return server


def _series(name: str, color: tuple[float, ...]) -> uplot.Series:
    return uplot.Series(label=name, stroke="#" + bytes(round(255 * part) for part in color[:3]).hex(), width=1.5)


def findings_html(readings: Readings) -> str:
    """A joint's name is its user's text, and stays text."""
    items = "".join(f"<li>{html.escape(text)}</li>" for _, text in readings.findings)
    body = f'<ol style="margin: 0; padding-left: 1.5em">{items}</ol>' if items else ": none"
    return f'<div style="padding: 0.5em 0.9em; font-size: 0.8em"><b>Findings</b>{body}</div>'


class WebPage:
    def __init__(self, profile: Profile, port: int) -> None:
        self._server = server = _serve(port)
        self.url = f"http://{_HOST}:{server.get_port()}"
        self.scene = WebScene(server)
        gui = server.gui
        camera = server.initial_camera
        eye = np.array([3.9 * np.cos(AZIMUTH), 3.9 * np.sin(AZIMUTH), 1.4])
        camera.position = tuple(UNIT_M * eye)
        camera.look_at = (0, 0, 0.8 * UNIT_M)
        camera.fov = 0.68
        self.requests: queue.SimpleQueue[tuple[str, bool]] = queue.SimpleQueue()
        """The layers that a user has switched, and to what."""
        self._switches: dict[str, Any] = {name: gui.add_checkbox(title, False) for name, title in TITLES.items()}
        for name, switch in self._switches.items():
            switch.on_update(partial(self._on_switch, name))
        self._sending: Any = gui.add_checkbox("send cmd_vel", False)
        ranges = zip(_AXES, profile.command_min.tolist(), profile.command_max.tolist(), strict=True)
        self._sliders: list[Any] = [
            gui.add_slider(axis, low, max(high, low + 0.01), 0.01, 0.0) for axis, low, high in ranges
        ]
        gui.add_button("zero the command").on_click(lambda _: self._zero())
        self._note: Any = gui.add_text("last message", "", disabled=True, multiline=True)
        self._findings: Any = gui.add_html("")
        self._history: deque[list[float]] = deque(maxlen=_PLOTTED)
        velocities = [_series(name, color) for name, color in ARROWS.items()]
        plots = {"latent deviation": [_series("deviation", (1, 0.3, 0.2)), _series("threshold", (0.3, 0.8, 0.45))]}
        self._plots = [
            gui.add_uplot(
                (np.zeros(1),) * (1 + len(series)),
                (uplot.Series(label="s"), *series),
                title=title,
                scales={"x": uplot.Scale(time=False)},
                legend=uplot.Legend(show=False),
                height=125,
            )
            for title, series in (plots | dict.fromkeys(_AXES, velocities)).items()
        ]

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
        self._note.value = text

    def show_findings(self, readings: Readings) -> None:
        if (content := findings_html(readings)) != self._findings.content:
            self._findings.content = content

    def show_switch(self, layer: str, enabled: bool) -> None:
        if self._switches[layer].value != enabled:
            self._switches[layer].value = enabled

    def note(self, seconds: float, readings: Readings) -> None:
        """Add a frame to the plots' data."""
        if self._history and seconds < self._history[-1][0]:
            self._history.clear()
        if readings.velocities.keys() == ARROWS.keys() and (not self._history or seconds > self._history[-1][0]):
            deviation = np.nan if readings.latent is None else float(np.linalg.norm(readings.latent))
            velocities = np.array([readings.velocities[name] for name in ARROWS]).T.ravel()
            self._history.append([seconds, deviation, 1.0, *velocities])

    def plot(self) -> None:
        if self._history:
            times, *columns = np.array(self._history).T.copy()
            for plot, start, end in zip(self._plots, (0, 2, 5, 8), (2, 5, 8, 11), strict=True):
                plot.data = (times - times[-1], *columns[start:end])

    def close(self) -> None:
        self._server.stop()

    def _zero(self) -> None:
        for slider in self._sliders:
            slider.value = 0.0

    def _on_switch(self, layer: str, event: viser.GuiEvent) -> None:
        if event.client is not None:  # and not `show_switch`
            self.requests.put((layer, event.target.value))
