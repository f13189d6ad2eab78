"""`warmgate docs add`.

It knows earlier runs only by the attributes of the store's files, so one that is cut short can be repeated.
"""

import os
import sys
import time
from argparse import Namespace
from collections import Counter, defaultdict
from typing import NamedTuple

from blake3 import blake3

from warmgate.cli.client import RefusedError
from warmgate.cli.docs_files import LocalFile, Walk, one_line, read_file, read_pairs
from warmgate.cli.docs_stores import DEFAULT_STORE, PREVIOUS, Json, Stores
from warmgate.cli.progress import Progress
from warmgate.core.errors import SetupError

_PATH, _CONTENT = "warmgate_path", "warmgate_content"
_MOST_ATTRIBUTES = 13  # the gateway takes 16
_SIZES = range(100, 4097)
_AT_ONCE = 8
_POLL_SECONDS = 0.05


class _Pending(NamedTuple):
    name: str
    outcome: str  # if it ends well
    file: Json


def add(stores: Stores, arguments: Namespace) -> int:
    attributes, strategy = read_pairs(arguments.attribute), _strategy(arguments)
    if len(attributes) > _MOST_ATTRIBUTES:
        raise SetupError(f"A file takes at most {_MOST_ATTRIBUTES} attributes.")
    walk = Walk(arguments.paths)
    if walk.passed_over:
        kinds = ", ".join(f"{count} {suffix}" for suffix, count in walk.passed_over.most_common())
        print(one_line(f"Passed over files of other kinds: {kinds}."))
    if not any(os.path.exists(each.path) for each in walk.files):
        raise SetupError(f"There is no document at {', '.join(map(str, arguments.paths))}.")
    name = arguments.store or DEFAULT_STORE
    adding = _Adding(stores, stores.named(name, create=True), attributes, strategy, walk)
    counts = adding.run()
    totals = ", ".join(f"{counts[each]} {each}" for each in ("added", "replaced", "unchanged", "failed"))
    print(one_line(f"Store {name}: {totals}."))
    return 1 if counts["failed"] else 0


