"""Changes to JSON that leave it JSON, so that inputs get past the syntax and reach the logic."""

import copy
import json

ODD_VALUES = (
    *(None, True, False, 0, 1, 2, -1, 0.5, 1e300, 2**31, 2**63, 10**30),
    *(
        "",
        " ",
        "x",
        "null",
        "{}",
        "[]",
        "{",
        '"',
        "\\",
        "\n",
        "\0",
        "你🙂",
        "\ud83d",
        "\ude42",
        "%s",
        "a" * 90,
    ),
    *([], [None], [[]], [{}], [""], {}, {"type": []}),
)


def parts_of(value):
    """Every member and item within a value, as its holder and its key."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from parts_of(value[key])


class Changer:
    """Borrows parts from examples, most often from where they had the same name."""

    def __init__(self, examples):
        self._members = [
            (key, holder[key]) for holder, key in parts_of(list(examples)) if isinstance(key, str)
        ]
        self._by_name = {}
        for name, value in self._members:
            self._by_name.setdefault(name, []).append(value)

    def changed(self, written, rng):
        try:
            root = [json.loads(written)]
            for _ in range(rng.choice((1, 1, 2, 4))):
                parts = list(parts_of(root))
                self._change(*rng.choice(parts[1:] or parts), rng)
            return json.dumps(root[0], separators=rng.choice((None, (",", ":")))).encode()
        except (ValueError, RecursionError, IndexError):
            return written

    def _change(self, holder, key, rng):
        value, move = holder[key], rng.randrange(8)
        if move == 0:
            del holder[key]
        elif move == 1:
            holder[key] = copy.deepcopy(rng.choice(ODD_VALUES))
        elif move < 4 and isinstance(holder, dict):
            name, other = rng.choice(self._members)
            holder[name] = copy.deepcopy(other)
        elif move < 4:
            holder.insert(
                rng.randrange(len(holder) + 1), copy.deepcopy(value) if move == 2 else holder.pop(key)
            )
        else:
            other = copy.deepcopy(rng.choice(self._by_name.get(key) or [rng.choice(self._members)[1]]))
            are_lists = isinstance(value, list) and isinstance(other, list)
            holder[key] = value + other if are_lists and move < 6 else other
