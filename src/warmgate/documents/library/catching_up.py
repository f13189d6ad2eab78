"""Brings a tenant's holdings in line with what other processes have committed."""

from typing import NamedTuple

from msgspec import json
from msgspec.structs import replace

from warmgate.documents.library.holdings import Holdings
from warmgate.stores.documents.records import BatchRecord, FileRecord, MemberRecord, Record, StoreRecord
from warmgate.stores.documents.sharing import Changes


class Difference(NamedTuple):
    put: list[Record]
    drop: list[Record]


def difference_of(holdings: Holdings, changes: Changes) -> Difference:
    """It only reads, so under the lock it may run on a thread."""
    if changes.keys is None:
        held = {each.key: each for each in holdings.records()}
    else:
        held = {key: record for key in changes.keys if (record := holdings.record(key)) is not None}
    # Compared as JSON, in which true is not 1.
    put = [each for each in changes.records if json.encode(held.pop(each.key, None)) != json.encode(each)]
    return Difference(sorted(put, key=_order), sorted(held.values(), key=_order, reverse=True))


def take_in(holdings: Holdings, difference: Difference) -> None:
    put, drop = difference
    pairs = [(holdings.record(each.key), each) for each in put]
    # Only what is moved in from a data folder can be older than what is here.
    is_in_order = all(old or not (age := _age(new)) or holdings.ids.is_newest(age) for old, new in pairs)
    holdings.apply(put, drop)
    for old, new in pairs:
        if isinstance(old, StoreRecord) and isinstance(new, StoreRecord):
            last_used = max(old.last_active_at, new.last_active_at)
            holdings.stores[new.id].record = replace(new, last_active_at=last_used)
        elif isinstance(old, MemberRecord) and isinstance(new, MemberRecord):
            _give_way(holdings, old, new)
    if not is_in_order:
        holdings.sort()


def _give_way(holdings: Holdings, old: MemberRecord, new: MemberRecord) -> None:
    """While nodes have different embedders, each would replace the other's vectors without end."""
    if new.key in holdings.unembedded and new.embedded_in and old.embedded_in == holdings.space:
        del holdings.unembedded[new.key]
        holdings.has_given_way = True


def _age(record: Record) -> str:
    if isinstance(record, MemberRecord):
        return record.position
    return record.id if isinstance(record, FileRecord | StoreRecord) else ""


def _order(record: Record) -> tuple[bool, str]:
    """What others refer to comes first."""
    return isinstance(record, MemberRecord | BatchRecord), _age(record) or record.key
