"""Tables without rules, known by gaps that line up. And any table as text."""

from itertools import pairwise

from warmgate.documents.parsing.pdf.pieces import Line, Passage, Style

_MOST_LINES_BETWEEN = 2


def table_end(lines: list[Line], start: int) -> int:
    """`start`, if no table begins there."""
    first = last = lines[start]
    if len(first.spans) < 2 or first.style.fixed_pitch or first.style.math:
        return start
    end, rows = start + 1, 1
    for index in range(start + 1, len(lines)):
        line = lines[index]
        if line.spans[0].rows or line.baseline - lines[index - 1].baseline > 3 * line.style.size:
            break
        if len(line.spans) > 1 and _share_a_gap(last, line):
            last, end, rows = line, index + 1, rows + 1
        elif index - end >= _MOST_LINES_BETWEEN or not _fits_a_column(last, line):
            break
    return end if rows > 2 or (rows == 2 and min(len(first.spans), len(last.spans)) > 2) else start


def rows_of(lines: list[Line]) -> list[list[str]]:
    """A row with cells missing has them empty, if the fullest row shows which."""
    fullest = max(lines, key=lambda line: len(line.spans)).spans
    limits = [(before.right + after.left) / 2 for before, after in pairwise(fullest)]
    rows = []
    for line in lines:
        row: list[str] = []
        for span in line.spans:
            while len(row) < len(limits) and min(span.right, span.left + span.style.size) > limits[len(row)]:
                if len(line.spans) == len(fullest):
                    break
                row.append("")
            row.append(span.text)
        rows.append(row)
    return rows


def table_of(rows: list[list[str]], style: Style, page: int) -> Passage:
    has_header = len(rows) > 1 and not any(
        cell.lstrip("-+($¥")[:1].isdigit() for cell in rows[0] if _is_data(cell)
    )
    lines = ["\t".join(row).rstrip() for row in rows]
    return Passage("table", lines, style, page, has_header=has_header, columns=max(map(len, rows)))


def _is_data(cell: str) -> bool:
    """A year or a period may head a column."""
    return not any(map(str.isalpha, cell)) and not (len(cell) == 4 and cell.startswith(("19", "20")))


def _share_a_gap(above: Line, below: Line) -> bool:
    gaps = [(before.right, after.left) for before, after in pairwise(above.spans)]
    index = 0
    for before, after in pairwise(below.spans):
        while index < len(gaps) - 1 and gaps[index][1] <= before.right:
            index += 1
        if min(gaps[index][1], after.left) - max(gaps[index][0], before.right) > below.style.size / 2:
            return True
    return False


def _fits_a_column(row: Line, line: Line) -> bool:
    return sum(span.left < line.right and line.left < span.right for span in row.spans) < 2
