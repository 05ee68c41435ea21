"""Shows the scene's shapes in a viser server."""

from functools import lru_cache
from typing import Any

import numpy as np
import viser
from matplotlib.font_manager import findfont
from PIL import Image, ImageDraw, ImageFont
from scipy.spatial.transform import Rotation

from biped_adapt.core.arrays import Array
from biped_adapt.display.scene import AZIMUTH
from biped_adapt.display.shapes import Kind, Shape

_POINT_SIZE = 0.4  # of a point that looks one meter wide, with the page's field of view
_BACKGROUND = (36, 38, 42)
_LINE_PX = 36
_FONT = ImageFont.truetype(findfont("DejaVu Sans"), 30)
_FACING = tuple(np.roll(Rotation.from_euler("xz", [-np.pi / 2, AZIMUTH + np.pi / 2]).as_quat(), 1).tolist())


def _bytes(colors: Any) -> Array:
    return np.round(255 * np.clip(np.asarray(colors)[..., :3], 0, 1)).astype(np.uint8)


@lru_cache(maxsize=256)
def _lettering(text: str, color: tuple[int, int, int]) -> Array:
    """Text as an RGBA picture, since viser's own labels have no color."""
    image = Image.new("RGBA", (round(_FONT.getlength(text)) + 2, _LINE_PX), (*color, 0))
    ImageDraw.Draw(image).text((1, _LINE_PX / 2), text, (*color, 255), _FONT, "lm")
    return np.asarray(image)


def _properties(shape: Shape) -> tuple[str, dict[str, Any]]:
    """The method of viser's scene that adds the shape, and its arguments."""
    points = shape.points.astype(np.float32)
    pose = {"position": tuple(shape.position.tolist()), "wxyz": tuple(shape.orientation.tolist())}
    colors = _bytes(shape.colors if len(shape.colors) else np.tile(shape.color, (len(points), 1)))
    solid = pose | {"color": tuple(_bytes(shape.color).tolist()), "opacity": shape.color[3], "cast_shadow": False}
    if shape.kind is Kind.TEXT:
        image = _lettering(shape.text, solid["color"])
        height, width = np.array(image.shape[:2]) * shape.size[2] / _LINE_PX
        style = {"render_width": width, "render_height": height, "wxyz": _FACING, "cast_shadow": False}
        return "add_image", pose | style | {"image": image, "format": "png", "receive_shadow": False}
    if shape.kind is Kind.BOX:
        return "add_box", solid | {"dimensions": shape.size}
    if shape.kind is Kind.BALL:
        return "add_icosphere", solid | {"radius": shape.size[0] / 2}
    if shape.kind is Kind.BALLS:
        style = {"point_size": _POINT_SIZE * shape.size[0], "point_shape": "circle", "precision": "float32"}
        return "add_point_cloud", pose | style | {"points": points, "colors": colors}
    colors = _bytes((colors / 255) ** 2.2)  # lines and arrows take linear light
    if shape.kind is Kind.ARROW:
        length = 0.23 * float(np.linalg.norm(points[1] - points[0]))  # as in rviz2
        style = {"shaft_radius": shape.size[0] / 2, "head_radius": shape.size[1] / 2, "head_length": length}
        return "add_arrows", pose | style | {"points": points[None], "colors": colors[0]}
    ends = np.arange(len(points))
    pairs = ends.reshape(-1, 2) if shape.kind is Kind.LINES else np.c_[ends[:-1], ends[1:]]
    return "add_line_segments", pose | {"points": points[pairs], "colors": colors[pairs], "thickness": shape.size[0]}


class WebScene:
    def __init__(self, server: viser.ViserServer) -> None:
        self._server = server
        self._shown: dict[str, tuple[str, dict[str, Any], Any]] = {}
        server.scene.set_background_image(np.full((2, 2, 3), _BACKGROUND, np.uint8), format="png")

    def show(self, shapes: dict[str, Shape]) -> None:
        """Sends only what has changed."""
        before = self._shown
        self._shown = {}
        with self._server.atomic():
            for name, shape in shapes.items():
                method, values = _properties(shape)
                last_method, last_values, handle = before.pop(name, ("", {}, None))
                if method != last_method:
                    handle = getattr(self._server.scene, method)(f"/{name}", **values)
                else:
                    for key, value in values.items():
                        last = last_values[key]
                        if not (np.array_equal(value, last) if isinstance(value, np.ndarray) else value == last):
                            setattr(handle, key, value)
                self._shown[name] = method, values, handle
            for _, _, handle in before.values():
                handle.remove()
