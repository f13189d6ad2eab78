"""Checks every chain of a log. The gateway may be writing meanwhile."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from warmgate.telemetry.audit.chain import Link, files_in
from warmgate.telemetry.audit.folder import LIST_NAME, MAIN, chains_in, folder_of, listed_chains
from warmgate.telemetry.audit.head import head_in
from warmgate.telemetry.audit.walk import MAX_LISTED, Findings, Walk


def verify(path: Path, anchors: Collection[Link] = ()) -> Findings:
    """`anchors` are links that were copied somewhere safe. Raises OSError or NewerFormatError."""
    listed = listed_chains(path)  # first, since a chain is listed after it is begun
    names = chains_in(path) or ([] if listed else [MAIN])
    problems = [
        f"The chain {name}, which `{LIST_NAME}` lists, is gone." for name in listed if name not in names
    ]
    if set(names) - {MAIN} and not (path / LIST_NAME).exists():
        problems.append(f"The file `{LIST_NAME}` is missing, so a worker's chain may have been removed.")
    return gathered({name: _walked(folder_of(path, name), anchors) for name in names}, anchors, problems)


def gathered(walks: Mapping[str, Walk], anchors: Collection[Link], problems: Sequence[str]) -> Findings:
    """`problems` are those of no one chain. An anchor may be in any chain."""
    whole = Findings(problem_count=len(problems), problems=list(problems))
    is_alone = len(walks) == 1
    for name, walk in walks.items():
        found, label = walk.finish(holds_all_anchors=is_alone), "" if is_alone else f"{name}: "
        whole.files += found.files
        whole.records += found.records
        whole.problem_count += found.problem_count
        whole.problems += [label + each for each in found.problems]
        whole.notes += [label + each for each in found.notes]
        whole.chains[name] = found.last
        whole.last = found.last if is_alone else None
    if not is_alone:
        for anchor in set(anchors).difference(*(walk.anchors_met for walk in walks.values())):
            whole.problem_count += 1
            whole.problems.append(f"No chain holds the record {anchor}, which --expect names.")
    del whole.problems[MAX_LISTED:], whole.notes[MAX_LISTED:]
    return whole


def _walked(folder: Path, anchors: Collection[Link]) -> Walk:
    walk = Walk(head_in(folder), anchors)  # first, so that the files hold at least what it names
    files = files_in(folder)
    for _, path in files:
        walk.read_file(path, is_last=path is files[-1][1])
    return walk
