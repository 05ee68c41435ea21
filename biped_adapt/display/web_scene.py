"""Shows the scene's shapes in a viser server."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import viser
from matplotlib.font_manager import findfont
from PIL import Image, ImageDraw, ImageFont
from scipy.spatial.transform import Rotation

from biped_adapt.core.arrays import Array
from biped_adapt.display.panels import AZIMUTH
from biped_adapt.display.shapes import Kind, Shape

_POINT_SIZE = 0.4  # of a point that looks one meter wide, with the page's field of view
_ARROW_HEAD_SHARE = 0.23  # of an arrow's length, as in rviz2
_GAMMA = 2.2  # of sRGB
_BACKGROUND = (36, 38, 42)
_LINE_HEIGHT_PX = 36
_FONT = ImageFont.truetype(findfont("DejaVu Sans"), 30)
# The orientation (w, x, y, z) of an image that stands in the panels' plane.
_FACING_CAMERA = tuple(np.roll(Rotation.from_euler("xz", [-np.pi / 2, AZIMUTH + np.pi / 2]).as_quat(), 1).tolist())


def _rgb_bytes(colors: Any) -> Array:
    """(..., 3) from 0 to 255, of colors from 0 to 1."""
    return np.round(255 * np.clip(np.asarray(colors)[..., :3], 0, 1)).astype(np.uint8)


@lru_cache(maxsize=256)
def _text_image(text: str, color: tuple[int, int, int]) -> Array:
    """Text as an RGBA picture, since viser's own labels have no color."""
    image = Image.new("RGBA", (round(_FONT.getlength(text)) + 2, _LINE_HEIGHT_PX), (*color, 0))
    ImageDraw.Draw(image).text((1, _LINE_HEIGHT_PX / 2), text, (*color, 255), _FONT, anchor="lm")
    return np.asarray(image)


def _viser_call(shape: Shape) -> tuple[str, dict[str, Any]]:
    """The method of viser's scene that adds the shape, and its arguments."""
    if shape.kind is Kind.TEXT:
        method, arguments = _text_call(shape)
    elif shape.kind in (Kind.BOX, Kind.BALL):
        method, arguments = _solid_call(shape)
    else:
        method, arguments = _points_call(shape)
    pose = {"position": tuple(shape.position.tolist()), "wxyz": tuple(shape.orientation.tolist())}
    return method, pose | arguments


def _text_call(shape: Shape) -> tuple[str, dict[str, Any]]:
    image = _text_image(shape.text, tuple(_rgb_bytes(shape.color).tolist()))
    height_m, width_m = np.array(image.shape[:2]) * shape.size[2] / _LINE_HEIGHT_PX
    return "add_image", {
        "wxyz": _FACING_CAMERA,
        "render_width": width_m,
        "render_height": height_m,
        "cast_shadow": False,
        "image": image,
        "format": "png",
        "receive_shadow": False,
    }


def _solid_call(shape: Shape) -> tuple[str, dict[str, Any]]:
    material = {"color": tuple(_rgb_bytes(shape.color).tolist()), "opacity": shape.color[3], "cast_shadow": False}
    if shape.kind is Kind.BOX:
        return "add_box", {**material, "dimensions": shape.size}
    return "add_icosphere", {**material, "radius": shape.size[0] / 2}


def _points_call(shape: Shape) -> tuple[str, dict[str, Any]]:
    points = shape.points.astype(np.float32)
    colors = _rgb_bytes(shape.colors if len(shape.colors) else np.tile(shape.color, (len(points), 1)))
    if shape.kind is Kind.BALLS:
        return "add_point_cloud", {
            "point_size": _POINT_SIZE * shape.size[0],
            "point_shape": "circle",
            "precision": "float32",
            "points": points,
            "colors": colors,
        }

    colors = _rgb_bytes((colors / 255) ** _GAMMA)  # lines and arrows take linear light
    if shape.kind is Kind.ARROW:
        return "add_arrows", {
            "shaft_radius": shape.size[0] / 2,
            "head_radius": shape.size[1] / 2,
            "head_length": _ARROW_HEAD_SHARE * float(np.linalg.norm(points[1] - points[0])),
            "points": points[None],
            "colors": colors[0],
        }

    indices = np.arange(len(points))
    segments = indices.reshape(-1, 2) if shape.kind is Kind.LINES else np.c_[indices[:-1], indices[1:]]
    return "add_line_segments", {"points": points[segments], "colors": colors[segments], "thickness": shape.size[0]}


class _Shown(NamedTuple):
    method: str
    arguments: dict[str, Any]
    handle: Any


def _is_same(value: Any, other: Any) -> bool:
    return bool(np.array_equal(value, other) if isinstance(value, np.ndarray) else value == other)


class WebScene:
    def __init__(self, server: viser.ViserServer) -> None:
        self._server = server
        self._shown: dict[str, _Shown] = {}
        server.scene.set_background_image(np.full((2, 2, 3), _BACKGROUND, np.uint8), format="png")

    def show(self, shapes: dict[str, Shape]) -> None:
        """Replaces all shapes by these. Only what has changed is sent to the browsers."""
        previous = self._shown
        self._shown = {}
        with self._server.atomic():
            for name, shape in shapes.items():
                self._shown[name] = self._add_or_update(name, shape, previous.pop(name, None))
            for gone in previous.values():
                gone.handle.remove()

    def _add_or_update(self, name: str, shape: Shape, before: _Shown | None) -> _Shown:
        method, arguments = _viser_call(shape)
        if before is None or before.method != method:
            handle = getattr(self._server.scene, method)(f"/{name}", **arguments)  # it replaces any of that name
            return _Shown(method, arguments, handle)

        for key, value in arguments.items():
            if not _is_same(value, before.arguments[key]):
                setattr(before.handle, key, value)
        return _Shown(method, arguments, before.handle)
