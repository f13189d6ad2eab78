"""A seeded run of uploads, replacements, deletions and searches."""

import random
from contextlib import suppress
from functools import partial

import openai


def change_at_random(tenant, store, files, seed, *, changes, texts):
    chance = random.Random(seed)
    for _ in range(changes):
        file, other = chance.choices(files[-6:], k=2)
        text, strategy = f"Common {chance.randrange(texts)}.", {"type": chance.choice(["auto", "similarity"])}
        attach = partial(tenant.stores.files.create, store, file_id=file, chunking_strategy=strategy)
        steps = [
            lambda text=text: files.append(tenant.upload(text)),
            attach,
            partial(attach, extra_body={"replaces": other} if other != file else None),
            partial(tenant.stores.files.delete, file, vector_store_id=store),
            partial(tenant.files.delete, file),
            partial(tenant.search, store, "common"),
        ]
        with suppress(openai.NotFoundError):
            chance.choices(steps, [3, 4, 3, 1, 1, 3])[0]()
