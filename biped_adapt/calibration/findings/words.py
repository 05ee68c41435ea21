"""Names and numbers as an owner would say them."""

import re
from collections.abc import Sequence

from biped_adapt.calibration.quantities import NINETY_PERCENT

_LONGEST_LIST = 3  # items that are named before "and 4 more"
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")


def joint_words(name: str) -> str:
    """`left_knee_joint` and `LeftKnee` are "the left knee". A code such as `LL_KFE` stays as it is."""
    parts = re.split(r"[\W_]+", _CAMEL_HUMP.sub("_", name))
    words = [part for part in parts if part.lower() not in ("", "joint")]
    if any(_is_plain_word(word) for word in words):
        return "the " + " ".join(word.lower() if word.istitle() else word for word in words)
    return f"joint {name}"


def _is_plain_word(text: str) -> bool:
    return len(text) > 2 and text.isalpha() and not text.isupper()


def listing(items: Sequence[str]) -> str:
    """Such as "a, b and c". A long list ends in "and 4 more"."""
    if len(items) > _LONGEST_LIST + 1:
        items = [*items[:_LONGEST_LIST], f"{len(items) - _LONGEST_LIST} more"]
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} and {items[-1]}"


def capitalized(text: str) -> str:
    return text[0].upper() + text[1:]


def sentence(text: str) -> str:
    return f"{capitalized(text)}."


def headline(text: str) -> str:
    return text.removeprefix("the ")


def by_sign(value: float, words: tuple[str, str]) -> str:
    """The first of the words for a negative value, and the second for a positive one."""
    negative, positive = words
    return positive if value > 0 else negative


def amount(value: float, spread: float, unit: str, digits: int = 0, lowest: float = float("-inf")) -> str:
    """With its 90% interval, such as "75% (70 to 80)". The `unit` brings its own space."""

    def written(number: float) -> str:
        rounded = round(max(number, lowest), digits) + 0.0  # the sum turns -0.0 into 0.0
        return f"{rounded:.{digits}f}"

    half_width = max(NINETY_PERCENT * spread, 10.0**-digits)
    return f"{written(value)}{unit} ({written(value - half_width)} to {written(value + half_width)})"
