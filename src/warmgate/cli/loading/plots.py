"""Line plots as inline SVG. Their colours come from the page's style sheet."""

from collections.abc import Callable, Mapping, Sequence
from html import escape
from itertools import groupby
from math import floor, log10

_WIDTH, _HEIGHT = 520, 270
_LEFT, _RIGHT, _TOP, _BOTTOM = 66, 20, 14, 44
_MOST_DOTS = 30

Points = Sequence[tuple[float, float | None]]


def plot(
    title: str,
    series: Mapping[str, Points],
    x_title: str,
    x_marks: Mapping[float, str],
    y_text: Callable[[float], str],
) -> str:
    """Empty if there is nothing to draw. A line is broken where a value is None."""
    known = [(x, y) for points in series.values() for x, y in points if y is not None]
    if not known:
        return ""
    x_end = max(*x_marks, *(x for x, _ in known)) or 1
    y_marks = _round_marks(max(y for _, y in known))
    floor_y = _HEIGHT - _BOTTOM

    def across(x: float) -> float:
        return round(_LEFT + x / x_end * (_WIDTH - _LEFT - _RIGHT), 1)

    def down(y: float) -> float:
        return round(floor_y - y / y_marks[-1] * (floor_y - _TOP), 1)

    parts = [f'<text x="{across(x_end / 2)}" y="{_HEIGHT - 4}" text-anchor="middle">{escape(x_title)}</text>']
    for y in y_marks:
        parts.append(f'<path class="grid" d="M{_LEFT} {down(y)}H{_WIDTH - _RIGHT}"/>')
        parts.append(f'<text x="{_LEFT - 8}" y="{down(y) + 4}" text-anchor="end">{escape(y_text(y))}</text>')
    for x, label in x_marks.items():
        parts.append(f'<path class="grid" d="M{across(x)} {_TOP}V{floor_y + 4}"/>')
        parts.append(f'<text x="{across(x)}" y="{floor_y + 19}" text-anchor="middle">{escape(label)}</text>')
    for number, (name, points) in enumerate(series.items()):
        for _, stretch in groupby(points, key=lambda point: point[1] is None):
            places = [(across(x), down(y), y) for x, y in stretch if y is not None]
            line = " ".join(f"{x},{y}" for x, y, _ in places)
            parts.append(f'<polyline class="s{number}" points="{line}"/>' if places else "")
            parts += [
                f'<circle class="s{number}" cx="{x}" cy="{y}" r="3">'
                f"<title>{escape(name)}: {escape(y_text(value))}</title></circle>"
                for x, y, value in places
                if len(points) <= _MOST_DOTS or len(places) == 1
            ]
    legend = "".join(f'<span class="s{number}">{escape(name)}</span>' for number, name in enumerate(series))
    return (
        f"<figure><figcaption><b>{escape(title)}</b>{legend}</figcaption>"
        f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{escape(title)}">'
        f"{''.join(parts)}</svg></figure>"
    )


def _round_marks(highest: float) -> list[float]:
    highest = highest or 1
    power = 10.0 ** floor(log10(highest / 5))
    step = next(power * factor for factor in (1, 2, 5, 10, 20) if power * factor * 5 >= highest)
    return [step * at for at in range(6) if step * (at - 1) < highest]
