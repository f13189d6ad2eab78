"""The files that `warmgate docs` is given, and those in its folders."""

import os
import stat
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from warmgate.cli.client import printable
from warmgate.core.errors import SetupError
from warmgate.core.text_files import decode_text
from warmgate.core.units import GB, format_size

LARGEST_FILE = 1 * GB
SUFFIXES = (
    *(".pdf", ".docx", ".html", ".htm", ".xhtml", ".md", ".markdown", ".mdx"),
    *(".csv", ".tsv", ".txt", ".text", ".rst"),
)
# Word keeps a `~$` file beside each document that is open.
_HIDDEN = (".", "~$")


class LocalFile(NamedTuple):
    path: Path
    name: str  # a folder's files are named from that folder on


class Walk:
    def __init__(self, paths: Sequence[Path]) -> None:
        self.passed_over: Counter[str] = Counter()  # by suffix
        self.unreadable: list[OSError] = []  # folders
        distinct: dict[str, LocalFile] = {}
        for given in paths:
            for file in self._under(Path(os.path.abspath(given))):
                distinct.setdefault(os.path.realpath(file.path), file)
        self.files = list(distinct.values())

    def _under(self, root: Path) -> Iterator[LocalFile]:
        if not os.path.isdir(root):
            yield LocalFile(root, _as_text(root.name))
            return
        for folder, folders, names in os.walk(root, onerror=self.unreadable.append):
            folders[:] = sorted(name for name in folders if not name.startswith(_HIDDEN))
            for path in (Path(folder, name) for name in sorted(names) if not name.startswith(_HIDDEN)):
                if path.suffix.lower() in SUFFIXES:
                    yield LocalFile(path, _as_text(path.relative_to(root.parent).as_posix()))
                else:
                    self.passed_over[_as_text(path.suffix.lower()) or "no suffix"] += 1


def read_file(path: Path) -> bytes:
    """A ValueError names the cause."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise ValueError("It is not a regular file.")
        if status.st_size > LARGEST_FILE:
            raise ValueError(f"The file is over {format_size(LARGEST_FILE)}.")
        if not (content := path.read_bytes()):
            raise ValueError("The file is empty.")
    except OSError as error:
        raise ValueError(f"{error.strerror}.") from None
    return content


def read_pairs(given: Sequence[str]) -> dict[str, str]:
    pairs = [each.partition("=") for each in given]
    if wrong := [key + sign + value for key, sign, value in pairs if not (key and sign)]:
        raise SetupError(f"Write KEY=VALUE, not {wrong[0]!r}.")
    return {key: value for key, _, value in pairs}


def one_line(text: str) -> str:
    return unicodedata.normalize("NFC", " ".join(printable(text).split()))


def _as_text(name: str) -> str:
    """Archives made on Chinese Windows unpack to names in GBK."""
    raw = os.fsencode(name)
    try:
        return unicodedata.normalize("NFC", "/".join(map(decode_text, raw.split(b"/"))))
    except ValueError:
        return raw.decode(errors="replace")
