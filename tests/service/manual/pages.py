"""Reads the manual's Markdown."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[3]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "docker/README.md", *sorted(DOCS.glob("*.md"))]


def read(page):
    """`page` is a path, or a name in docs/."""
    return (DOCS / page).read_text(encoding="utf-8")


def blocks(language, page):
    return re.findall(rf"^```{language}\n(.*?)^```", read(page), re.DOTALL | re.MULTILINE)


def section(page, heading):
    """Up to the next heading of any level."""
    return re.search(rf"^#+ {heading}\n(.*?)(?=^#+ |\Z)", read(page), re.DOTALL | re.MULTILINE)[1]


def rows(text):
    """The cells of every table's rows, without the headers."""
    bodies = re.findall(r"^\|[-|]+\n((?:\|.*\n)+)", text, re.MULTILINE)
    return [re.split(r"(?<!\\)\|", line)[1:-1] for body in bodies for line in body.splitlines()]


def quoted(text):
    return re.findall(r"`([^`]+)`", text)


def row_names(text):
    """What the tables in `text` describe: everything in backticks in their first column."""
    return {name for row in rows(text) for name in quoted(row[0])}
