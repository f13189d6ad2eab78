"""A strict schema of the kind that the SDKs make from a class, and answers of 1 KB that fit it."""

import json
from random import Random

from .prose import passage

ANSWER_CHARACTERS = 1000


def _closed(**properties: object) -> dict[str, object]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


_LINE = _closed(
    sku={"type": "string", "pattern": "^[A-Z]{2}-[0-9]{4}$"},
    title={"type": "string"},
    quantity={"type": "integer", "minimum": 1},
    price={"type": "number"},
    gift={"type": "boolean"},
)
SCHEMA = _closed(
    status={"type": "string", "enum": ["open", "paid", "sent"]},
    placed={"type": "string", "format": "date"},
    coupon={"anyOf": [{"type": "string"}, {"type": "null"}]},
    lines={"type": "array", "items": {"$ref": "#/$defs/Line"}},
    note={"type": "string"},
) | {"$defs": {"Line": _LINE}}


def answer(variant: int) -> str:
    random = Random(variant)
    lines = [
        {
            "sku": f"AB-{random.randrange(10_000):04}",
            "title": passage(random, 24),
            "quantity": random.randint(1, 20),
            "price": random.randrange(10_000) / 100,
            "gift": random.random() < 0.5,
        }
        for _ in range(7)
    ]
    order = {"status": "paid", "placed": "2026-03-14", "coupon": None, "lines": lines}
    room = ANSWER_CHARACTERS - len(json.dumps(order | {"note": ""}, ensure_ascii=False))
    return json.dumps(order | {"note": passage(random, room)}, ensure_ascii=False)
