"""Ask one question twice. The second answer comes from the cache."""

import os
import sys

from openai import OpenAI

URL = os.environ.get("WARMGATE_URL", "http://127.0.0.1:4141")
KEY = os.environ.get("WARMGATE_KEY", "unused")

client = OpenAI(base_url=f"{URL}/v1", api_key=KEY)
model = sys.argv[1] if len(sys.argv) > 1 else client.models.list().data[0].id

for _ in range(2):
    reply = client.chat.completions.with_raw_response.create(
        model=model, messages=[{"role": "user", "content": "What is the capital of France?"}]
    )
    print(f"[{reply.headers['cache-status']}]", reply.parse().choices[0].message.content)
