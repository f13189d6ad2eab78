"""Reads labelled pairs of questions from JSON lines, a JSON array, CSV or TSV, whatever the file is named."""

import csv
import io
import json
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path

from warmgate.core.errors import SetupError
from warmgate.core.text_files import read_text_file
from warmgate.core.units import MB

MAX_FILE_BYTES = 64 * MB
MAX_PAIRS = 500_000
MAX_QUESTION_CHARS = 100_000
_MAX_LINES_TO_HEADER = 20

_STEMS = (
    "",
    "q",
    "s",
    "question",
    "sentence",
    "sent",
    "text",
    "query",
    "prompt",
    "问题",
    "问句",
    "句子",
    "文本",
)
_FIRST = frozenset(stem + end for stem in _STEMS for end in "a1一") - {"1"} | {"first", "left"}
_SECOND = frozenset(stem + end for stem in _STEMS for end in "b2二") - {"2"} | {"second", "right"}
_LABEL = frozenset(
    {"label", "labels", "goldlabel", "标签", "标注"}
    | {
        start + word
        for start in ("", "is")
        for word in ("same", "duplicate", "match", "similar", "paraphrase")
    }
    | {start + word for start in ("", "是否") for word in ("相同", "相似", "重复", "匹配", "同义", "一致")}
)
_KINDS = ("kind", "category", "type", "类型", "类别", "分类")
_SAME = frozenset({"true", "t", "1", "yes", "y", "same", "duplicate", "是", "对", "真", "相同", "相似"})
_DIFFERENT = frozenset(
    {"false", "f", "0", "no", "n", "different", "否", "错", "假", "不是", "不同", "不相似"}
)
_NAMES_HINT = "name them a, b and same (or question1, question2 and is_duplicate)"

_SPACE = re.compile(r"[\s\ufeff]*")
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t]*(?:\r\n|\r|\n)', re.IGNORECASE)
_EMPTY_DECIMALS = re.compile(r"(?<=^[01])(?:[.,]0+)?(?:e\+?0+)?$")
_DAMAGE = re.compile(r"[\0\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class Pair:
    a: str
    b: str
    same: bool
    kind: str | None = None


@dataclass(frozen=True, slots=True)
class _Columns:
    a: int
    b: int
    same: int
    kind: int | None
    width: int


class _LineError(Exception):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"line {line}: {cause}")
        self.line = line


def read_pairs(path: Path) -> list[Pair]:
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers", ".parquet"):
        raise SetupError(f"Cannot read {path}: save it as CSV or JSON lines")
    text = read_text_file(path, MAX_FILE_BYTES)
    try:
        is_json = text.startswith(("{", "["), _after_space(text, 0))
        pairs = _limited(_json_pairs(text)) if is_json else _table_pairs(text)
    except _LineError as error:
        raise SetupError(f"Cannot read {path}, {error}") from None
    if not pairs:
        raise SetupError(f"Cannot read {path}: it holds no pairs")
    if len(pairs) > MAX_PAIRS:
        raise SetupError(f"Cannot read {path}: it holds over {MAX_PAIRS:,} pairs; use a sample")
    return pairs


def _limited(pairs: Iterable[Pair]) -> list[Pair]:
    return list(islice(pairs, MAX_PAIRS + 1))


