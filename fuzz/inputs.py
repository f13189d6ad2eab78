"""What the targets make of an input's bytes."""

import json
import random
import zlib
from itertools import pairwise


def chance_of(data):
    """Choices that an input does not spell out follow from its bytes, so that a finding can be replayed."""
    return random.Random(zlib.crc32(data))


def pieces(whole, rng):
    """Bytes or text, cut at a few places or at many."""
    cuts = rng.choice((1, 3, 12, min(len(whole), 200)))
    places = sorted({0, len(whole), *rng.choices(range(len(whole) + 1), k=cuts)})
    return [whole[start:end] for start, end in pairwise(places)]


def strict_json(written, **options):
    """As json.loads, without its leniency. Raises ValueError."""
    text = written.decode() if isinstance(written, bytes) else written
    json.dumps(json.loads(text, object_pairs_hook=list), ensure_ascii=False).encode()  # half a surrogate pair
    return json.loads(text, parse_constant=_refuse, **options)


def _refuse(constant):
    raise ValueError(f"{constant} is not JSON")
