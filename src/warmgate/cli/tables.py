"""Columns of text."""

from collections.abc import Sequence

from warmgate.cli.client import printable


def print_table(heads: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    cells = [heads, *([" ".join(printable(str(cell)).split()) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
