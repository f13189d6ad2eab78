"""Seeded text for requests and replies: English with some code, JSON escapes and Chinese."""

from random import Random

SUBJECTS = (
    "the billing service", "our nightly import", "a retry loop", "the second migration", "Mei's patch",
    "this index", "the warehouse report", "an expired token", "the mobile client", "last week's release",
    "the scheduler", "a customer in Zürich", "the staging cluster", "my first draft", "the audit log",
)  # fmt: skip
VERBS = (
    "delays", "depends on", "overwrites", "never reaches", "should validate", "quietly drops", "duplicates",
    "was meant to replace", "reads from", "disagrees with", "has to wait for", "summarises", "locks",
)  # fmt: skip
OBJECTS = (
    "the orders table", "every third invoice", 'the "pending" queue', "a shared counter", "both replicas",
    "the file in C:\\exports\\daily", "yesterday's totals", "the refund policy", "an empty list",
    "the shipping address", "a €40 discount", "the search results", "its own settings", "the time zone",
)  # fmt: skip
ENDINGS = (
    "when traffic peaks at {n} requests a minute.", "after about {n} seconds.", "— and nobody noticed.",
    "unless the flag is set.", "in {n} of the cases we sampled.", "so could you suggest a safer order?",
    "although the tests pass.", "which explains ticket {n}.", "before the backup starts.",
)  # fmt: skip
CHINESE = (
    "请先说明原因，再给出修改步骤。", "这个接口在高峰期经常超时。", "我们昨天已经回滚了配置。",
    "对账结果和仓库的记录不一致。", "能不能把上面的结论整理成三点？", "上线之前还需要补充测试。",
)  # fmt: skip
CODE = (
    '\n```python\ndef net(rows):\n    """Net sum."""\n    return sum(r["net"] for r in rows[:{n}])\n```\n',
    "\n```sql\nSELECT id, state\n\tFROM orders\n\tWHERE age > {n} AND note <> '';\n```\n",
    '\n```js\nconst parts = line.split(/\\s+/, {n});\nconsole.log("parts:\\n", parts);\n```\n',
)


def passage(random: Random, length: int) -> str:
    """Text of exactly `length` characters."""
    text = ""
    while len(text) < length:
        text += _piece(random).format(n=random.randrange(2, 5000))
    return text[: length - 1] + "."


def _piece(random: Random) -> str:
    draw = random.random()
    if draw < 0.08:
        return random.choice(CODE)
    if draw < 0.2:
        return random.choice(CHINESE)
    sentence = " ".join(random.choice(part) for part in (SUBJECTS, VERBS, OBJECTS, ENDINGS))
    return sentence[0].upper() + sentence[1:] + ("\n\n" if draw > 0.85 else " ")
