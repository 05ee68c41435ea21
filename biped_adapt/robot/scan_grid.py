"""Where a height scan's points are. A scan is (B, N): the height of its link above the ground at each point, in m."""

from dataclasses import dataclass

import numpy as np
import pinocchio as pin

from biped_adapt.core import rotations
from biped_adapt.core.arrays import Array
from biped_adapt.robot.description import link_frame, load_model, named_frame, q_indices
from biped_adapt.robot.profile import Profile
from biped_adapt.robot.signals import RobotState


@dataclass(frozen=True)
class Viewpoint:
    """From where a scan is taken, in odom."""

    link_w: Array  # (B, 3)
    yaw: Array  # (B,) of the link
    soles_w: Array  # (B, 2, 3) the middle of each sole, at the height of its lowest point

    def to_world(self, points: Array) -> Array:
        """(B, N, 2) from points in the scan's own axes, which may be (N, 2)."""
        turned = (points[..., 0] + 1j * points[..., 1]) * np.exp(1j * self.yaw)[:, None]
        return self.link_w[:, None, :2] + np.stack([turned.real, turned.imag], axis=-1)

    def from_world(self, points_w: Array) -> Array:
        """The reverse of `to_world`."""
        away = points_w[..., :2] - self.link_w[:, None, :2]
        turned = (away[..., 0] + 1j * away[..., 1]) * np.exp(-1j * self.yaw)[:, None]
        return np.stack([turned.real, turned.imag], axis=-1)

    @property
    def above_feet(self) -> Array:
        """(B, 1) what every point of a scan is on ground that is level with the lower foot."""
        return self.link_w[:, 2:] - self.soles_w[..., 2].min(axis=1, keepdims=True)


class ScanGrid:
    """As an image, a scan has a row for each y and a column for each x, whatever the policy's order is."""

    def __init__(self, profile: Profile) -> None:
        term = profile.scan_term
        assert term is not None and term.grid is not None, "only a policy that sees has a scan"
        grid = term.grid
        self.resolution_m = grid.resolution_m
        self.shape = grid.counts[::-1]
        """Of the image."""
        self.corner = np.subtract(grid.center_m, np.divide(grid.size_m, 2))
        """(2,) the back right point."""
        self._x_fastest = grid.order == "x_fastest"

        rows, columns = np.indices(self.shape)
        self.points = self.corner + grid.resolution_m * self.from_image(np.stack([columns, rows])).T
        """(N, 2) in the policy's order."""
        self.places = self.to_image(np.arange(len(self.points))[None])[0]
        """The index in a scan of each cell of the image."""

        model = load_model(profile)
        self._model = model
        self._data = model.createData()
        self._q_indices = q_indices(model, profile)
        link = named_frame(model, profile, term.frame or profile.file.base_link)
        self._frames = [link, *(link_frame(model, profile, foot.link) for foot in profile.feet)]
        self._soles = [np.array(foot.sole_m) for foot in profile.feet]

    def to_image(self, scan: Array) -> Array:
        """(B, Y, X) from (B, N)."""
        if self._x_fastest:
            return scan.reshape(len(scan), *self.shape)
        return scan.reshape(len(scan), *self.shape[::-1]).swapaxes(1, 2)

    def from_image(self, image: Array) -> Array:
        """(B, N) from (B, Y, X)."""
        if not self._x_fastest:
            image = image.swapaxes(1, 2)
        return image.reshape(len(image), -1)

    def viewpoint(self, state: RobotState, ahead_s: float = 0.0) -> Viewpoint:
        """With the link where it will be after `ahead_s`. A state without a position is taken to be in the origin."""
        base = rotations.matrix(state.orientation)
        base_w = np.nan_to_num(state.base_position_w)
        frames_b = self._frames_b(state.position)
        rotations_w = base[:, None] @ frames_b[..., :3, :3]
        positions_w = base_w[:, None] + rotations.rotate(base[:, None], frames_b[..., :3, 3])

        soles_w = np.empty((len(base), 2, 3))
        for side, sole in enumerate(self._soles):
            foot = 1 + side  # the link comes first
            corners_w = positions_w[:, foot, None] + sole @ rotations_w[:, foot].swapaxes(1, 2)
            soles_w[:, side, :2] = corners_w[..., :2].mean(axis=1)
            soles_w[:, side, 2] = corners_w[..., 2].min(axis=1)

        link_w = positions_w[:, 0]
        yaw = rotations.heading(rotations_w[:, 0])
        if ahead_s:
            link_w = link_w + ahead_s * rotations.rotate(base, state.linear_velocity_b)
            yaw = yaw + ahead_s * rotations.rotate(base, state.angular_velocity_b)[:, 2]
        return Viewpoint(link_w, yaw, soles_w)

    def level(self, viewpoint: Viewpoint) -> Array:
        """The scan of ground that is level with the feet."""
        return np.repeat(viewpoint.above_feet, len(self.points), axis=1)

    def _frames_b(self, position: Array) -> Array:
        """(B, 3, 4, 4) of the link and both feet."""
        q = pin.neutral(self._model)
        poses = np.empty((len(position), len(self._frames), 4, 4))
        for row, angles in enumerate(position):
            q[self._q_indices] = angles
            pin.forwardKinematics(self._model, self._data, q)
            poses[row] = [
                pin.updateFramePlacement(self._model, self._data, frame).homogeneous for frame in self._frames
            ]
        return poses
