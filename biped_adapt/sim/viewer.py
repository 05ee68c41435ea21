"""MuJoCo's own window on a running plant."""

import os
import sys
import time

import mujoco

from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.sim.plant import Plant
from biped_adapt.sim.world import build_model

_FRAME_S = 1 / 30  # of wall time between two pictures


def require_display() -> None:
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        raise BipedAdaptError("MuJoCo's viewer needs a display, and DISPLAY is not set")


class Viewer:
    """Shows a copy of the first robot, so that nothing done in the window reaches the simulation."""

    def __init__(self, plant: Plant) -> None:
        require_display()
        import mujoco.viewer

        self._plant = plant
        self._shown_at = 0.0
        self._model = build_model(plant.profile, plant.active[0], plant.timestep, painted=True)
        self._data = mujoco.MjData(self._model)
        self._window = mujoco.viewer.launch_passive(self._model, self._data, show_left_ui=False, show_right_ui=False)
        with self._window.lock():
            camera = self._window.cam
            camera.type = mujoco.mjtCamera.mjCAMERA_TRACKING
            camera.trackbodyid = plant.nominal.body(plant.profile.file.base_link).id
            camera.distance = 4 * plant.standing_height
            camera.elevation = -15

    def update(self) -> None:
        if time.monotonic() - self._shown_at >= _FRAME_S and self._window.is_running():
            self._shown_at = time.monotonic()
            with self._window.lock():
                self._data.qpos[:] = self._plant.state[0, 1 : 1 + self._model.nq]
                mujoco.mj_fwdPosition(self._model, self._data)
            self._window.sync()

    def close(self) -> None:
        self._window.close()
