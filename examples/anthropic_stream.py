"""Stream through Anthropic's SDK. The gateway translates for a model that speaks another API."""

import os
import sys

from anthropic import Anthropic

URL = os.environ.get("WARMGATE_URL", "http://127.0.0.1:4141")
KEY = os.environ.get("WARMGATE_KEY", "unused")

client = Anthropic(base_url=URL, api_key=KEY)
model = sys.argv[1] if len(sys.argv) > 1 else client.models.list().data[0].id

with client.messages.stream(
    model=model, max_tokens=200, messages=[{"role": "user", "content": "Name three kinds of tea."}]
) as stream:
    for text in stream.text_stream:
        print(text, end="", flush=True)
    print(f"\n[{stream.response.headers['cache-status']}]")
