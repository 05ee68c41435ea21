"""Draws a user's names in a Matplotlib figure as they were written."""

from functools import cache

from matplotlib.font_manager import findfont, fontManager, get_font
from noto_cjk_sans_jp_regular import FONT_PATH


@cache
def name_fonts() -> tuple[str, ...]:
    """A `fontfamily`: Matplotlib's own, and then one for Japanese, Chinese and Korean, which that lacks."""
    fontManager.addfont(str(FONT_PATH))
    return "DejaVu Sans", get_font(str(FONT_PATH)).family_name


def printable(name: str) -> str:
    """A name as Matplotlib can draw it: `$` is escaped, and a character that `name_fonts` lack becomes `<U+0E17>`."""
    fonts = [get_font(findfont(family)) for family in name_fonts()]

    def drawn(character: str) -> str:
        code = ord(character)
        return character if any(font.get_char_index(code) for font in fonts) else f"<U+{code:04X}>"

    return "".join(map(drawn, name)).replace("$", r"\$")
