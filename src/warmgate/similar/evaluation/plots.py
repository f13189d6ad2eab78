"""Recall against wrong hits, for a terminal and as an SVG image.

Wrong hits are on a square-root scale, since the choices that matter lie within the first few percent.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from html import escape
from math import sqrt

from warmgate.similar.evaluation.scores import Point, Scores, Tally

_WRONG_TICKS = (0, 0.01, 0.03, 0.1, 0.2, 0.3, 0.5, 0.75, 1)
_RECALL_TICKS = (0, 0.25, 0.5, 0.75, 1)
_WRONG_AXIS = "wrong hits, as a share of hits (square-root scale)"
_CURVE_NAMES = ("tiers with guards, by threshold", "plain cosine, by threshold")
_COLUMNS, _ROWS = 64, 16
_LEFT, _TOP, _WIDTH, _HEIGHT = 64, 76, 480, 360
_LABEL_HEIGHT = 38
_STYLE = """
svg{font:13px system-ui,'DejaVu Sans',sans-serif}
text{fill:#1f2328}.page{fill:#fff}.grid{stroke:#d8dee4}.leader{stroke:#8c959f;stroke-dasharray:1 3}
polyline{fill:none;stroke-width:2;stroke-linejoin:round}polyline.plain{stroke-dasharray:6 4}
.guarded{stroke:#0969da}.plain{stroke:#bc4c00}circle{fill:#fff;stroke-width:2.5}
@media(prefers-color-scheme:dark){
text{fill:#e6edf3}.page,circle{fill:#0d1117}.grid{stroke:#30363d}.guarded{stroke:#58a6ff}.plain{stroke:#f0883e}}
"""


@dataclass(frozen=True, slots=True)
class _Mark:
    name: str
    symbol: str
    style: str
    tally: Tally

    @property
    def figures(self) -> str:
        if not self.tally.served:
            return "no hits"
        recall = "-" if self.tally.recall is None else f"{self.tally.recall:.1%}"
        return f"{recall} recall, {self.tally.wrong_share:.1%} wrong"


class _Axes:
    """Places a tally in the unit square, whose right edge is the first tick that leaves nothing out."""

    def __init__(self, scores: Scores) -> None:
        tallies = [point.tally for point in scores.guarded_curve + scores.plain_curve]
        worst = max(tally.wrong_share or 0 for tally in (*tallies, *scores.tiers.values()))
        self._edge = next(tick for tick in _WRONG_TICKS if tick >= max(worst, 0.1))
        self.ticks = [(sqrt(tick / self._edge), f"{tick:.0%}") for tick in _WRONG_TICKS if tick <= self._edge]

    def place(self, tally: Tally) -> tuple[float, float]:
        return sqrt((tally.wrong_share or 0) / self._edge), tally.recall or 0


def _marks(scores: Scores) -> list[_Mark]:
    tiers = [_Mark(name, name[0].upper(), "guarded", tally) for name, tally in scores.tiers.items()]
    return tiers + [_Mark(name, name[-1], "plain", tally) for name, tally in scores.plain.items()]


def text_plot(scores: Scores) -> str:
    """ASCII, within 80 columns."""
    axes, marks = _Axes(scores), _marks(scores)
    grid = [[" "] * (_COLUMNS + 1) for _ in range(_ROWS + 1)]

    def cell(tally: Tally) -> tuple[int, int]:
        x, y = axes.place(tally)
        return round(y * _ROWS), round(x * _COLUMNS)

    for symbol, curve in ((".", scores.plain_curve), ("*", scores.guarded_curve)):
        for row, column in {cell(point.tally) for point in curve}:
            grid[row][column] = symbol
    shown: dict[tuple[int, int], str] = {}
    legend = []
    for mark in marks:
        row, column = cell(mark.tally)
        grid[row][column] = symbol = shown.setdefault((row, column), mark.symbol)
        hidden = "" if symbol == mark.symbol else f" (under {symbol})"
        legend.append(f"  {mark.symbol} {mark.name:<11} {mark.figures}{hidden}")
    if scores.plain_curve:
        legend.append(f"  * {_CURVE_NAMES[0]}   . {_CURVE_NAMES[1]}")
    lines = ["recall"]
    for row in range(_ROWS, -1, -1):
        label = f"{row / _ROWS:.0%}" if row / _ROWS in _RECALL_TICKS else ""
        lines.append(f"{label:>5} |{''.join(grid[row])}".rstrip())
    rule, labels = "", ""
    for x, label in axes.ticks:
        rule = rule.ljust(round(x * _COLUMNS), "-") + "+"
        labels = labels.ljust(round(x * _COLUMNS)) + label
    return "\n".join([*lines, *(" " * 7 + each for each in (rule, labels, _WRONG_AXIS)), "", *legend])


def svg_plot(scores: Scores, title: str = "Recall against wrong hits") -> str:
    axes = _Axes(scores)
    title = escape("".join(filter(str.isprintable, title))[:70])
    width, height = _LEFT + _WIDTH + 250, _TOP + _HEIGHT + 60
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" role="img">',
        f"<title>{title}</title><style>{_STYLE}</style>",
        f'<rect class="page" width="{width}" height="{height}"/>',
        _text(_LEFT, 28, title, ' font-size="16" font-weight="bold"'),
        *_svg_axes(axes),
        *_svg_curve(axes, scores.plain_curve, "plain", _CURVE_NAMES[1], _LEFT + 270),
        *_svg_curve(axes, scores.guarded_curve, "guarded", _CURVE_NAMES[0], _LEFT),
        *_svg_marks(axes, _marks(scores)),
        "</svg>\n",
    ]
    return "\n".join(parts)


def _pixel(x: float, y: float) -> tuple[int, int]:
    return _LEFT + round(x * _WIDTH), _TOP + round((1 - y) * _HEIGHT)


def _text(x: int, y: int, words: str, attributes: str = "") -> str:
    return f'<text x="{x}" y="{y}"{attributes}>{words}</text>'


def _line(style: str, *pixels: tuple[int, int]) -> str:
    points = " ".join(f"{x},{y}" for x, y in pixels)
    width = ' style="stroke-width:1"' if style in ("grid", "leader") else ""
    return f'<polyline class="{style}"{width} points="{points}"/>'


def _svg_axes(axes: _Axes) -> Iterable[str]:
    middle, bottom = ' text-anchor="middle"', _TOP + _HEIGHT
    for x, label in axes.ticks:
        yield _line("grid", _pixel(x, 0), _pixel(x, 1))
        yield _text(_pixel(x, 0)[0], bottom + 22, label, middle)
    for y in _RECALL_TICKS:
        yield _line("grid", _pixel(0, y), _pixel(1, y))
        yield _text(_LEFT - 10, _pixel(0, y)[1] + 4, f"{y:.0%}", ' text-anchor="end"')
    yield _text(_LEFT + _WIDTH // 2, bottom + 46, _WRONG_AXIS, middle)
    yield _text(-(_TOP + _HEIGHT // 2), 18, "recall", f'{middle} transform="rotate(-90)"')


def _svg_curve(axes: _Axes, curve: list[Point], style: str, name: str, key_x: int) -> Iterable[str]:
    if curve:
        # Each pixel once, so that the file's size does not follow the number of pairs.
        yield _line(style, *dict.fromkeys(_pixel(*axes.place(point.tally)) for point in curve))
        yield _line(style, (key_x, 52), (key_x + 26, 52))
        yield _text(key_x + 32, 56, name)


def _svg_marks(axes: _Axes, marks: list[_Mark]) -> Iterable[str]:
    """Labels stand in a column beside the plot, each as near its point's height as the others allow."""
    placed = sorted(((_pixel(*axes.place(mark.tally)), mark) for mark in marks), key=lambda each: -each[0][1])
    edge, level = _LEFT + _WIDTH, _TOP + _HEIGHT + _LABEL_HEIGHT
    for index, ((x, y), mark) in enumerate(placed):
        room_above = _TOP + (len(placed) - 1 - index) * _LABEL_HEIGHT
        level = max(min(y, level - _LABEL_HEIGHT), room_above)
        yield _line("leader", (x, y), (edge, y), (edge + 24, level))
        yield f'<circle class="{mark.style}" cx="{x}" cy="{y}" r="5"/>'
        yield _text(edge + 30, level, mark.name, ' font-weight="bold"')
        yield _text(edge + 30, level + 16, mark.figures)