def _after_space(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position


def _json_pairs(text: str) -> Iterator[Pair]:
    """Objects are decoded one by one, in an array too, so that each has a line number."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    # Fields stay a list, since a dict would hide a repeated name.
    decoder = json.JSONDecoder(object_pairs_hook=list, parse_int=float)
    position = _after_space(text, 0)
    is_array = text[position] == "["
    position = _after_space(text, position + is_array)
    line, counted = 1, 0
    while True:
        line, counted = line + text.count("\n", counted, position), position
        if position == len(text) or (is_array and text[position] == "]"):
            break
        if text[position] != "{":
            raise _LineError(line, 'expected an object such as {"a": "...", "b": "...", "same": true}')
        try:
            fields, position = decoder.raw_decode(text, position)
        except json.JSONDecodeError as error:
            cause = f"the object is not valid JSON ({error.msg}: line {error.lineno}, column {error.colno})"
            raise _LineError(line, cause) from None
        except RecursionError:
            raise _LineError(line, "the object is nested too deeply") from None
        columns = _columns([name for name, _ in fields], line)
        yield _pair([value for _, value in fields], columns, line)
        position = _after_space(text, position)
        position = _after_space(text, position + text.startswith(",", position))
    if is_array and position == len(text):
        raise _LineError(line, "the array has no closing ]; the file may be cut short")
    if is_array and _after_space(text, position + 1) < len(text):
        raise _LineError(line, "there is more after the array's closing ]")


def _table_pairs(text: str) -> list[Pair]:
    declared = _SEPARATOR_LINE.match(text)
    lines = io.StringIO(text, newline="").readlines()
    if declared:
        lines[0] = "\n"
    if not any(line.strip() for line in lines):
        return []
    table = _find_table(lines, declared[1] if declared else "\t,;|")
    if table.separator != "\t":
        return _limited(table.pairs(lines, is_quoted=True))
    # Spreadsheets quote their TSV, and data sets do not: there an opening quote would swallow later lines.
    readings, errors = [], []
    for is_quoted in (True, False):
        try:
            readings.append(_limited(table.pairs(lines, is_quoted)))
        except _LineError as error:
            errors.append(error)
    if not readings:
        raise max(errors, key=lambda error: error.line)
    return max(readings, key=len)


@dataclass(frozen=True, slots=True)
class _Table:
    separator: str
    is_padded: bool
    lines_before: int
    columns: _Columns

    def pairs(self, lines: list[str], is_quoted: bool) -> Iterator[Pair]:
        rows = csv.reader(
            islice(lines, self.lines_before, None),
            delimiter=self.separator,
            quoting=csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE,
            skipinitialspace=self.is_padded,
            strict=True,
        )
        line = self.lines_before + 1
        try:
            for cells in rows:
                if _filled(cells[self.columns.width :]):
                    cause = f"{len(cells)} cells for {self.columns.width} columns"
                    raise _LineError(line, f"{cause}; put quotes around text that holds {self.separator!r}")
                if _filled(cells):
                    yield _pair(cells, self.columns, line)
                line = self.lines_before + rows.line_num + 1
        except csv.Error as error:
            raise _LineError(line, f"a quote is out of place, or a cell is too long ({error})") from None


def _filled(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _find_table(lines: list[str], separators: str) -> _Table:
    """Pass over titles to the header, or to a first row of two questions and a label."""
    passed_over: _LineError | None = None
    for number, line in enumerate(lines[:_MAX_LINES_TO_HEADER], 1):
        if passed_over and line.lstrip().startswith(("{", "[")):
            raise _LineError(passed_over.line, "remove what comes before the JSON")
        start = line[:MAX_QUESTION_CHARS]
        splits = {each: next(csv.reader([start], delimiter=each), []) for each in separators}
        for separator, cells in sorted(splits.items(), key=lambda split: -len(split[1])):
            names = {_folded(cell) for cell in cells}
            if names & _FIRST and names & _SECOND and not _is_bare_pair(cells):
                is_padded = f"{separator} " in line
                return _Table(separator, is_padded, number, _columns(cells, number))
        for separator, cells in splits.items():
            if _is_bare_pair(cells):
                # With no header, an earlier line may be a damaged pair.
                if passed_over:
                    raise passed_over
                return _Table(separator, False, number - 1, _Columns(0, 1, 2, None, 3))
        # A row this wide may be a pair, so it is not passed over as a title.
        if any(_filled(cells) > 2 for cells in splits.values()):
            raise _no_header(number, line)
        if line.strip() and passed_over is None:
            passed_over = _no_header(number, line)
    raise passed_over or _no_header(1, lines[0])


def _no_header(number: int, line: str) -> _LineError:
    return _LineError(number, f"{line.strip()[:80]!r} does not name the columns; {_NAMES_HINT}")


def _is_bare_pair(cells: Sequence[str]) -> bool:
    return len(cells) == 3 and _label(cells[2]) is not None and _folded(cells[2]) not in _LABEL


@lru_cache(maxsize=256)
def _folded(name: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold()))


def _columns(names: Sequence[str], line: int) -> _Columns:
    folded = [_folded(name) for name in names]
    found = []
    for role, aliases in (("first question", _FIRST), ("second question", _SECOND), ("label", _LABEL)):
        places = [place for place, name in enumerate(folded) if name in aliases]
        if not places:
            raise _LineError(line, f"no {role} among the fields {', '.join(names)[:120]!r}; {_NAMES_HINT}")
        if len(places) > 1:
            both = f"{names[places[0]][:40]!r} and {names[places[1]][:40]!r}"
            raise _LineError(line, f"both {both} could be the {role}; rename one")
        found.append(places[0])
    kind = next((folded.index(name) for name in _KINDS if name in folded), None)
    return _Columns(found[0], found[1], found[2], kind, len(names))


def _pair(values: Sequence[object], columns: _Columns, line: int) -> Pair:
    if len(values) <= max(columns.a, columns.b, columns.same):
        raise _LineError(line, f"only {len(values)} of the {columns.width} cells are there")
    a, b = _question(values[columns.a], "first", line), _question(values[columns.b], "second", line)
    same = _label(values[columns.same])
    if same is None:
        shown = repr(values[columns.same])[:40]
        raise _LineError(line, f"the label is {shown}; write true or false, 1 or 0, yes or no, 是 or 否")
    kind = values[columns.kind] if columns.kind is not None and columns.kind < len(values) else None
    if isinstance(kind, float):
        kind = f"{kind:.15g}"
    if kind is not None and (not isinstance(kind, str) or _DAMAGE.search(kind)):
        raise _LineError(line, "the kind is not text")
    return Pair(a, b, same, (kind or "").strip() or None)


def _question(value: object, which: str, line: int) -> str:
    if not isinstance(value, str) or not value.strip():
        raise _LineError(line, f"the {which} question is empty or not text")
    if len(value) > MAX_QUESTION_CHARS:
        raise _LineError(line, f"the {which} question is over {MAX_QUESTION_CHARS:,} characters")
    if _DAMAGE.search(value):
        raise _LineError(line, f"the {which} question holds a NUL or half a surrogate pair")
    return value


def _label(value: object) -> bool | None:
    word = _EMPTY_DECIMALS.sub("", unicodedata.normalize("NFKC", str(value)).strip().casefold())
    return True if word in _SAME else False if word in _DIFFERENT else None
