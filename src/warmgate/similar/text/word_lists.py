"""Reads the word lists in `words/`.

A section is named in brackets. Spaces part its entries, `_` stands for a space, and `{a,b,}` for a choice.
A group ends at a bar or at the end of a line, unless the next line is indented.
"""

import re
from importlib import resources
from itertools import product

_CHOICE = re.compile(r"\{(.*?)\}")


class WordLists:
    def __init__(self, *files: str) -> None:
        self._sections: dict[str, list[list[str]]] = {}
        for file in files:
            self._read(resources.files(__package__).joinpath("words", f"{file}.txt").read_text("utf-8"))

    def _read(self, text: str) -> None:
        groups: list[list[str]] = []
        for line in text.replace("\n ", " ").splitlines():
            if line.startswith("["):
                groups = self._sections.setdefault(line.strip("[]"), [])
            elif line and not line.startswith("#"):
                for part in line.split("|"):
                    groups.append([phrase for entry in part.split() for phrase in _phrases(entry)])

    def groups(self, section: str) -> list[list[str]]:
        return self._sections[section]

    def words(self, section: str) -> frozenset[str]:
        return frozenset(word for group in self.groups(section) for word in group)

    def heads(self, section: str) -> dict[str, str]:
        """Each word, and the first of its group."""
        return {word: group[0] for group in self.groups(section) for word in group}


def _phrases(entry: str) -> list[str]:
    choices = [part.split(",") if at % 2 else [part] for at, part in enumerate(_CHOICE.split(entry))]
    return [" ".join("".join(parts).replace("_", " ").split()) for parts in product(*choices)]
