"""The schemas that one request's answer must fit, compiled."""

from collections import OrderedDict
from collections.abc import Mapping

import msgspec
from blake3 import blake3
from msgspec import Raw, Struct

from warmgate.core.errors import ApiError
from warmgate.core.units import KB, MB
from warmgate.dialects.translation.requests.raw_objects import Members, encoded
from warmgate.structured.demands import VLLM_FIELDS, Demand, demands_in, with_value_at
from warmgate.structured.schemas import Library, Schema, SchemaError, any_object, compile_schema

MAX_STRICT_TOOLS = 512
MAX_CONTRACTS = 1024
_LONGEST_UNHASHED = 4 * KB  # a dictionary's own hash is cheaper
_encode = msgspec.json.Encoder().encode
# Counted as JSON. Compiled, a schema takes some tens of times as much.
MAX_CONTRACT_BYTES = 8 * MB


class Contract(Struct, frozen=True, eq=False):
    text: Schema | None
    written: bytes | None  # that schema as a provider is sent it; None for any object
    tools: Mapping[str, Schema]
    # To be sent in place of the caller's own: with named schemas filled in, and vLLM's in the common form.
    fields: Members
    size: int


def digest_of(tenant: str, fields: Members) -> bytes:
    """With the tenant, since how soon an answer comes must not tell what another has asked."""
    written = _encode((tenant, fields))
    return written if len(written) <= _LONGEST_UNHASHED else blake3(written).digest(16)


def compile_contract(fields: Members, library: Library | None, asserts_formats: bool) -> Contract:
    """It may read files. Raises ApiError."""
    demands, changed = list(demands_in(fields)), dict[str, Raw]()
    if sum(demand.tool is not None for demand in demands) > MAX_STRICT_TOOLS:
        raise ApiError(400, "invalid_schema", f"Over {MAX_STRICT_TOOLS} tools are strict.", param="tools")
    compiled, size = {}, 0
    for demand in demands:
        compiled[demand] = schema = _compiled(demand, library, asserts_formats)
        if (size := size + schema.weight) > MAX_CONTRACT_BYTES // 2:
            message = f"The request's schemas come to over {MAX_CONTRACT_BYTES // 2 // MB} MB."
            raise ApiError(400, "invalid_schema", message, param=demand.where)
        if demand.schema not in (None, schema.standalone):
            name = str(demand.path[0])
            changed[name] = with_value_at(
                changed.get(name, fields[name]), demand.path[1:], Raw(schema.standalone)
            )
    tools = {demand.tool: schema for demand, schema in compiled.items() if demand.tool is not None}
    if (chosen := _one_for_text(demands)) is None:
        return Contract(None, None, tools, changed, size)
    written = None if chosen.schema is None else compiled[chosen].standalone
    if chosen.path[0] in VLLM_FIELDS:
        changed["response_format"] = _response_format(written)
    return Contract(compiled[chosen], written, tools, changed, size)


def _compiled(demand: Demand, library: Library | None, asserts_formats: bool) -> Schema:
    try:
        return (
            any_object() if demand.schema is None else compile_schema(demand.schema, library, asserts_formats)
        )
    except SchemaError as error:
        place = f" at {error.pointer}" if error.pointer else ""
        message = f"The schema in `{demand.where}` is not valid{place}: {error.message.rstrip('.')}."
        raise ApiError(400, "invalid_schema", message, param=demand.where) from None


def _one_for_text(demands: list[Demand]) -> Demand | None:
    for_text = [demand for demand in demands if demand.tool is None]
    with_schemas = [demand for demand in for_text if demand.schema is not None]
    for other in with_schemas[1:]:
        if other.schema != with_schemas[0].schema:
            message = f"`{with_schemas[0].where}` and `{other.where}` give different schemas; send one."
            raise ApiError(400, "invalid_schema", message, param=other.where)
    return next(iter(with_schemas or for_text), None)


def _response_format(schema: bytes | None) -> Raw:
    if schema is None:
        return encoded({"type": "json_object"})
    return encoded({"type": "json_schema", "json_schema": {"name": "answer", "schema": Raw(schema)}})


class Contracts:
    """The most recently used, by digest."""

    def __init__(self) -> None:
        self._kept: OrderedDict[bytes, Contract] = OrderedDict()
        self._size = 0

    def get(self, digest: bytes) -> Contract | None:
        if (contract := self._kept.get(digest)) is not None:
            self._kept.move_to_end(digest)
        return contract

    def add(self, digest: bytes, contract: Contract) -> None:
        self._kept[digest] = contract
        self._size += _weight(contract)
        while len(self._kept) > MAX_CONTRACTS or self._size > MAX_CONTRACT_BYTES:
            self._size -= _weight(self._kept.popitem(last=False)[1])


def _weight(contract: Contract) -> int:
    return contract.size + sum(map(len, contract.fields.values()))
