"""Names and numbers as an owner would say them."""

import re
from collections.abc import Sequence

from biped_adapt.calibration.quantities import NINETY_PERCENT

_LONGEST_LIST = 3
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")


def joint_words(name: str) -> str:
    """`left_knee_joint` and `LeftKnee` are "the left knee". A code such as `LL_KFE` stays as it is."""
    words = [word for word in re.split(r"[\W_]+", _CAMEL_HUMP.sub("_", name)) if word.lower() not in ("", "joint")]
    if any(len(word) > 2 and word.isalpha() and not word.isupper() for word in words):
        return "the " + " ".join(word.lower() if word.istitle() else word for word in words)
    return f"joint {name}"


def listing(items: Sequence[str]) -> str:
    """Such as "a, b and c". A long list ends in "and 4 more"."""
    if len(items) > _LONGEST_LIST + 1:
        items = [*items[:_LONGEST_LIST], f"{len(items) - _LONGEST_LIST} more"]
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} and {items[-1]}"


def sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."


def headline(text: str) -> str:
    return text.removeprefix("the ")


def amount(value: float, spread: float, unit: str, digits: int = 0, lowest: float = float("-inf")) -> str:
    """With its 90% interval, such as "75% (70 to 80)". The `unit` brings its own space."""
    reach = max(NINETY_PERCENT * spread, 10.0**-digits)
    low, middle, high = (round(max(value + side * reach, lowest), digits) + 0.0 for side in (-1, 0, 1))
    return f"{middle:.{digits}f}{unit} ({low:.{digits}f} to {high:.{digits}f})"
