"""The tables that `make figures` writes into the docs."""

import re

import pytest

from figures.measure import ROOT
from figures.pages import place, table
from figures.tables import TABLES


def test_each_table_has_one_place_in_the_docs_and_is_filled():
    pages = "".join(page.read_text(encoding="utf-8") for page in (ROOT / "docs").glob("*.md"))
    assert sorted(re.findall(r"<!-- make figures: (\w+) -->\n\|", pages)) == sorted(TABLES)


def test_a_table_replaces_only_what_is_between_its_marks(tmp_path):
    text = "a\n<!-- make figures: one -->\n{}\n<!-- end -->\nb\n<!-- make figures: two -->\nkept\n<!-- end -->\n"
    (page := tmp_path / "page.md").write_text(text.format("old"))
    place(tmp_path, "one", table(["x", "\\1"], [[1, 2]]))
    assert page.read_text() == text.format("| x | \\1 |\n|---|---|\n| 1 | 2 |")
    with pytest.raises(LookupError, match="three"):
        place(tmp_path, "three", "")