class _Adding:
    def __init__(
        self, stores: Stores, store: str, attributes: Json, strategy: Json | None, walk: Walk
    ) -> None:
        self._stores, self._store, self._walk = stores, store, walk
        self._attributes, self._strategy = attributes, strategy
        self._progress = Progress(len(walk.files) + len(walk.unreadable), "files")
        self._counts: Counter[str] = Counter()
        self._pending: list[_Pending] = []
        self._by_path: defaultdict[str, list[Json]] = defaultdict(list)
        self._by_name: defaultdict[str, list[Json]] = defaultdict(list)
        here = {_path_key(each) for each in walk.files}
        for file in stores.files(store):
            if (path := file["attributes"].get(_PATH)) in here:
                self._by_path[path].append(file)
            else:
                self._by_name[file["filename"]].append(file)

    def run(self) -> Counter[str]:
        try:
            for error in self._walk.unreadable:
                self._report("failed", error.filename, f"{error.strerror}.")
            for local in self._walk.files:
                self._settle(leaving=_AT_ONCE - 1)
                try:
                    self._pending.append(self._send(local))
                except (ValueError, RefusedError) as error:
                    self._report("failed", local.name, str(error))
            self._settle(leaving=0)
        finally:
            self._progress.clear()
        return self._counts

    def _send(self, local: LocalFile) -> _Pending:
        content = read_file(local.path)
        marks = {_PATH: _path_key(local), _CONTENT: blake3(content).hexdigest(16)}
        old = self._revision_of(marks) or self._moved(local, marks)
        attributes = (old["attributes"] if old else {}) | self._attributes | marks
        if old and self._is_current(old, marks):
            if attributes != old["attributes"]:
                old = self._stores.set_attributes(self._store, old, attributes)
            return _Pending(old["filename"], "unchanged", old)
        fields: Json = {"attributes": attributes, "chunking_strategy": self._strategy}
        if old is None:
            return _Pending(local.name, "added", self._stores.add(self._store, local.name, content, fields))
        self._stores.erase_previous(self._store, old)
        attributes[PREVIOUS] = fields["replaces"] = old["id"]
        fields["chunking_strategy"] = self._strategy or _strategy_of(old)
        name = old["filename"]
        return _Pending(name, "replaced", self._stores.add(self._store, name, content, fields))

    def _revision_of(self, marks: Json) -> Json | None:
        """The file that this path gave before. Whatever an earlier run left unfinished is seen to its end."""
        newest = None
        for file in self._by_path[marks[_PATH]]:
            ended = file if file["status"] == "completed" else self._ended(file)
            if ended["status"] == "completed":
                newest = ended
            else:
                self._stores.discard(self._store, ended)
        return newest

    def _ended(self, file: Json) -> Json:
        while (file := self._stores.refreshed(self._store, file))["status"] == "in_progress":
            self._pause()
        return file

    def _moved(self, local: LocalFile, marks: Json) -> Json | None:
        namesakes = self._by_name[local.name]
        for file in namesakes:
            if file["status"] == "completed" and file["attributes"].get(_CONTENT) == marks[_CONTENT]:
                namesakes.remove(file)
                return file
        if namesakes:
            self._say(
                f"note {local.name}: {namesakes[0]['id']} has this name too, from elsewhere, and stays."
            )
        return None

    def _is_current(self, old: Json, marks: Json) -> bool:
        is_cut_as_asked = self._strategy in (None, _strategy_of(old))
        return old["attributes"].get(_CONTENT) == marks[_CONTENT] and is_cut_as_asked

    def _settle(self, leaving: int) -> None:
        while True:
            self._pending = [each for each in self._pending if not self._has_ended(each)]
            self._progress.draw(self._counts.total())
            if len(self._pending) <= leaving:
                return
            self._pause()

    def _has_ended(self, pending: _Pending) -> bool:
        name, outcome, file = pending
        try:
            if file["status"] == "in_progress":
                file = self._stores.refreshed(self._store, file)
            if file["status"] == "in_progress":
                return False
            if file["status"] == "completed":
                self._complete(name, outcome, file)
                return True
            self._stores.discard(self._store, file)
            cause = file["last_error"]["message"] if file["last_error"] else "It was cancelled."
            self._report(
                "failed", name, cause + (" The old revision stays." if outcome == "replaced" else "")
            )
        except RefusedError as error:  # as when someone else removes it meanwhile
            self._report("failed", name, str(error))
        return True

    def _complete(self, name: str, outcome: str, file: Json) -> None:
        if PREVIOUS in file["attributes"]:
            self._stores.erase_previous(self._store, file)
            rest = {key: value for key, value in file["attributes"].items() if key != PREVIOUS}
            self._stores.set_attributes(self._store, file, rest)
        self._report(outcome, name, f"{file['chunks']:,} chunk{'s' * (file['chunks'] != 1)}")
        for warning in file["warnings"] if outcome != "unchanged" else ():
            self._say(f"warning {name}: {warning}")

    def _report(self, outcome: str, name: str, detail: str) -> None:
        self._counts[outcome] += 1
        if outcome != "unchanged":
            self._say(f"{outcome} {name}: {detail}", is_trouble=outcome == "failed")

    def _say(self, line: str, *, is_trouble: bool = True) -> None:
        self._progress.clear()
        print(one_line(line), file=sys.stderr if is_trouble else sys.stdout, flush=True)

    def _pause(self) -> None:
        self._progress.draw(self._counts.total())
        time.sleep(_POLL_SECONDS)


def _path_key(local: LocalFile) -> str:
    """A hash, so that the gateway does not learn where a user keeps things."""
    return blake3(os.fsencode(local.path.parent.resolve() / local.path.name)).hexdigest(16)


def _strategy(arguments: Namespace) -> Json | None:
    kind, size, overlap = arguments.strategy, arguments.size, arguments.overlap
    if size is not None and size not in _SIZES:
        raise SetupError(f"--size must be from {_SIZES[0]} to {_SIZES[-1]}.")
    if overlap and not 0 < 2 * overlap <= (size or 0):
        raise SetupError("--overlap needs --size, and must be from 0 to half of it.")
    return None if (kind, size, overlap) == (None, None, None) else _chunking(kind or "auto", size, overlap)


def _strategy_of(file: Json) -> Json:
    shown = file["chunking_strategy"]
    sizes = shown.get("static", shown)
    return _chunking(
        shown.get("name", "static"), sizes["max_chunk_size_tokens"], sizes["chunk_overlap_tokens"]
    )


def _chunking(kind: str, size: int | None, overlap: int | None) -> Json:
    kind = "auto" if kind == "structure" else kind
    return {"type": kind, "max_chunk_size_tokens": size, "chunk_overlap_tokens": overlap}
