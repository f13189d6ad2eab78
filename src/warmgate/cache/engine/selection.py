"""Answers a `Selector` from the prefix trie: the entries that it matches, and where their memory is."""

import heapq
from collections.abc import Iterator

from warmgate.cache.engine.prefix_trie import Names, PrefixTrie, Walk
from warmgate.cache.engine.reports import Branch
from warmgate.core.labels import Selector, name_matches

_MOST_SIBLINGS = 2048


class Scan:
    """A search in progress. Between calls the trie may change in any way, if `walk` is among its walks."""

    def __init__(self, trie: PrefixTrie, selector: Selector) -> None:
        self.walk = Walk()
        self._selector = selector
        self._names_left = _candidate_names(trie, selector)

    @property
    def finished(self) -> bool:
        return not (self.walk.node or self._names_left)

    def advance(self, trie: PrefixTrie, steps: int) -> list[int]:
        """The matching slots that the next `steps` steps come upon."""
        slots = []
        for _ in range(steps):
            if self.walk.node:
                if slot := trie.step(self.walk):
                    slots.append(slot)
            elif not self._names_left:
                break
            elif _names_match(self._selector, names := self._names_left.pop()):
                trie.begin(self.walk, trie.locate(names, self._selector.prefix))
        return slots


def largest_branches(trie: PrefixTrie, selector: Selector, limit: int) -> list[Branch]:
    trie.totals.settle()
    return heapq.nlargest(limit, _branches(trie, selector, limit), key=lambda branch: branch.stored_bytes)


def _branches(trie: PrefixTrie, selector: Selector, limit: int) -> Iterator[Branch]:
    with_forks = bool(selector.prefix) or _exact_names(selector) is not None
    for names in _candidate_names(trie, selector):
        if _names_match(selector, names) and (node := trie.locate(names, selector.prefix)):
            yield Branch(*names, selector.prefix, trie.totals.count[node], trie.totals.stored_bytes[node])
            if with_forks:
                forks = _forks(trie, node, len(selector.prefix))
                for fork in heapq.nlargest(limit, forks, key=trie.totals.stored_bytes.__getitem__):
                    shared = trie.label(_last_shared_node(trie, fork)).chain
                    yield Branch(*names, shared, trie.totals.count[fork], trie.totals.stored_bytes[fork])


def _forks(trie: PrefixTrie, node: int, prefix_size: int) -> list[int]:
    """The nodes that continue a prefix which ends at `node`, or partway along its edge."""
    if len(trie.label(node).chain) > prefix_size:
        return [node]
    children: list[int] = []
    child = trie.first_child[node]
    while child and len(children) < _MOST_SIBLINGS:
        children.append(child)
        child = trie.next_sibling[child]
    return list({*children, *_heavy_children(trie, node)}) if child else children


def _heavy_children(trie: PrefixTrie, parent: int) -> Iterator[int]:
    node = 0
    while (node := trie.totals.heavy.find(b"\1", node + 1, trie.rows.last + 1)) > 0:
        if trie.parent[node] == parent:
            yield node


def _last_shared_node(trie: PrefixTrie, node: int) -> int:
    while (child := trie.first_child[node]) and trie.totals.count[child] == trie.totals.count[node]:
        node = child
    return node


def _candidate_names(trie: PrefixTrie, selector: Selector) -> list[Names]:
    exact = _exact_names(selector)
    return list(trie.roots) if exact is None else [exact]


def _exact_names(selector: Selector) -> Names | None:
    tenant, model = selector.tenant, selector.model
    if tenant is None or model is None or "*" in tenant or "*" in model:
        return None
    return tenant, model


def _names_match(selector: Selector, names: Names) -> bool:
    return name_matches(selector.tenant, names[0]) and name_matches(selector.model, names[1])
