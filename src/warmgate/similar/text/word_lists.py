"""Reads the word lists in `words/`: sections named in brackets, entries parted by spaces, `_` for a space."""

from importlib import resources


class WordLists:
    def __init__(self, *files: str) -> None:
        self._sections: dict[str, list[list[str]]] = {}
        for file in files:
            self._read(resources.files(__package__).joinpath("words", f"{file}.txt").read_text("utf-8"))

    def _read(self, text: str) -> None:
        groups: list[list[str]] = []
        for line in text.splitlines():
            if line.startswith("["):
                groups = self._sections.setdefault(line.strip("[]"), [])
            elif line and not line.startswith("#"):
                groups.extend([word.replace("_", " ") for word in part.split()] for part in line.split("|"))

    def groups(self, section: str) -> list[list[str]]:
        """A group ends at a bar or at the end of a line."""
        return self._sections[section]

    def words(self, section: str) -> frozenset[str]:
        return frozenset(word for group in self.groups(section) for word in group)

    def heads(self, section: str) -> dict[str, str]:
        """Each word, and the first of its group."""
        return {word: group[0] for group in self.groups(section) for word in group}
