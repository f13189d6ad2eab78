"""Walks one chain, and says where it is broken."""

from collections.abc import Collection
from pathlib import Path

import msgspec

from warmgate.telemetry.audit.chain import ORIGIN, Link, Seal, is_half_written, seal_of
from warmgate.telemetry.audit.head import HEAD_NAME, Head

MAX_LISTED = 100
_CALL = b'"kind":"call"'
_KIND_WITHIN = 200


class Findings(msgspec.Struct):
    files: int = 0
    records: int = 0
    last: str | None = None  # if there is only one chain
    chains: dict[str, str | None] = {}  # the last link of each
    problem_count: int = 0
    problems: list[str] = []  # the first MAX_LISTED
    notes: list[str] = []  # what the log itself admits


class _Event(msgspec.Struct):
    kept_from: int = 0
    lost: int = 0
    torn_bytes: int = 0
    after_crash: bool = False
    head_was_missing: bool = False
    chain_was_missing: bool = False


class Walk:
    def __init__(
        self, head: Head | None, anchors: Collection[Link], kept_from: int = 1, head_name: str = HEAD_NAME
    ) -> None:
        """Its methods raise NewerFormatError."""
        self._found = Findings()
        self._head, self._head_name, self._kept_from = head, head_name, kept_from
        self._anchors = set(anchors)
        self._wanted = {anchor.seq for anchor in anchors} | {head.seq if head else 0}
        self._hashes: dict[int, str] = {}  # of the wanted records
        self._first: int | None = None
        self._last = ORIGIN  # the highest so far

    @property
    def anchors_met(self) -> set[Link]:
        return {anchor for anchor in self._anchors if self._hashes.get(anchor.seq) == anchor.hash}

    def read_file(self, path: Path, is_last: bool) -> None:
        self._found.files += 1
        place = f"{path.name}, line"
        with path.open("rb") as file:
            for number, line in enumerate(file, 1):
                if is_last and is_half_written(line):
                    self.note(
                        f"{path.name} ends in a half-written line, as a crash or a write under way leaves."
                    )
                else:
                    self.read_line(place, number, line)

    def read_line(self, place: str, number: int, line: bytes) -> None:
        seal = seal_of(line)
        for problem in ["this is no record"] if seal is None else self._follow(seal, line):
            self._problem(f"{place} {number}: {problem}.")

    def finish(self, holds_all_anchors: bool) -> Findings:
        first, head = self._first or 1, self._head
        if first > self._kept_from:
            self._problem(
                f"At the start, {_missing(self._kept_from, first - 1)}: a file or its beginning is gone."
            )
        elif first > 1:
            self.note(f"Records before {first} were removed by rotation, as the log itself says.")
        if head is None:
            self._problem(f"The head in {self._head_name} is missing or damaged, so the end may be cut off.")
        elif head.lost:
            self.note(f"{head.lost} records were unwritten when the gateway last stopped.")
        for anchor in sorted(self._anchors) if holds_all_anchors else ():
            self._check(anchor, "--expect")
            if anchor.seq <= self._last.seq and anchor.seq not in self._hashes:
                self._problem(f"Record {anchor.seq}, which --expect names, is no longer in the log.")
        if head is not None and head.seq:
            self._check(head.link, self._head_name)
        self._found.last = str(self._last) if self._last.seq else None
        return self._found

    def _check(self, claim: Link, source: str) -> None:
        if claim.seq > (last := self._last.seq):
            self._problem(f"The log is cut off: it ends at record {last}, and {source} names {claim.seq}.")
        elif self._hashes.get(claim.seq, claim.hash) != claim.hash:
            self._problem(f"Record {claim.seq} is not the one that {source} names: the log was rewritten.")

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
        if seq in self._wanted:
            self._hashes[seq] = seal.own.hash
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
            self.note(f"Record {seq}: {event.lost} records before it could not be written.")
        if event.after_crash or event.torn_bytes:
            self.note(f"Record {seq}: the gateway had not stopped cleanly, so its last calls may be absent.")
        if event.chain_was_missing:
            return ["the chain was gone at this start, and began anew"]
        if event.head_was_missing:
            return [f"{HEAD_NAME} was missing at this start, so records before {seq} may have been cut off"]
        return []

    def _problem(self, text: str) -> None:
        self._found.problem_count += 1
        if len(self._found.problems) < MAX_LISTED:
            self._found.problems.append(text)

    def note(self, text: str) -> None:
        if len(self._found.notes) < MAX_LISTED:
            self._found.notes.append(text)


def _missing(first: int, last: int) -> str:
    return f"record {first} is missing" if first == last else f"records {first} to {last} are missing"
