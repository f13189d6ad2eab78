"""Tables whose cells are framed by rules, and so may hold several lines."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from warmgate.documents.parsing.pdf.lines import lines_of, spans_of
from warmgate.documents.parsing.pdf.pieces import Line, Rule, Span
from warmgate.documents.parsing.pdf.spelling import separator

_TOUCH = 3.0
_MOST_RULES = 600
_LONGEST_CELL = 1500  # characters. More are a column of a framed page.
_FIGURES = re.compile(r"[^\w]*\d[\d\W]*")
_AMOUNT = re.compile(r"-?\d{1,3}(,\d{3})+(\.\d{1,4})?")


def take_tables(words: list[Span], level: list[Rule], upright: list[Rule]) -> tuple[list[Span], list[Span]]:
    """The tables, and the words outside them."""
    tables: list[Span] = []
    level, upright = _merged(level), _merged(upright)
    if len(level) + len(upright) > _MOST_RULES:
        return tables, words
    for grid in _grids(level, upright):
        inside: list[Span] = []
        outside: list[Span] = []
        for word in words:
            (inside if grid.holds(word) else outside).append(word)
        if rows := grid.rows_of(inside):
            style, order = inside[0].style, inside[0].order
            tables.append(
                Span("", grid.left, grid.right, grid.top + style.size, style, order, rows, grid.bottom)
            )
            words = outside
    return tables, words


def _merged(rules: list[Rule]) -> list[Rule]:
    """Most programs draw a rule cell by cell."""
    in_line: list[list[Rule]] = []
    for rule in sorted(rules):
        if in_line and rule.at - in_line[-1][0].at <= _TOUCH:
            in_line[-1].append(rule)
        else:
            in_line.append([rule])
    merged = []
    for group in in_line:
        at, ((start, end), *rest) = group[0].at, sorted(rule[1:] for rule in group)
        for next_start, next_end in rest:
            if next_start > end + _TOUCH:
                merged.append(Rule(at, start, end))
                start = next_start
            end = max(end, next_end)
        merged.append(Rule(at, start, end))
    return merged


def _grids(level: list[Rule], upright: list[Rule]) -> Iterator["_Grid"]:
    groups: list[tuple[set[Rule], list[Rule]]] = []
    for post in upright:
        beams, posts = {beam for beam in level if _reaches(beam, post.at) and _reaches(post, beam.at)}, [post]
        for group in [group for group in groups if not beams.isdisjoint(group[0])]:
            groups.remove(group)
            beams |= group[0]
            posts += group[1]
        if beams:
            groups.append((beams, posts))
    return (_Grid(sorted(beams), sorted(posts)) for beams, posts in groups if len(beams) > 1)


def _reaches(rule: Rule, place: float) -> bool:
    return rule.start - _TOUCH <= place <= rule.end + _TOUCH


class _Grid:
    def __init__(self, beams: list[Rule], posts: list[Rule]) -> None:
        self._beams, self._posts = beams, posts
        self._beams_at, self._posts_at = [beam.at for beam in beams], [post.at for post in posts]
        self.left, self.right = min(beam.start for beam in beams), max(beam.end for beam in beams)
        self.top, self.bottom = min(post.start for post in posts), max(post.end for post in posts)

    def holds(self, word: Span) -> bool:
        return self.top < word.baseline <= self.bottom + 1 and self.left - 1 < word.left < self.right

    def rows_of(self, words: list[Span]) -> list[list[str]]:
        """None at all, if this is a mere frame."""
        cells: dict[float, dict[float, list[Span]]] = defaultdict(lambda: defaultdict(list))
        for word in words:
            size = word.style.size
            x, y = min(word.left + size / 2, (word.left + word.right) / 2), word.baseline - size / 3
            top = _last_before(self._beams, self._beams_at, y, x, self.top - _TOUCH)
            cells[top][_last_before(self._posts, self._posts_at, x, y, self.left - _TOUCH)].append(word)
        if len(cells) < 2 or sum(len(row) > 1 for row in cells.values()) < 2:
            return []
        rows = []
        inner = self._posts[: bisect_left(self._posts_at, self.right - _TOUCH)]
        for top, row in sorted(cells.items()):
            lefts = {post.at for post in inner if post.start - _TOUCH <= top < post.end - 2 * _TOUCH}
            rows += _rows_in([lines_of(spans_of(row.get(left, ()))) for left in sorted(lefts | row.keys())])
        return rows if all(len(cell) <= _LONGEST_CELL for row in rows for cell in row) else []


def _last_before(rules: list[Rule], places: list[float], place: float, across: float, edge: float) -> float:
    for index in range(bisect_right(places, place) - 1, -1, -1):
        if rules[index].start <= across <= rules[index].end:
            return places[index]
    return edge


def _rows_in(cells: list[list[Line]]) -> list[list[str]]:
    """One row, unless the table has no rules between its rows. Then figures stand above figures."""
    stacked = [cell for cell in cells if len(cell) > 1 and _is_stack(cell)]
    heights = {len(cell) for cell in cells if cell}
    if len(stacked) < (1 if len(heights) == 1 else 2) and (len(heights) > 1 or max(heights) < 5):
        return [[_text_of(cell) for cell in cells]]
    tallest = max(stacked or cells, key=len)
    limits = [(above.baseline + below.baseline) / 2 for above, below in pairwise(tallest)]
    rows: list[list[list[Line]]] = [[[] for _ in cells] for _ in tallest]
    for column, cell in enumerate(cells):
        for line in cell:
            rows[bisect_left(limits, line.baseline)][column].append(line)
    return [[_text_of(cell) for cell in row] for row in rows]


def _is_stack(cell: list[Line]) -> bool:
    return all(_FIGURES.fullmatch(line.text) for line in cell) and not _wrapped_amount(cell)


def _wrapped_amount(cell: list[Line]) -> str:
    """A narrow column breaks a long amount anywhere."""
    whole = "".join([line.text for line in cell])
    return whole if len(cell) > 1 and "," in cell[0].text and _AMOUNT.fullmatch(whole) else ""


def _text_of(lines: list[Line]) -> str:
    if len(lines) == 1:
        return lines[0].text
    if amount := _wrapped_amount(lines):
        return amount
    parts: list[str] = []
    for line in lines:
        parts += (separator(parts[-1], line.text), line.text) if parts else (line.text,)
    return "".join(parts)
