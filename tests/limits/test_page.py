"""docs/limits.md names only tests that exist, and all of those in this folder."""

import re
from pathlib import Path

TESTS = Path(__file__).parents[1]
PAGE = (TESTS.parent / "docs" / "limits.md").read_text()
NAMED = set(re.findall(r"`([\w/]+\.py)::(\w+)`", PAGE))


def defined_in(file):
    return re.findall(r"^(?:async )?def (test_\w+)\(", (TESTS / file).read_text(), re.MULTILINE)


def test_every_named_test_exists():
    assert len(re.findall(r"\.py::", PAGE)) == len(re.findall(r"`[\w/]+\.py::\w+`", PAGE))
    assert {(file, name) for file, name in NAMED if name not in defined_in(file)} == set()


def test_every_row_names_a_test():
    rows = re.findall(r"^\| .*\|$", PAGE, re.MULTILINE)
    assert rows
    assert [row for row in rows if not (row.endswith("| Test |") or ".py::" in row)] == []


def test_every_test_of_a_limit_is_named():
    files = [f"limits/{each.name}" for each in TESTS.glob("limits/test_*.py") if each != Path(__file__)]
    assert {(file, name) for file in files for name in defined_in(file)} - NAMED == set()
