"""Keeps a name in a CSV file from being run as a formula by the spreadsheet that opens it."""

import re

# A spreadsheet skips leading blanks, and in East Asian locales it takes the full-width signs too.
_FORMULA = re.compile(r"'*(\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r\n])")


def text_cell(text: str) -> str:
    """With an apostrophe before anything that starts like a formula. Only for text: numbers must stay numbers."""
    return f"'{text}" if _FORMULA.match(text) else text


def cell_text(cell: str) -> str:
    """The inverse of `text_cell`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell
