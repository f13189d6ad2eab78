"""Walks a log's chain, and says where it is broken. The gateway may be writing meanwhile."""

from collections.abc import Collection
from pathlib import Path

import msgspec

from warmgate.telemetry.audit.chain import ORIGIN, Link, Seal, files_in, seal_of
from warmgate.telemetry.audit.head import HEAD_BYTES, HEAD_NAME, Head, read_head

MAX_LISTED = 100
_CALL = b'"kind":"call"'
_KIND_WITHIN = 200


class Findings(msgspec.Struct):
    files: int = 0
    records: int = 0
    last: str | None = None
    problem_count: int = 0
    problems: list[str] = []  # the first MAX_LISTED
    notes: list[str] = []  # what the log itself admits


class _Event(msgspec.Struct):
    kept_from: int = 0
    lost: int = 0
    torn_bytes: int = 0
    after_crash: bool = False
    head_was_missing: bool = False


def verify(folder: Path, anchors: Collection[Link] = ()) -> Findings:
    """`anchors` are links that were copied somewhere safe. Raises OSError or NewerFormatError."""
    head = _head_in(folder)  # first, so that the files hold at least what it names
    walk, files = _Walk(head, anchors), files_in(folder)
    for _, path in files:
        walk.read(path, is_last=path is files[-1][1])
    return walk.finish()


def _head_in(folder: Path) -> Head | None:
    try:
        with (folder / HEAD_NAME).open("rb") as file:
            return read_head(file.read(2 * HEAD_BYTES))
    except FileNotFoundError:
        return None


class _Walk:
    def __init__(self, head: Head | None, anchors: Collection[Link]) -> None:
        self._found = Findings()
        self._head = head
        self._expected: dict[int, list[tuple[str, str]]] = {}
        for anchor in anchors:
            self._expected.setdefault(anchor.seq, []).append((anchor.hash, "--expect"))
        if head is not None and head.seq:
            self._expected.setdefault(head.seq, []).append((head.hash, HEAD_NAME))
        self._first: int | None = None
        self._last = ORIGIN  # the highest so far
        self._kept_from = 1

    def read(self, path: Path, is_last: bool) -> None:
        self._found.files += 1
        with path.open("rb") as file:
            for number, line in enumerate(file, 1):
                seal = seal_of(line)
                if is_last and not line.endswith(b"\n") and not (seal and seal.is_intact):
                    self._note(
                        f"{path.name} ends in a half-written line, as a crash or a write under way leaves."
                    )
                    return
                for problem in ["this is no record"] if seal is None else self._follow(seal, line):
                    self._problem(f"{path.name}, line {number}: {problem}.")

    def finish(self) -> Findings:
        first, last, head = self._first or 1, self._last.seq, self._head
        if first > self._kept_from:
            self._problem(
                f"At the start, {_missing(self._kept_from, first - 1)}: a file or its beginning is gone."
            )
        elif first > 1:
            self._note(f"Records before {first} were removed by rotation, as the log itself says.")
        if head is None:
            self._problem(f"{HEAD_NAME} is missing or damaged, so the log's end may have been cut off.")
        elif head.lost:
            self._note(f"{head.lost} records were unwritten when the gateway last stopped.")
        for seq, claims in self._expected.items():
            for _, source in claims:
                if seq > last:
                    self._problem(f"The log is cut off: it ends at record {last}, and {source} names {seq}.")
                elif source != HEAD_NAME:
                    self._problem(f"Record {seq}, which {source} names, is no longer in the log.")
        self._found.last = str(self._last) if last else None
        return self._found

    def _follow(self, seal: Seal, line: bytes) -> list[str]:
        seq, last, problems = seal.own.seq, self._last, []
        self._found.records += 1
        if not seal.is_intact:
            # Its number may be what was changed, so it is taken for the next in line.
            if self._first is not None:
                seq = last.seq + 1
            self._first, self._last = self._first or seq, Link(seq, "")
            return [f"record {seq} has been changed"]
        if self._first is None:
            self._first = seq
        elif seq <= last.seq:
            return [f"record {seq} comes after record {last.seq}: it is out of order, or repeated"]
        elif seq > last.seq + 1:
            problems.append(f"before this line, {_missing(last.seq + 1, seq - 1)}")
        elif last.hash and seal.previous != last:
            problems.append(f"record {seq} does not follow from record {last.seq}: one of them was replaced")
        self._last = seal.own
        for expected, source in self._expected.pop(seq, ()):
            if expected != seal.own.hash:
                problems.append(f"record {seq} is not the one that {source} names: the log was rewritten")
        if line.find(_CALL, 0, _KIND_WITHIN) < 0:
            problems += self._read_event(seq, line)
        return problems

    def _read_event(self, seq: int, line: bytes) -> list[str]:
        try:
            event = msgspec.json.decode(line, type=_Event)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            return [f"record {seq} was not written by Warmgate"]
        self._kept_from = max(self._kept_from, event.kept_from)
        if event.lost:
            self._note(f"Record {seq}: {event.lost} records before it could not be written.")
        if event.after_crash or event.torn_bytes:
            self._note(f"Record {seq}: the gateway had not stopped cleanly, so its last calls may be absent.")
        if event.head_was_missing:
            return [f"{HEAD_NAME} was missing at this start, so records before {seq} may have been cut off"]
        return []

    def _problem(self, text: str) -> None:
        self._found.problem_count += 1
        if len(self._found.problems) < MAX_LISTED:
            self._found.problems.append(text)

    def _note(self, text: str) -> None:
        if len(self._found.notes) < MAX_LISTED:
            self._found.notes.append(text)


def _missing(first: int, last: int) -> str:
    return f"record {first} is missing" if first == last else f"records {first} to {last} are missing"
