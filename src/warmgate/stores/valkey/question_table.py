"""The cluster's similar questions. This is the only place in Valkey that holds their text.

A row's id is its stem. Its value begins with its label, in a form that the purging script reads.
"""

import struct
from collections.abc import Sequence

import msgspec
from blake3 import blake3

from warmgate.core.labels import Label, Selector
from warmgate.stores.similar_store import QuestionRow
from warmgate.stores.valkey.link import Link
from warmgate.stores.valkey.script import Script
from warmgate.stores.valkey.shared_table import OPENING, Page, Row, SharedTable

# The value that takes a question back from the nodes that have read it.
WITHDRAWN = b""

_END = 2**53  # beyond every position
_LENGTHS = struct.Struct(">III")
_REST = msgspec.msgpack.Decoder(tuple[bytes, str, int, float, bytes | None, bytes | None])

# Every node repeats every purge. They share one mark for each selector, of how far the table is free of
# it, so a large table is scanned once however many nodes there are.
_PURGE = Script(
    OPENING
    + """
local function fits(pattern, name)
  local pieces = {}
  for piece in string.gmatch(pattern .. '*', '([^*]*)%*') do pieces[#pieces + 1] = piece end
  if #pieces == 1 then return pattern == name end
  if name:sub(1, #pieces[1]) ~= pieces[1] then return false end
  local from, tail = #pieces[1] + 1, pieces[#pieces]
  for at = 2, #pieces - 1 do
    local _, ending = name:find(pieces[at], from, true)
    if not ending then return false end
    from = ending + 1
  end
  return #name - #tail + 1 >= from and name:sub(#name - #tail + 1) == tail
end
local function purge(id)
  local value = redis.call('HGET', rows, id)
  if not value or #value < 12 then return end
  local tenant, model, chain, at = struct.unpack('>I4I4I4', value)
  if fits(ARGV[2], value:sub(at, at + tenant - 1))
    and fits(ARGV[3], value:sub(at + tenant, at + tenant + model - 1))
    and value:sub(at + tenant + model, at + tenant + model + chain - 1):sub(1, #ARGV[4]) == ARGV[4]
  then drop(id) end
end
if ARGV[6] then
  if tonumber(redis.call('ZSCORE', order, ARGV[6]) or 0) <= tonumber(ARGV[5]) then purge(ARGV[6]) end
  return 0
end
local mark, page = KEYS[5], 256
local after = redis.call('GET', mark) or '0'
local found = redis.call('ZRANGEBYSCORE', order, '(' .. after, ARGV[5], 'WITHSCORES', 'LIMIT', 0, page)
for at = 1, #found, 2 do purge(found[at]) end
if #found < 2 * page then return 0 end
redis.call('SET', mark, found[#found], 'EX', 60)
return 1
""",
    is_vital=True,
)


class QuestionTable(SharedTable):
    def __init__(self, link: Link, most: int) -> None:
        super().__init__(link, "questions", most, expires=True)
        self._reach = 0  # no row that this node has written or read lies beyond it

    async def write(self, rows: Sequence[Row], *, only_new: bool = False) -> int:
        self._reach = _END  # a write may take effect and get no answer
        self._reach = await super().write(rows, only_new=only_new)
        return self._reach

    async def read(self, after: int) -> Page:
        page = await super().read(after)
        self._reach = max(self._reach, page.position)
        return page

    async def purge(self, selector: Selector, is_late: bool = False) -> None:
        """A late one spares the rows that have come since this node last took part. Raises ValkeyError."""
        names = ("*" if name is None else name for name in (selector.tenant, selector.model))
        chosen = [*(name.encode() for name in names), selector.prefix]
        mark = self._key("purged-" + blake3(msgspec.msgpack.encode(chosen)).hexdigest(16))
        last = b"%d" % (self._reach if is_late else _END)
        arguments = [b"1", *chosen, last, *([] if selector.key is None else [selector.key[:-1]])]
        has_more = True
        while has_more:
            has_more = bool(await self._link.run(_PURGE, [*self._keys, mark], arguments))


def pack_question(question: QuestionRow, now: float) -> Row:
    label = question.tenant.encode(), question.model.encode(), question.chain
    rest = question.context, question.text, question.tokens, question.seconds, question.space, question.vector
    value = b"".join((_LENGTHS.pack(*map(len, label)), *label, msgspec.msgpack.encode(rest)))
    return Row(question.stem, value, question.expires_at - now)


def unpack_question(row: Row, now: float) -> QuestionRow | None:
    """None if it is withdrawn or damaged."""
    if (label := label_of(row)) is None:
        return None
    start = _LENGTHS.size + sum(_LENGTHS.unpack_from(row.value))
    try:
        context, text, tokens, seconds, space, vector = _REST.decode(row.value[start:])
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None
    return QuestionRow(row.id, context, text, *label, now + row.seconds, tokens, seconds, space, vector)


def label_of(row: Row) -> Label | None:
    try:
        layout = "{}s{}s{}s".format(*_LENGTHS.unpack_from(row.value))
        tenant, model, chain = struct.unpack_from(layout, row.value, _LENGTHS.size)
        return Label(tenant.decode(), model.decode(), chain)
    except (struct.error, UnicodeDecodeError):
        return None
