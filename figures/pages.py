"""Puts a table between its marks in a page of the docs."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

Row = Sequence[object]


def table(head: Row, rows: Iterable[Row]) -> str:
    lines = ["| " + " | ".join(map(str, row)) + " |" for row in (head, *rows)]
    return "\n".join([lines[0], "|---" * len(head) + "|", *lines[1:]])


def place(docs: Path, name: str, text: str) -> None:
    marked = re.compile(rf"(<!-- make figures: {name} -->\n).*?(<!-- end -->)", re.DOTALL)
    pages = [page for page in docs.glob("*.md") if marked.search(page.read_text(encoding="utf-8"))]
    if len(pages) != 1:
        raise LookupError(f"{len(pages)} pages in {docs} have a place for the table {name}")
    pages[0].write_text(marked.sub(lambda found: f"{found[1]}{text}\n{found[2]}", pages[0].read_text("utf-8")), "utf-8")
